/* Where an engine delivers what it sees. */
#pragma once

#include "code/stack.h"
#include "process/mappings.h"
#include "unwind/outcome.h"
#include "unwind/recipe.h"
#include "unwind/snapshot.h"

/* What an engine needs to know of a walk, to decide whether another way would do better. */
struct walk_result {
    enum outcome outcome;
    bool lacked_register;
    bool needs_pause;        /* as in struct walk */
    bool has_generated_code; /* somewhere in the process */
    uint64_t span;           /* the bytes of stack between the frames that are furthest apart */
    /* Of struct range, or NULL: what a copy of this process should take in besides the stack. */
    const GArray *wanted;
    const struct recipe *recipe; /* likewise, for its interpreters; or NULL */
};

#define LOST_BY_LATENESS "recorder was late"

enum sample_kind {
    SAMPLE_RUNNING, /* its stack was seen at its time, and stands for all of its weight */
    SAMPLE_WAITING, /* its stack held for each period of its weight, of which its time is the last
                     */
};

struct sample {
    enum sample_kind kind;
    uint64_t time;
    struct process thread;
    struct stack *stack;
    uint64_t weight; /* in periods */
    int cpu;         /* or UNKNOWN_CPU */
    bool in_kernel;
    uint64_t since; /* unless 0, a running sample's weight is spread from then on */
};

struct sink {
    /*
     * A sample takes three calls, so that a thread can be let go after the first, and a stack that
     * has not changed can be counted again with the last alone. `kernel` may be NULL. The second
     * returns a new reference, and the third takes none.
     */
    struct walk_result (*unwind)(struct sink *sink, const struct snapshot *snapshot);
    struct stack *(*keep_stack)(struct sink *sink, const struct kernel_stack *kernel);
    void (*count)(struct sink *sink, const struct sample *sample);

    /* `reason` is a constant, and a key in reports. */
    void (*lost)(struct sink *sink, const char *reason, uint64_t samples);

    /* `parent` is the process whose mappings a new process starts with, or 0 if unknown. */
    void (*thread_started)(struct sink *sink, struct process thread, pid_t parent);
    void (*thread_named)(struct sink *sink, struct process thread, const char *name);
    void (*thread_ended)(struct sink *sink, struct process thread);

    /* An engine that copies stacks must report these, in order with its samples. */
    void (*executed)(struct sink *sink, struct process thread);
    void (*mapped)(struct sink *sink, struct process thread, const struct mapping *mapping,
                   uint64_t time);
    void (*missed_mappings)(struct sink *sink, pid_t pid); /* 0 for every process */

    const struct recipe *first_recipe; /* for a process until a verdict gives its own; or NULL */
};

/* Keeps time whose stack is not known within the total, so that no function's share grows. */
static inline void sink_count_unknown(struct sink *sink, struct process thread, uint64_t time,
                                      uint64_t periods, enum outcome reason)
{
    if (periods == 0)
        return;
    g_autoptr(Stack) stack = stack_new_unknown(reason);
    sink->count(sink, &(struct sample){SAMPLE_RUNNING, time, thread, stack, periods, UNKNOWN_CPU,
                                       reason == OUTCOME_KERNEL_TIME});
}
