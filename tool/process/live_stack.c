#include "process/live_stack.h"

enum {
    FIRST_READ = 2 * PAGE_BYTES,
    LONGEST_GUESS = 8 * PAGE_BYTES,
    LOOK_BACK = 128, /* registers are saved just below the return address */
};

/* The thread waits for every call and for every page, so one read to the very end is best. */
static size_t size_to_read(const struct stack_window *window, uint64_t start, uint64_t address,
                           size_t usual)
{
    bool ends_soon = window->likely_end - (address + WORD_SIZE) <= MAX(usual, LONGEST_GUESS);
    return ends_soon ? window->likely_end - start : usual;
}

/* Reads grow while frames are small and follow each other. A 3 MB frame costs one more page. */
static void move_window(struct stack_window *window, uint64_t address)
{
    struct live_stack *stack = (struct live_stack *)window;
    bool follows_on = window->size > 0 && address - window->start < window->size + PAGE_BYTES;
    size_t usual =
        follows_on ? CLAMP(3 * window->size, FIRST_READ, sizeof stack->buffer / 2) : FIRST_READ;

    /* What has been read stays, for an interpreter that has variables there. */
    uint64_t end = window->start + window->size;
    size_t more = size_to_read(window, end, address, usual);
    if (follows_on && more <= sizeof stack->buffer - window->size) {
        window->size += process_read(&stack->process, end, stack->buffer + window->size, more);
        if (stack_holds(window, address))
            return;
    }
    window->start = address - LOOK_BACK;
    window->size = process_read(&stack->process, window->start, stack->buffer,
                                size_to_read(window, window->start, address, usual));
    if (window->size == 0) {
        window->start = address;
        window->size = process_read(&stack->process, address, stack->buffer, FIRST_READ);
    }
}

struct stack_window *live_stack_open(struct live_stack *stack, struct process process)
{
    stack->process = process;
    stack->window = (struct stack_window){.bytes = stack->buffer, .move = move_window};
    return &stack->window;
}
