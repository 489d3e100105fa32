#include "unwind/snapshot.h"

const struct excerpt *stack_excerpt(const struct stack_window *stack, uint64_t address, size_t size)
{
    for (size_t i = 0; i < stack->excerpt_count; i++) {
        const struct excerpt *part = &stack->excerpts[i];
        if (address - part->start < part->size && part->size - (address - part->start) >= size)
            return part;
    }
    return NULL;
}

void stack_seek(struct stack_window *stack, uint64_t address)
{
    const struct excerpt *part = stack_excerpt(stack, address, WORD_SIZE);
    if (part) {
        stack->start = part->start;
        stack->size = part->size;
        stack->bytes = part->bytes;
    } else if (stack->move) {
        stack->move(stack, address);
    }
}
