/*
 * Each frame has a call of the loop to itself, but nothing links the two. Counting is not enough:
 * the innermost call has no frame on its way in and out, and a thread may be in several
 * interpreters. However, whoever calls the loop needs the frame afterwards. So its address is among
 * the registers that the loop has saved, or a little above them.
 *
 * An address is often further in as well, in the registers that its frame's callees have saved. It
 * is further out only as a leftover. The outermost place where a whole list fits is its own.
 *
 * A generator that is passing a throw() on to another is in the list, and has no call. In 3.10 it
 * goes with the frame that has thrown. In 3.9 it ends the list, and the frames beyond it are lost.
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
    bool expects_throws;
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

static bool has_call(const struct placing *self, guint frame)
{
    return !(self->expects_throws && self->frames[frame].seems_suspended);
}

/* How many frames fit the calls from that one outwards. */
static guint count_fitting(struct placing *self, guint call)
{
    guint count = 0;
    for (guint i = 0; i < self->frame_count && self->tries++ < MAX_TRIES; i++) {
        if (!has_call(self, i))
            continue;
        if (call >= self->call_count || self->calls[call].state != ACTIVATION_UNCLAIMED ||
            !was_given(self, call++, self->frames[i].address))
            break;
        count = i + 1;
    }
    return count;
}

static guint place_whole_list(struct placing *self, guint *call)
{
    guint needed = self->frame_count, calls = 0;
    if (needed > 1 && self->frames[needed - 1].is_generator)
        needed--;
    for (guint i = 0; i < needed; i++)
        calls += has_call(self, i);
    if (calls == 0 || calls > self->call_count)
        return 0;
    for (*call = self->call_count - calls + 1; (*call)-- > 0;) {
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
    for (guint i = 0; i < shared; i++)
        if (self->frames[i].seems_suspended)
            return 0;
    return shared > 0 && count_fitting(self, 1) < MIN(shared, self->call_count - 1) &&
                   count_fitting(self, 0) == shared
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
    if (count == 0 && !stack->is_cut) {
        self.expects_throws = true;
        count = place_whole_list(&self, &call);
    }
    for (guint end = 1, given = 0; end <= count; end++) {
        if (!has_call(&self, end - 1))
            continue;
        activation_give(&self.calls[call++], first + given, end - given, end == self.frame_count);
        given = end;
    }
    g_array_set_size(stack->frames, first + count);
    return count > 0;
}
