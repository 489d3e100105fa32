/*
 * Each frame has a call of the loop to itself, but nothing links the two. Counting is not enough:
 * the innermost call has no frame on its way in and out, and a thread may be in several
 * interpreters. However, whoever calls the loop needs the frame afterwards. So its address is among
 * the registers that the loop has saved, or a little above them.
 *
 * An address is often further in as well, in the registers that its frame's callees have saved. It
 * is further out only as a leftover. The outermost place where a whole list fits is its own.
 */
#include "runtimes/cpython/frame_objects.h"

enum {
    SAVED_BYTES = (CALLEE_SAVED_COUNT + 1) * WORD_SIZE,
    MAX_SEARCHED_BYTES = 1024,
    MAX_TRIES = 4 * MAX_FRAMES,
};

struct placing {
    struct stack_window *memory;
    struct activation *calls;
    const struct cpython_frame *frames;
    guint call_count, frame_count, tries;
};

static bool was_given(const struct placing *self, guint call, uint64_t frame)
{
    uint64_t start = self->calls[call].stack.end - SAVED_BYTES, end = start + MAX_SEARCHED_BYTES;
    if (call + 1 < self->call_count)
        end = MIN(end, self->calls[call + 1].stack.end);
    uint64_t word;
    for (uint64_t slot = start; slot < end && stack_read(self->memory, slot, &word);
         slot += WORD_SIZE)
        if (word == frame)
            return true;
    return false;
}

/* How many frames fit the calls from that one outwards. */
static guint count_fitting(struct placing *self, guint call)
{
    guint count = 0;
    while (count < self->frame_count && call + count < self->call_count &&
           self->tries++ < MAX_TRIES && self->calls[call + count].state == ACTIVATION_UNCLAIMED &&
           was_given(self, call + count, self->frames[count].address))
        count++;
    return count;
}

/*
 * While a generator passes a throw() on to another, it ends the list, and has no call of its own.
 * The frames beyond it cannot be found.
 */
static guint place_whole_list(struct placing *self, guint *call)
{
    guint needed = self->frame_count;
    if (needed > 1 && self->frames[needed - 1].is_generator)
        needed--;
    for (*call = self->call_count - MIN(needed - 1, self->call_count); (*call)-- > 0;) {
        guint count = count_fitting(self, *call);
        if (count >= needed)
            return count;
    }
    return 0;
}

/* Without the outermost calls to go by, it must be shown that the innermost has a frame. */
static guint place_on_cut_stack(struct placing *self)
{
    if (self->calls[self->call_count - 1].stack.end == UINT64_MAX)
        self->call_count--;
    guint shared = MIN(self->frame_count, self->call_count);
    return shared > 0 && count_fitting(self, 1) < MIN(shared, self->call_count - 1) &&
                   self->tries < MAX_TRIES && count_fitting(self, 0) == shared
               ? shared
               : 0;
}

bool cpython_place_frame_objects(struct stack_window *memory, struct cpython_stack *stack,
                                 guint first)
{
    if (stack->frames->len == first)
        return false;
    struct placing self = {memory, (struct activation *)stack->activations->data,
                           &g_array_index(stack->frames, struct cpython_frame, first),
                           stack->activations->len, stack->frames->len - first};
    guint call = 0;
    guint count = stack->is_cut ? place_on_cut_stack(&self) : place_whole_list(&self, &call);
    for (guint i = 0; i < count; i++)
        activation_give(&self.calls[call + i], first + i, 1, i + 1 == self.frame_count);
    g_array_set_size(stack->frames, first + count);
    return count > 0;
}
