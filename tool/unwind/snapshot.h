/* A thread at one moment. Every engine yields this, and the unwinder needs nothing else of it. */
#pragma once

#include <string.h>
#include <sys/types.h>

#include "arch/arch.h"

struct registers {
    uint64_t value[REGISTER_COUNT];
    register_set known;     /* a bit for each register */
    register_set in_memory; /* for these, `value` is where the register was saved */
    bool is_32_bit;
};

/* A copy of some of the process's memory. */
struct excerpt {
    uint64_t start;
    size_t size;
    const uint8_t *bytes;
};

/* The part of the thread's memory that is at hand. */
struct stack_window {
    uint64_t start;
    size_t size;
    const uint8_t *bytes;
    /* Moves the window onto an address. NULL for a copy: nothing else is left of its moment. */
    void (*move)(struct stack_window *window, uint64_t address);
    /* A copy in several parts: all of them, the window being on one. */
    const struct excerpt *excerpts;
    size_t excerpt_count;
    uint64_t likely_end; /* where the last walk of the thread ended, if whoever walks knows */
};

/* Where a step of a recipe that has a mark copied from. */
struct find {
    uint64_t address;
    uint32_t mark;
};

/* What a recipe (recipe.h) has copied along with the stack. Empty unless it ran to its end. */
struct heap_copy {
    const struct excerpt *parts; /* as heap_arrange() leaves them */
    size_t part_count;
    const struct find *finds;
    size_t find_count;
};

struct snapshot {
    uint64_t time;
    pid_t pid, tid;
    struct registers registers; /* none is known for a thread that has no user stack */
    struct stack_window *stack;
    const struct heap_copy *heap; /* NULL unless its engine follows recipes */
    bool has_called;              /* the pc is a return address, as a suspended task's is */
};

/* Whether the thread is still where the snapshot shows it, so that its process can be asked. */
static inline bool snapshot_is_live(const struct snapshot *snapshot)
{
    return snapshot->stack->move != NULL;
}

static inline bool stack_holds(const struct stack_window *stack, uint64_t address)
{
    return address - stack->start < stack->size &&
           stack->size - (address - stack->start) >= WORD_SIZE;
}

/* The part of a copy that has all of these bytes, or NULL. */
const struct excerpt *stack_excerpt(const struct stack_window *stack, uint64_t address,
                                    size_t size);

/* Moves the window onto a word, if it can be moved. */
void stack_seek(struct stack_window *stack, uint64_t address);

static inline bool stack_read(struct stack_window *stack, uint64_t address, uint64_t *word)
{
    if (__builtin_expect(!stack_holds(stack, address), 0)) {
        stack_seek(stack, address);
        if (!stack_holds(stack, address))
            return false;
    }
    memcpy(word, stack->bytes + (address - stack->start), sizeof *word);
    return true;
}

/* Sorts parts, and drops those that lie within another. Returns how many are left. */
size_t heap_arrange(struct excerpt *parts, size_t count);

/* Returns how many of the bytes the copy has, from the first on. */
size_t heap_read(const struct heap_copy *heap, uint64_t address, void *bytes, size_t size);
