#include "unwind/snapshot.h"

#include <glib.h>
#include <stdlib.h>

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

static int compare_parts(const void *left, const void *right)
{
    const struct excerpt *one = left, *other = right;
    if (one->start != other->start)
        return one->start < other->start ? -1 : 1;
    return (one->size < other->size) - (one->size > other->size);
}

size_t heap_arrange(struct excerpt *parts, size_t count)
{
    if (count == 0)
        return 0;
    qsort(parts, count, sizeof *parts, compare_parts);
    struct excerpt *last = parts;
    for (const struct excerpt *part = parts + 1; part < parts + count; part++)
        if (part->start + part->size > last->start + last->size)
            *++last = *part;
    return last + 1 - parts;
}

size_t heap_read(const struct heap_copy *heap, uint64_t address, void *bytes, size_t size)
{
    size_t after = 0; /* the first part that starts beyond the address */
    for (size_t end = heap->part_count; after < end;) {
        size_t middle = (after + end) / 2;
        if (heap->parts[middle].start <= address)
            after = middle + 1;
        else
            end = middle;
    }
    size_t done = 0;
    for (size_t i = after - 1; i < heap->part_count && done < size; i++) {
        const struct excerpt *part = &heap->parts[i];
        uint64_t into = address + done - part->start;
        if (into >= part->size)
            break;
        size_t count = MIN(size - done, part->size - into);
        memcpy((uint8_t *)bytes + done, part->bytes + into, count);
        done += count;
    }
    return done;
}
