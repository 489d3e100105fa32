/*
 * A stack is an immutable value that keeps its code alive and knows nothing of the file. An engine
 * may hold one for as long as its thread waits, and count it again in any later file.
 */
#pragma once

#include "code/module.h"
#include "unwind/walk.h"

struct location {
    struct module *module;
    uint64_t address;
};

struct stack {
    gatomicrefcount references;
    uint32_t hash, depth;
    enum outcome outcome;
    bool inferred;
    bool in_kernel;           /* though it may have no frames there */
    uint64_t task;            /* which of the runtime's tasks it belongs to, or 0 */
    bool was_counted;         /* the sampling thread's own */
    struct location frames[]; /* innermost first */
};

struct kernel_stack {
    struct module *module;
    const uint64_t *addresses; /* innermost first, each within an instruction of its frame */
    size_t depth;
};

enum {
    MAX_KERNEL_FRAMES = 127
};

struct stack *stack_ref(struct stack *stack);
void stack_unref(struct stack *stack);
typedef struct stack Stack;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stack, stack_unref)

/* Puts a stack, whose reference it takes, or NULL in the place of another. */
void stack_replace(struct stack **place, struct stack *stack);

static inline size_t stack_size(const struct stack *stack)
{
    return sizeof *stack + stack->depth * sizeof *stack->frames;
}

/* Whether any frame is of interpreted or generated code. */
bool stack_has_language(const struct stack *stack);

/* Nothing but "[incomplete: ...]", for time whose stack is not known at all. */
struct stack *stack_new_unknown(enum outcome outcome);

/* The user frames of a running thread's stack, under "[kernel]" and "[waiting for a CPU]". */
struct stack *stack_new_preempted(const struct stack *running);

/* A copy, for a thread that was stopped in a system call. */
struct stack *stack_new_in_kernel(const struct stack *stack);

/* A copy without the frames of one module, which may be NULL, and with a new innermost frame. */
struct stack *stack_new_with_leaf(const struct stack *stack, const struct module *left_out,
                                  struct location leaf);

/* Gives equal stacks one value, for as long as they keep coming. */
struct stack_table;

struct stack_table *stack_table_new(void);
void stack_table_free(struct stack_table *table);

/* The walk's sites are struct code_site, and `kernel` may be NULL. Returns a new reference. */
struct stack *stack_table_intern(struct stack_table *table, const struct walk *walk,
                                 const struct kernel_stack *kernel);
