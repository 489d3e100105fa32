/*
 * From 3.11, each call of the interpreter's loop links one of its own local variables into the
 * thread state: a _PyCFrame up to 3.12, and an entry frame since. Its address says which native
 * frame a run of Python frames belongs to, and so also which thread states belong to this thread.
 * Thread ids would be a worse guide. They differ between namespaces, go stale in a forked child,
 * and say nothing of the order in which a thread has entered several interpreters.
 */
#include "runtimes/cpython/frames.h"

#include "base/cursor.h"
#include "runtimes/cpython/frame_objects.h"
#include "runtimes/cpython/recipe.h"

enum {
    KEPT_VIEWS = 8,
    MAX_THREAD_STATES = 1 << 16,
    MAX_FRAMES_TRIED = 16 * MAX_FRAMES, /* for one stack, over all the thread states */
};

/* A frame's callers lie just below it, so one read from the start of its page fetches many. */
struct view {
    struct excerpt part;
    uint8_t bytes[PAGE_BYTES + CPYTHON_MAX_FRAME_HEADER];
};

struct cpython_reader {
    struct sampled_memory *memory;
    const struct cpython_layout *layout;
    uint64_t runtime;
    unsigned frames_tried;

    /* For threads that stand still. */
    GHashTable *last_states; /* a tid to the thread state that it last had */
    GHashTable *seen_states; /* a pthread_t to a thread state that a search has come past */
    unsigned views_read;
    struct view views[KEPT_VIEWS];
};

struct cpython_reader *cpython_reader_new(struct sampled_memory *memory,
                                          const struct cpython_layout *layout, uint64_t runtime)
{
    struct cpython_reader *reader = g_new(struct cpython_reader, 1);
    reader->memory = memory;
    reader->layout = layout;
    reader->runtime = runtime;
    reader->last_states = g_hash_table_new(NULL, NULL);
    reader->seen_states = g_hash_table_new(NULL, NULL);
    return reader;
}

void cpython_reader_free(struct cpython_reader *reader)
{
    g_hash_table_unref(reader->last_states);
    g_hash_table_unref(reader->seen_states);
    g_free(reader);
}

static const uint8_t *look_in(struct excerpt part, uint64_t address, size_t size)
{
    return cursor_part(cursor_of(part.bytes, part.size), address - part.start, size).at;
}

/* A frame or a _PyCFrame, of which `size` bytes are needed, or NULL. It lasts until the next. */
static const uint8_t *view(struct cpython_reader *reader, uint64_t address, size_t size)
{
    const struct stack_window *stack = reader->memory->snapshot->stack;
    const uint8_t *found =
        look_in((struct excerpt){stack->start, stack->size, stack->bytes}, address, size);
    for (unsigned i = 0; !found && i < MIN(reader->views_read, KEPT_VIEWS); i++)
        found = look_in(reader->views[i].part, address, size);
    if (found)
        return found;

    bool is_live = snapshot_is_live(reader->memory->snapshot);
    size_t below = is_live ? address % PAGE_BYTES : 0;
    struct view *next = &reader->views[is_live ? reader->views_read++ % KEPT_VIEWS : 0];
    bool is_read = sampled_read(reader->memory, address - below, next->bytes, below + size);
    next->part = (struct excerpt){address - below, is_read ? below + size : 0, next->bytes};
    return look_in(next->part, address, size);
}

struct link {
    uint64_t previous;
    bool is_on_c_stack;     /* it only marks an entry */
    bool is_entry;          /* the outermost that one call of the loop has */
    uint64_t steps, passed; /* Brent's test for a circle, which a half-made link can close */
};

static uint8_t owner_of(const struct cpython_layout *at, const uint8_t *frame)
{
    if (cpython_has_frame_objects(at))
        return word_at(frame, at->frame_owner) ? OWNED_BY_GENERATOR : 0;
    return frame[at->frame_owner];
}

/* Appends the frame, unless it is a mere mark. */
static bool take_frame(struct cpython_reader *reader, uint64_t address, GArray *frames,
                       struct link *link)
{
    const struct cpython_layout *at = reader->layout;
    const uint8_t *frame = address ? view(reader, address, cpython_frame_size(at)) : NULL;
    if (!frame || address == link->passed || owner_of(at, frame) > OWNED_BY_C_STACK ||
        frames->len >= MAX_FRAMES || reader->frames_tried++ >= MAX_FRAMES_TRIED)
        return false;
    if (__builtin_popcountll(++link->steps) == 1)
        link->passed = address;
    link->previous = word_at(frame, at->frame_previous);
    link->is_on_c_stack = owner_of(at, frame) == OWNED_BY_C_STACK;
    link->is_entry = at->frame_is_entry ? frame[at->frame_is_entry] : link->is_on_c_stack;
    struct cpython_frame taken = {address, cpython_untagged(word_at(frame, at->frame_code)),
                                  word_at(frame, at->frame_instruction),
                                  owner_of(at, frame) == OWNED_BY_GENERATOR,
                                  at->frame_copy ? (uint32_t)word_at(frame, at->frame_copy) : 0};
    taken.seems_suspended =
        taken.is_generator && at->frame_depth && (int32_t)word_at(frame, at->frame_depth) >= 0;
    if (!link->is_on_c_stack)
        g_array_append_val(frames, taken);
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
    size_t distance = at->cframe_previous - at->cframe_current;
    const uint8_t *cframe = view(reader, address + at->cframe_current, distance + WORD_SIZE);
    if (cframe) {
        *current = word_at(cframe, 0);
        *previous = word_at(cframe, distance);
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
        activation_give(activation, first, stack->frames->len - first, !outer_current);
    }
    return claimed > 0;
}

static bool follow_entry_frames(struct cpython_reader *reader, uint64_t frame,
                                struct cpython_stack *stack)
{
    guint next = 0, claimed = 0, first = stack->frames->len;
    for (struct link link = {0}; frame && take_frame(reader, frame, stack->frames, &link);
         frame = link.previous) {
        if (!link.is_entry)
            continue;
        struct activation *activation = claim(stack, &next, frame);
        if (!activation)
            break;
        claimed++;
        activation_give(activation, first, stack->frames->len - first, !link.previous);
        first = stack->frames->len;
    }
    g_array_set_size(stack->frames, first);
    return claimed > 0;
}

static bool follow_frame_objects(struct cpython_reader *reader, uint64_t frame,
                                 struct cpython_stack *stack)
{
    guint first = stack->frames->len;
    struct link link = {frame};
    while (link.previous && take_frame(reader, link.previous, stack->frames, &link))
        continue;
    if (!link.previous &&
        cpython_place_frame_objects(reader->memory->snapshot->stack, stack, first))
        return true;
    g_array_set_size(stack->frames, first);
    return false;
}

/* False if the thread state has nothing to do with this stack. */
static bool follow_state(struct cpython_reader *reader, uint64_t state, struct cpython_stack *stack)
{
    uint64_t current = sampled_word(reader->memory, state + reader->layout->thread_current);
    if (cpython_has_frame_objects(reader->layout))
        return follow_frame_objects(reader, current, stack);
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

static void remember(GHashTable *states, uint64_t key, uint64_t state)
{
    if (g_hash_table_size(states) >= MAX_THREAD_STATES)
        g_hash_table_remove_all(states);
    g_hash_table_insert(states, GSIZE_TO_POINTER(key), GSIZE_TO_POINTER(state));
}

/* Returns whether that was all that the stack needed. */
static bool try_state(struct cpython_reader *reader, uint64_t state, struct cpython_stack *stack)
{
    if (!state || !follow_state(reader, state, stack))
        return false;
    remember(reader->last_states, reader->memory->snapshot->tid, state);
    return is_settled(stack);
}

/* Other threads run on, so these lists may change underfoot. At worst, nothing is found. */
static void search_states(struct cpython_reader *reader, struct cpython_stack *stack)
{
    const struct cpython_layout *at = reader->layout;
    uint8_t header[CPYTHON_MAX_OBJECT_HEADER];
    size_t size = MAX(at->thread_next, at->thread_id) + WORD_SIZE;
    unsigned steps = 0;
    for (uint64_t interpreter =
             sampled_word(reader->memory, reader->runtime + at->runtime_interpreters);
         interpreter && steps++ < MAX_THREAD_STATES;
         interpreter = sampled_word(reader->memory, interpreter + at->interpreter_next)) {
        for (uint64_t state = sampled_word(reader->memory, interpreter + at->interpreter_threads);
             state && steps++ < MAX_THREAD_STATES &&
             sampled_read(reader->memory, state, header, size);
             state = word_at(header, at->thread_next)) {
            remember(reader->seen_states, word_at(header, at->thread_id), state);
            if (try_state(reader, state, stack))
                return;
        }
    }
}

/* A pthread_t points just above its thread's stack. This spares each of many threads a search. */
static uint64_t likely_state(const struct cpython_reader *reader, uint64_t sp)
{
    uint64_t nearest = UINT64_MAX, found = 0;
    GHashTableIter states;
    g_hash_table_iter_init(&states, reader->seen_states);
    for (void *id, *state; g_hash_table_iter_next(&states, &id, &state);) {
        if (GPOINTER_TO_SIZE(id) - sp < nearest) {
            nearest = GPOINTER_TO_SIZE(id) - sp;
            found = GPOINTER_TO_SIZE(state);
        }
    }
    return found;
}

static void read_live(struct cpython_reader *reader, struct cpython_stack *stack)
{
    const struct snapshot *snapshot = reader->memory->snapshot;
    void *last = g_hash_table_lookup(reader->last_states, GSIZE_TO_POINTER(snapshot->tid));
    uint64_t sp = snapshot->registers.value[REGISTER_SP];
    if (!try_state(reader, last ? GPOINTER_TO_SIZE(last) : likely_state(reader, sp), stack))
        search_states(reader, stack);
}

static void read_copy(struct cpython_reader *reader, struct cpython_stack *stack)
{
    const struct heap_copy *heap = reader->memory->snapshot->heap;
    for (const struct find *find = heap->finds; find < heap->finds + heap->find_count; find++)
        if ((find->mark == MARK_KEYED_STATE || find->mark == MARK_LISTED_STATE) &&
            follow_state(reader, find->address, stack) && is_settled(stack))
            return;
}

void cpython_read_stack(struct cpython_reader *reader, struct cpython_stack *stack)
{
    reader->views_read = reader->frames_tried = 0;
    g_array_set_size(stack->frames, 0);
    if (snapshot_is_live(reader->memory->snapshot))
        read_live(reader, stack);
    else
        read_copy(reader, stack);
}
