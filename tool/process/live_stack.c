#include "process/live_stack.h"

enum {
    PAGE = 4096,
    FIRST_READ = 2 * PAGE,
    LOOK_BACK = 128, /* registers are saved just below the return address */
};

/* Reads grow while frames are small and follow each other. A 3 MB frame costs one more page. */
static void move_window(struct stack_window *window, uint64_t address)
{
    struct live_stack *stack = (struct live_stack *)window;
    bool follows_on = window->size > 0 && address - window->start < window->size + PAGE;
    size_t size = follows_on ? MIN(4 * window->size, sizeof stack->buffer) : FIRST_READ;

    window->start = address - LOOK_BACK;
    window->size =
        process_read(&stack->process, window->start, stack->buffer, MAX(size, FIRST_READ));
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
