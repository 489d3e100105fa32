/* A thread at one moment. Every engine yields this, and the unwinder needs nothing else of it. */
#pragma once

#include <string.h>
#include <sys/types.h>

#include "unwind/x86_64.h"

struct registers {
    uint64_t value[REGISTER_COUNT];
    uint32_t known;     /* a bit for each register */
    uint32_t in_memory; /* for these, `value` is where the register was saved */
    bool is_32_bit;
};

/* The part of the thread's memory that is at hand. */
struct stack_window {
    uint64_t start;
    size_t size;
    const uint8_t *bytes;
    /* Moves the window onto an address. NULL for a copy, which is all that is left of its moment.
     */
    void (*move)(struct stack_window *window, uint64_t address);
};

struct snapshot {
    uint64_t time;
    pid_t pid, tid;
    struct registers registers; /* none is known for a thread that has no user stack */
    struct stack_window *stack;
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

static inline bool stack_read(struct stack_window *stack, uint64_t address, uint64_t *word)
{
    if (__builtin_expect(!stack_holds(stack, address), 0)) {
        if (stack->move)
            stack->move(stack, address);
        if (!stack_holds(stack, address))
            return false;
    }
    memcpy(word, stack->bytes + (address - stack->start), sizeof *word);
    return true;
}
