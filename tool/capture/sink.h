/* Where an engine delivers what it sees. */
#pragma once

#include "code/module.h"
#include "process/mappings.h"
#include "unwind/outcome.h"
#include "unwind/snapshot.h"

/* What an engine needs to know of a walk, to decide whether another way would do better. */
struct verdict {
    enum outcome outcome;
    bool lacked_register;
    bool needs_pause;        /* as in struct walk */
    bool has_generated_code; /* somewhere in the process */
    uint64_t span;           /* the bytes of stack between the frames that are furthest apart */
    /* Of struct range, or NULL: what a copy of this process should take in besides the stack. */
    const GArray *wanted;
};

#define LOST_IN_KERNEL "time in the kernel"
#define LOST_BY_LATENESS "recorder was late"
#define LOST_AT_THREAD_END "thread ended between samples"

/* Whether an estimate of lost periods, out of `all`, is within what two clocks may differ by. */
static inline bool is_noise(uint64_t lost, uint64_t all)
{
    return lost <= all * 3 / 100 + 8;
}

struct tick {
    uint64_t time;
    pid_t pid, tid;
    uint32_t stack;
    uint16_t cpu;
    bool in_kernel;
};

struct kernel_stack {
    struct module *module;
    const uint64_t *addresses; /* innermost first, each within an instruction of its frame */
    size_t depth;
};

enum {
    MAX_KERNEL_FRAMES = 127
};

struct sink {
    /*
     * A sample takes three calls, so that a thread can be let go after the first, and a stack that
     * has not changed can be counted again with the last alone. `kernel` may be NULL.
     */
    struct verdict (*unwind)(struct sink *sink, const struct snapshot *snapshot);
    uint32_t (*keep_stack)(struct sink *sink, const struct kernel_stack *kernel);
    void (*count)(struct sink *sink, const struct tick *tick);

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
};
