/*
 * Each fiber has an execution context, and that has a stack of its own: values grow up from its
 * start, and control frames down from its end. The context also points to its innermost tag, a
 * variable on the native stack, which proves whose it is. A recipe finds the context through the
 * thread pointer. A stopped thread's is among the variables of vm_exec().
 */
#include "runtimes/ruby/frames.h"

#include "runtimes/ruby/recipe.h"

enum {
    MAX_EXEC_FRAME = 2048,
    MAX_VALUES = 4 << 20,
    MAX_OUTER_STEPS = 16 * MAX_FRAMES, /* for one stack */
};

struct context {
    struct range values, controls;
};

void ruby_frames_init(struct ruby_frames *frames, const struct ruby_heap *heap)
{
    *frames = (struct ruby_frames){heap, g_array_new(FALSE, FALSE, sizeof(struct ruby_frame)),
                                   .controls = g_byte_array_new(), .values = g_byte_array_new()};
}

void ruby_frames_clear(struct ruby_frames *frames)
{
    g_array_unref(frames->list);
    g_byte_array_unref(frames->controls);
    g_byte_array_unref(frames->values);
}

static bool read_context(const struct ruby_heap *heap, uint64_t address, struct range stack,
                         struct context *context)
{
    uint8_t fields[CONTEXT_SIZE];
    if (address < PAGE_BYTES || address % WORD_SIZE != 0 ||
        !ruby_read(heap, address, fields, sizeof fields))
        return false;
    uint64_t start = word_in(fields, CONTEXT_STACK), top = word_in(fields, CONTEXT_TOP_FRAME);
    uint64_t words = word_in(fields, CONTEXT_STACK_WORDS), end = start + words * WORD_SIZE;
    *context = (struct context){{start, top}, {top, end}};
    return range_holds(stack, word_in(fields, CONTEXT_TAG)) && words <= UINT32_MAX && start < top &&
           top < end && (end - top) % heap->layout->control_size == 0;
}

static bool find_in_exec(struct ruby_frames *frames, struct range stack, struct range exec,
                         struct context *context)
{
    struct stack_window *window = frames->heap->sample->snapshot->stack;
    uint64_t size = MIN(exec.end - exec.start, MAX_EXEC_FRAME);
    for (uint64_t tried = 0, word; tried < size; tried += WORD_SIZE) {
        uint64_t slot = (frames->context_slot + tried) % size;
        if (stack_read(window, exec.start + slot, &word) &&
            read_context(frames->heap, word, stack, context)) {
            frames->context_slot = slot;
            return true;
        }
    }
    return false;
}

static bool find_in_copy(const struct ruby_heap *heap, struct range stack, struct context *context)
{
    const struct heap_copy *copy = heap->sample->snapshot->heap;
    for (size_t i = 0; i < copy->find_count; i++)
        if (copy->finds[i].mark == MARK_CONTEXT &&
            read_context(heap, copy->finds[i].address, stack, context))
            return true;
    return false;
}

/* Most environments are among the values, so one read fetches them all. */
static void fetch_values(struct ruby_frames *frames, struct range values)
{
    uint64_t end = values.start;
    for (guint at = 0; at < frames->controls->len; at += frames->heap->layout->control_size) {
        uint64_t environment = word_in(frames->controls->data, at + CONTROL_ENVIRONMENT);
        if (range_holds(values, environment))
            end = MAX(end, environment + WORD_SIZE);
    }
    frames->values_start = values.start;
    g_byte_array_set_size(frames->values, MIN(end - values.start, MAX_VALUES));
    if (!ruby_read(frames->heap, values.start, frames->values->data, frames->values->len))
        g_byte_array_set_size(frames->values, 0);
}

struct environment {
    uint64_t entry, outer, flags;
};

/* While one is being moved to the heap, its flags may have given way to a pointer. */
static bool read_environment(const struct ruby_frames *frames, uint64_t pointer,
                             struct environment *environment)
{
    uint64_t start = pointer - ENVIRONMENT_FLAGS;
    struct cursor values = cursor_of(frames->values->data, frames->values->len);
    return (CURSOR_READ_AT(values, start - frames->values_start, environment) ||
            ruby_read(frames->heap, start, environment, sizeof *environment)) &&
           (environment->flags & 1);
}

static bool find_home(const struct ruby_frames *frames, struct environment *environment,
                      unsigned *steps)
{
    while (!(environment->flags & FLAG_LOCAL))
        if (++*steps > MAX_OUTER_STEPS ||
            !read_environment(frames, environment->outer - OUTER_TAG, environment))
            return false;
    return true;
}

/* False for a frame that runs nothing. */
static bool read_frame(const struct ruby_frames *frames, const uint8_t *control, unsigned *steps,
                       struct ruby_frame *frame)
{
    *frame = (struct ruby_frame){RUNS_UNKNOWN, .pc = word_in(control, CONTROL_PC),
                                 .iseq = word_in(control, CONTROL_ISEQ)};
    struct environment environment;
    if (!read_environment(frames, word_in(control, CONTROL_ENVIRONMENT), &environment))
        return true;
    uint64_t magic = environment.flags & MAGIC_MASK;
    switch (magic) {
    case MAGIC_DUMMY:
        return false;
    case MAGIC_C_METHOD:
        frame->runs = RUNS_C_METHOD;
        frame->method = environment.entry;
        return true;
    case MAGIC_C_BLOCK:
        frame->runs = RUNS_C_BLOCK;
        return true;
    case MAGIC_TOP:
        if (!frame->pc) /* it stands for the file of an extension that is starting */
            return false;
        break;
    case MAGIC_METHOD:
    case MAGIC_BLOCK:
    case MAGIC_CLASS:
    case MAGIC_EVAL:
    case MAGIC_RESCUE:
        break;
    default:
        return true;
    }
    frame->is_method = magic == MAGIC_METHOD;
    frame->is_entry = environment.flags & FLAG_FINISH;
    if (find_home(frames, &environment, steps)) {
        frame->runs = RUNS_RUBY;
        frame->method = (environment.flags & MAGIC_MASK) == MAGIC_METHOD ? environment.entry : 0;
    }
    return true;
}

bool ruby_frames_read(struct ruby_frames *frames, struct range stack, struct range exec,
                      bool skips_top)
{
    const struct ruby_heap *heap = frames->heap;
    bool is_live = snapshot_is_live(heap->sample->snapshot);
    struct context context;
    g_array_set_size(frames->list, 0);
    frames->is_too_deep = false;
    if (!(is_live ? find_in_exec(frames, stack, exec, &context)
                  : find_in_copy(heap, stack, &context)))
        return false;
    context.controls.start += skips_top ? heap->layout->control_size : 0;
    uint64_t size = context.controls.end - context.controls.start;
    frames->is_too_deep = size / heap->layout->control_size > MAX_FRAMES;
    if (frames->is_too_deep)
        return false;
    g_byte_array_set_size(frames->controls, size);
    if (!ruby_read(heap, context.controls.start, frames->controls->data, size))
        return false;
    g_byte_array_set_size(frames->values, 0);
    if (is_live)
        fetch_values(frames, context.values);

    unsigned steps = 0;
    struct ruby_frame frame;
    while (size > 0) {
        size -= heap->layout->control_size;
        if (read_frame(frames, frames->controls->data + size, &steps, &frame))
            g_array_append_val(frames->list, frame);
    }
    return true;
}
