/* From snapshots of any number of processes to stacks. Ticks and probes each have one. */
#pragma once

#include "code/source.h"
#include "code/stack.h"
#include "process/mappings.h"

/* A stack, and what an engine needs to decide whether another way would have done better. */
struct walk_result {
    struct stack *stack;
    bool lacked_register;
    bool needs_pause;        /* as in struct walk */
    bool has_generated_code; /* somewhere in the process */
    bool has_fleeting_code;  /* likewise; see source_set.h */
    uint64_t span;           /* the bytes of stack between the frames that are furthest apart */
    /* Of struct range, or NULL: what a copy of this process should take in besides the stack. */
    const GArray *wanted;
    const struct recipe *recipe; /* likewise, for its interpreters; or NULL */
};

static inline void walk_result_clear(struct walk_result *result)
{
    stack_replace(&result->stack, NULL);
}

typedef struct walk_result WalkResult;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WalkResult, walk_result_clear)

struct unwinder;

struct unwinder *unwinder_new(const struct source_type *const *sources);
void unwinder_free(struct unwinder *self);

/* `kernel` may be NULL. What the result points to, but for the stack, lasts until the next call. */
struct walk_result unwinder_unwind(struct unwinder *self, const struct snapshot *snapshot,
                                   const struct kernel_stack *kernel);

/* A runtime's name for a thread that has been unwound, or NULL. */
char *unwinder_name_thread(struct unwinder *self, const struct thread_clues *clues);

/* From now on, remembers each stack, for tasks that wait without leaving their threads. */
void unwinder_keep_threads(struct unwinder *self);

/* The tasks of a process that has been prepared, as an array of struct task_group. */
GArray *unwinder_list_tasks(struct unwinder *self, struct process process);

/* The bytes in the heaps of a process's runtimes, or 0 if they do not say. */
uint64_t unwinder_heap_size(struct unwinder *self, pid_t pid);

/* The process's source that has an allocator, or NULL. It lasts until the next call. */
struct source *unwinder_allocator(struct unwinder *self, pid_t pid);

/* The oldest line that a runtime has had for the user, or NULL. */
char *unwinder_take_notice(struct unwinder *self);

/* Reads a process that is already running, ahead of its first sample. */
void unwinder_prepare(struct unwinder *self, struct process process);

/* As in struct walk_result, for a process that may not have been sampled. */
const struct recipe *unwinder_recipe(struct unwinder *self, pid_t pid);

/* Whoever has copies unwound must tell these, in order with them. */
void unwinder_forked(struct unwinder *self, struct process child, pid_t parent);
void unwinder_mapped(struct unwinder *self, struct process thread, const struct mapping *mapping,
                     uint64_t time);
void unwinder_missed_mappings(struct unwinder *self, struct process thread);
void unwinder_forget(struct unwinder *self, pid_t pid); /* it has ended, or called exec */
