#include "runtimes/php/frames.h"

struct reader {
    struct sampled_memory *memory;
    const struct php_layout *layout;
    GArray *frames;
    unsigned steps;
    /* A frame's callers lie just below it, so one read from the start of its page fetches many. */
    struct range viewed;
    uint8_t view[PAGE_BYTES + FRAME_SIZE];
};

/* NULL if it cannot be read. It lasts until the next. */
static const uint8_t *view_frame(struct reader *reader, uint64_t address)
{
    if (reader->steps++ >= MAX_FRAMES || address > UINT64_MAX - FRAME_SIZE)
        return NULL;
    if (address < reader->viewed.start || address + FRAME_SIZE > reader->viewed.end) {
        size_t below = snapshot_is_live(reader->memory->snapshot) ? address % PAGE_BYTES : 0;
        reader->viewed = (struct range){0};
        if (!sampled_read(reader->memory, address - below, reader->view, below + FRAME_SIZE))
            return NULL;
        reader->viewed = (struct range){address - below, address + FRAME_SIZE};
    }
    return reader->view + (address - reader->viewed.start);
}

static struct php_frame frame_of(uint64_t address, const uint8_t *bytes)
{
    uint64_t info = php_word(bytes, FRAME_CALL_INFO);
    return (struct php_frame){address,
                              php_word(bytes, FRAME_FUNCTION),
                              php_word(bytes, FRAME_OPLINE),
                              info & CALL_IS_TOP,
                              info & CALL_IS_GENERATOR,
                              .home = HOME_NONE};
}

static struct php_frame *frame_at(const struct reader *reader, guint index)
{
    return &g_array_index(reader->frames, struct php_frame, index);
}

/*
 * `yield from` resumes the innermost generator directly, and puts a placeholder where the others
 * would be. They are found from the outermost, and are given to the same call of the loop.
 */
static bool add_delegators(struct reader *reader, uint64_t generator)
{
    const struct php_layout *at = reader->layout;
    guint first = reader->frames->len;
    uint64_t running = first ? frame_at(reader, first - 1)->address : 0;
    for (uint64_t delegate, address;; generator = delegate) {
        if (!sampled_read(reader->memory, generator + at->generator_delegate, &delegate,
                          sizeof delegate) ||
            !sampled_read(reader->memory, generator + at->generator_frame, &address,
                          sizeof address))
            return false;
        if (!delegate || address == running)
            break;
        const uint8_t *bytes = view_frame(reader, address);
        if (!bytes)
            return false;
        struct php_frame frame = frame_of(address, bytes);
        frame.opline -= OPLINE_SIZE; /* it has been moved on to where it will resume */
        frame.is_top = reader->frames->len == first;
        g_array_append_val(reader->frames, frame);
    }
    if (first && reader->frames->len > first)
        frame_at(reader, first - 1)->is_top = false;
    for (guint low = first, end = reader->frames->len; low + 1 < end; low++, end--) {
        struct php_frame outer = *frame_at(reader, low);
        *frame_at(reader, low) = *frame_at(reader, end - 1);
        *frame_at(reader, end - 1) = outer;
    }
    return true;
}

static bool follow_list(struct reader *reader, uint64_t address)
{
    /* Brent's test for a circle, which a link that is about to be replaced can close. */
    for (uint64_t count = 1, passed = 0; address; count++) {
        const uint8_t *bytes = address == passed ? NULL : view_frame(reader, address);
        if (!bytes)
            return false;
        if (__builtin_popcountll(count) == 1)
            passed = address;
        struct php_frame frame = frame_of(address, bytes);
        uint64_t object = php_word(bytes, FRAME_THIS);
        address = php_word(bytes, FRAME_PREVIOUS);
        if (frame.function_address)
            g_array_append_val(reader->frames, frame);
        else if (object + reader->layout->generator_placeholder == frame.address &&
                 !add_delegators(reader, object))
            return false;
    }
    return true;
}

bool php_read_frames(struct sampled_memory *memory, const struct php_layout *layout,
                     struct php_functions *functions, uint64_t current, GArray *frames)
{
    struct reader reader = {memory, layout, frames};
    uint64_t innermost;
    g_array_set_size(frames, 0);
    bool has_ended = sampled_read(memory, current, &innermost, sizeof innermost) &&
                     follow_list(&reader, innermost);
    php_functions_begin(functions, frames);
    for (guint i = 0; i < frames->len; i++) {
        struct php_frame *frame = frame_at(&reader, i);
        if (!(frame->function = php_function_at(functions, frame->function_address)))
            return false;
        if (php_starts_fiber(frame->function)) {
            g_array_set_size(frames, i);
            has_ended = true;
        } else if (i > 0 && frame->function->is_internal && !frame_at(&reader, i - 1)->is_top) {
            return false;
        }
    }
    /* A call that is still being prepared links to other such calls, none of which is from C. */
    return has_ended && (frames->len == 0 || frame_at(&reader, frames->len - 1)->is_top);
}
