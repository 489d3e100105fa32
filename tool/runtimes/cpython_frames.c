/*
 * Each call of the interpreter's loop links one of its own local variables into the thread state:
 * a _PyCFrame up to 3.12, and an entry frame since. The address of that variable says which native
 * frame a run of Python frames belongs to, and so also which thread states belong to this thread.
 * Thread ids would be a worse guide. They differ between namespaces, go stale in a forked child,
 * and say nothing of the order in which a thread has entered several interpreters.
 */
#include "runtimes/cpython_frames.h"

enum {
    KEPT_PAGES = 8,
    MAX_THREAD_STATES = 1 << 16,
    MAX_FRAMES_TRIED = 16 * MAX_FRAMES, /* for one stack, over all the thread states */
    OWNED_BY_GENERATOR = 1,
    OWNED_BY_C_STACK = 3,
};

/* Frames lie side by side, so one read fetches many. The excess holds one that crosses the end. */
struct page {
    uint64_t start;
    size_t size;
    uint8_t bytes[PAGE_BYTES + CPYTHON_MAX_FRAME_HEADER];
};

struct cpython_reader {
    const struct process *process;
    const struct cpython_layout *layout;
    uint64_t runtime;
    GHashTable *last_states; /* a tid to the thread state that it last had */
    struct page pages[KEPT_PAGES];
    unsigned pages_read, frames_tried;
};

struct cpython_reader *cpython_reader_new(const struct process *process,
                                          const struct cpython_layout *layout, uint64_t runtime)
{
    struct cpython_reader *reader = g_new(struct cpython_reader, 1);
    reader->process = process;
    reader->layout = layout;
    reader->runtime = runtime;
    reader->last_states = g_hash_table_new(NULL, NULL);
    return reader;
}

void cpython_reader_free(struct cpython_reader *reader)
{
    g_hash_table_unref(reader->last_states);
    g_free(reader);
}

/* 0 if it cannot be read. */
static uint64_t read_pointer(const struct cpython_reader *reader, uint64_t address)
{
    uint64_t pointer;
    return PROCESS_READ(reader->process, address, &pointer) ? pointer : 0;
}

/* A frame or a _PyCFrame, of which `size` bytes are needed, or NULL. */
static const uint8_t *view(struct cpython_reader *reader, uint64_t address, size_t size)
{
    uint64_t start = address - address % PAGE_BYTES;
    struct page *page = reader->pages, *end = page + MIN(reader->pages_read, KEPT_PAGES);
    while (page < end && page->start != start)
        page++;
    if (page == end) {
        page = &reader->pages[reader->pages_read++ % KEPT_PAGES];
        page->start = start;
        page->size = process_read(reader->process, start, page->bytes, sizeof page->bytes);
    }
    return address - start + size <= page->size ? page->bytes + (address - start) : NULL;
}

struct link {
    uint64_t previous;
    bool is_on_c_stack; /* it only marks an entry */
    bool is_entry;      /* the outermost that one call of the loop has */
};

/* Appends the frame, unless it is a mere mark. */
static bool take_frame(struct cpython_reader *reader, uint64_t address, GArray *frames,
                       struct link *link)
{
    const struct cpython_layout *at = reader->layout;
    size_t last_word = MAX(at->frame_instruction, MAX(at->frame_previous, at->frame_code));
    const uint8_t *frame = view(reader, address, MAX(last_word + WORD_SIZE, at->frame_owner + 1u));
    if (!frame || frame[at->frame_owner] > OWNED_BY_C_STACK || frames->len >= MAX_FRAMES ||
        reader->frames_tried++ >= MAX_FRAMES_TRIED)
        return false;
    link->previous = word_at(frame, at->frame_previous);
    link->is_on_c_stack = frame[at->frame_owner] == OWNED_BY_C_STACK;
    link->is_entry = at->frame_is_entry ? frame[at->frame_is_entry] : link->is_on_c_stack;
    if (!link->is_on_c_stack)
        g_array_append_val(frames,
                           ((struct cpython_frame){word_at(frame, at->frame_code),
                                                   word_at(frame, at->frame_instruction),
                                                   frame[at->frame_owner] == OWNED_BY_GENERATOR}));
    return true;
}

/* The unclaimed activation, from `*next` outwards, that has a variable at this address. */
static struct activation *claim(struct cpython_stack *stack, guint *next, uint64_t variable)
{
    while (*next < stack->activations->len) {
        struct activation *one = &g_array_index(stack->activations, struct activation, (*next)++);
        if (range_holds(one->stack, variable))
            return one->state == ACTIVATION_UNCLAIMED ? one : NULL;
    }
    return NULL;
}

static void give_frames(struct activation *activation, const GArray *frames, guint first)
{
    activation->state = ACTIVATION_READ;
    activation->first = first;
    activation->count = frames->len - first;
}

/*
 * A _PyCFrame is linked in a few instructions before it is filled in, so its frames count only if
 * they lead through an entry to where the one before it stands.
 */
static bool take_run(struct cpython_reader *reader, uint64_t frame, uint64_t end, GArray *frames)
{
    struct link link = {frame};
    while (link.previous != end)
        if (link.is_on_c_stack || !take_frame(reader, link.previous, frames, &link))
            return false;
    return link.is_entry;
}

static bool read_cframe(struct cpython_reader *reader, uint64_t address, uint64_t *current,
                        uint64_t *previous)
{
    const struct cpython_layout *at = reader->layout;
    const uint8_t *cframe = view(reader, address, at->cframe_previous + WORD_SIZE);
    if (cframe) {
        *current = word_at(cframe, at->cframe_current);
        *previous = word_at(cframe, at->cframe_previous);
    }
    return cframe;
}

static bool follow_cframes(struct cpython_reader *reader, uint64_t cframe,
                           struct cpython_stack *stack)
{
    guint next = 0, claimed = 0;
    for (struct activation *activation; (activation = claim(stack, &next, cframe));) {
        uint64_t current, outer_current, unused;
        guint first = stack->frames->len;
        claimed++;
        activation->state = ACTIVATION_BROKEN;
        if (!read_cframe(reader, cframe, &current, &cframe) ||
            !read_cframe(reader, cframe, &outer_current, &unused) ||
            !take_run(reader, current, outer_current, stack->frames))
            break;
        give_frames(activation, stack->frames, first);
    }
    return claimed > 0;
}

static bool follow_entry_frames(struct cpython_reader *reader, uint64_t frame,
                                struct cpython_stack *stack)
{
    guint next = 0, claimed = 0, first = stack->frames->len;
    for (struct link link; frame && take_frame(reader, frame, stack->frames, &link);
         frame = link.previous) {
        if (!link.is_entry)
            continue;
        struct activation *activation = claim(stack, &next, frame);
        if (!activation)
            break;
        claimed++;
        give_frames(activation, stack->frames, first);
        first = stack->frames->len;
    }
    g_array_set_size(stack->frames, first);
    return claimed > 0;
}

/* False if the thread state has nothing to do with this stack. */
static bool follow_state(struct cpython_reader *reader, uint64_t state, struct cpython_stack *stack)
{
    uint64_t current = read_pointer(reader, state + reader->layout->thread_current);
    return reader->layout->has_cframes ? follow_cframes(reader, current, stack)
                                       : follow_entry_frames(reader, current, stack);
}

static bool is_settled(const struct cpython_stack *stack)
{
    for (guint i = 0; i < stack->activations->len; i++) {
        const struct activation *one = &g_array_index(stack->activations, struct activation, i);
        if (one->state != ACTIVATION_READ)
            return one->state == ACTIVATION_BROKEN;
    }
    return true;
}

/* Other threads run on, so these lists may change underfoot. At worst, nothing is found. */
static void search_states(struct cpython_reader *reader, struct cpython_stack *stack)
{
    const struct cpython_layout *at = reader->layout;
    unsigned steps = 0;
    for (uint64_t interpreter = read_pointer(reader, reader->runtime + at->runtime_interpreters);
         interpreter && steps++ < MAX_THREAD_STATES;
         interpreter = read_pointer(reader, interpreter + at->interpreter_next)) {
        for (uint64_t state = read_pointer(reader, interpreter + at->interpreter_threads);
             state && steps++ < MAX_THREAD_STATES;
             state = read_pointer(reader, state + at->thread_next)) {
            if (!follow_state(reader, state, stack))
                continue;
            g_hash_table_insert(reader->last_states, GINT_TO_POINTER(reader->process->tid),
                                GSIZE_TO_POINTER(state));
            if (is_settled(stack))
                return;
        }
    }
}

void cpython_read_stack(struct cpython_reader *reader, struct cpython_stack *stack)
{
    reader->pages_read = reader->frames_tried = 0;
    g_array_set_size(stack->frames, 0);
    if (g_hash_table_size(reader->last_states) >= MAX_THREAD_STATES)
        g_hash_table_remove_all(reader->last_states);
    void *last = g_hash_table_lookup(reader->last_states, GINT_TO_POINTER(reader->process->tid));
    if (!last || !follow_state(reader, GPOINTER_TO_SIZE(last), stack) || !is_settled(stack))
        search_states(reader, stack);
}
