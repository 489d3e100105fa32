/* Where an engine delivers what it sees. */
#pragma once

#include "base/clock.h"
#include "code/unwinder.h"
#include "profile/loss.h"

/* A wait is delivered when it ends, and this often meanwhile: a killed recorder loses that much. */
#define LONGEST_HOLD (300 * MILLISECOND)

enum sample_kind {
    SAMPLE_SEEN, /* its stack was seen at its time, and stands for all of its weight */
    SAMPLE_HELD, /* its stack held for each period of its weight, up to its time */
};

struct sample {
    enum sample_kind kind;
    uint64_t time;
    struct process thread;
    struct stack *stack;
    uint64_t weight; /* in periods */
    int cpu;         /* or UNKNOWN_CPU */
    bool in_kernel;
    uint64_t since;  /* unless 0, the weight of one that was seen is spread from then on */
    bool is_waiting; /* the thread was off the CPU */
    enum wait_kind wait;
};

struct allocation {
    uint64_t time;
    struct process thread;
    struct stack *stack;
    uint64_t bytes; /* that it stands for */
    uint64_t size;  /* of the object that was seen, or 0 */
    uint64_t block; /* a number that is new to the recording, or 0 if its release is not watched */
    char *type;     /* or NULL */
};

struct sink {
    /* A sample takes two calls, so that a stack that has not changed can be counted again. */
    struct walk_result (*unwind)(struct sink *sink, const struct snapshot *snapshot,
                                 const struct kernel_stack *kernel);
    void (*count)(struct sink *sink, const struct sample *sample);

    void (*lost)(struct sink *sink, enum loss_type type, uint64_t samples);

    /* `parent` is the process whose mappings a new process starts with, or 0 if unknown. */
    void (*thread_started)(struct sink *sink, struct process thread, pid_t parent);
    void (*thread_named)(struct sink *sink, struct process thread, const char *name);
    void (*thread_ended)(struct sink *sink, struct process thread);

    /* An engine that copies stacks must report these, in order with its samples. */
    void (*executed)(struct sink *sink, struct process thread);
    void (*mapped)(struct sink *sink, struct process thread, const struct mapping *mapping,
                   uint64_t time);
    void (*missed_mappings)(struct sink *sink, pid_t pid); /* 0 for every process */

    void (*allocated)(struct sink *sink, const struct allocation *allocation);
    void (*released)(struct sink *sink, uint64_t time, uint64_t block);

    const struct recipe *first_recipe; /* for a process until a verdict gives its own; or NULL */
    const struct recipe *(*recipe_of)(struct sink *sink, pid_t pid); /* NULL if none is known */
};

/* Keeps time whose stack is not known within the total, so that no function's share grows. */
static inline void sink_count_unknown(struct sink *sink, struct process thread, uint64_t time,
                                      uint64_t periods, enum outcome reason)
{
    if (periods == 0)
        return;
    g_autoptr(Stack) stack = stack_new_unknown(reason);
    sink->count(sink, &(struct sample){SAMPLE_SEEN, time, thread, stack, periods, UNKNOWN_CPU,
                                       reason == OUTCOME_KERNEL_TIME,
                                       .is_waiting = reason == OUTCOME_RUNNABLE ||
                                                     reason == OUTCOME_TOO_MANY_SWITCHES});
}
