/*
 * Nothing records which bytecode a machine instruction came from. But the compiler never reorders:
 * it only leaves things out, or folds a load into its user. So the clues in the code were left by
 * steps of one path, in order. Matching them forwards and then backwards gives every step that may
 * have left each clue, and every step that may lie between two. A place has the frames that all of
 * its steps share.
 */
#include "runtimes/luajit/places.h"

enum {
    MAX_WORK = 1 << 20 /* clues times edges */
};

struct start {
    uint32_t code_offset, first, count;
    bool replaces_base, may_be_deeper;
};

/* The neighbours of step N are from first[N] up to first[N + 1]. */
struct direction {
    uint32_t *first, *neighbours;
};

struct matching {
    const struct path_step *steps;
    uint32_t count;
    struct direction forwards, backwards;
    const struct clue *clues;
    uint32_t clue_count;
    bool *sets; /* a row for the beginning, for each clue, and for the end */
    uint32_t *queue;
};

static struct direction direction_of(const struct paths *paths, bool is_forwards)
{
    const struct path_edge *edges = (const struct path_edge *)paths->edges->data;
    struct direction made = {g_new0(uint32_t, paths->steps->len + 1),
                             g_new(uint32_t, paths->edges->len)};
    for (guint i = 0; i < paths->edges->len; i++)
        made.first[is_forwards ? edges[i].from : edges[i].to]++;
    for (guint i = 0; i < paths->steps->len; i++)
        made.first[i + 1] += made.first[i];
    for (guint i = 0; i < paths->edges->len; i++)
        made.neighbours[--made.first[is_forwards ? edges[i].from : edges[i].to]] =
            is_forwards ? edges[i].to : edges[i].from;
    return made;
}

static bool *row(const struct matching *self, uint32_t number)
{
    return self->sets + (size_t)number * self->count;
}

/* The steps that lie one or more edges from a set. */
static void spread(const struct matching *self, const struct direction *direction, const bool *set,
                   bool *reached)
{
    uint32_t length = 0;
    memset(reached, 0, self->count);
    for (uint32_t step = 0; step < self->count; step++)
        if (set[step])
            self->queue[length++] = step;
    while (length > 0) {
        uint32_t step = self->queue[--length];
        for (uint32_t i = direction->first[step]; i < direction->first[step + 1]; i++) {
            uint32_t next = direction->neighbours[i];
            if (!reached[next] && !set[next])
                self->queue[length++] = next;
            reached[next] = true;
        }
    }
}

static bool may_leave(const struct path_step *step, const struct clue *clue)
{
    return ((step->once | step->often) & clue->kind) &&
           (clue->kind != CLUE_KEY || !step->key || step->key == clue->key);
}

/* Whether a step may stand in a row, and in the next one too. */
static bool may_stay(const struct matching *self, uint32_t step, uint32_t number)
{
    return number == 0 ||
           (number < self->clue_count &&
            (self->steps[step].often & (self->clues[number - 1].kind | self->clues[number].kind)));
}

/* False if no path leaves these clues. */
static bool match(struct matching *self)
{
    g_autofree bool *reached = g_new(bool, self->count);
    uint32_t last = self->clue_count + 1;
    row(self, 0)[FIRST_STEP] = true;
    for (uint32_t number = 0; number < last; number++) {
        const bool *set = row(self, number);
        spread(self, &self->forwards, set, reached);
        for (uint32_t step = 0; step < self->count; step++)
            row(self, number + 1)[step] =
                (reached[step] || (set[step] && may_stay(self, step, number))) &&
                (number + 1 == last ? step == LAST_STEP
                                    : may_leave(&self->steps[step], &self->clues[number]));
    }
    for (uint32_t number = last; number-- > 0;) {
        const bool *next = row(self, number + 1);
        spread(self, &self->backwards, next, reached);
        for (uint32_t step = 0; step < self->count; step++)
            row(self, number)[step] &=
                reached[step] || (next[step] && may_stay(self, step, number));
    }
    return row(self, last)[LAST_STEP];
}

/* How many of their outermost functions two calls share. */
static unsigned shared_depth(const struct inlined_call *one, const struct inlined_call *other)
{
    unsigned depth = MIN(one->depth, other->depth);
    while (one->depth > depth)
        one = one->caller;
    while (other->depth > depth)
        other = other->caller;
    if (one->replaces_base != other->replaces_base)
        return 0;
    for (; one; one = one->caller, other = other->caller)
        if (!is_same_function(&one->frame, &other->frame))
            depth = one->depth - 1;
    return depth;
}

/* Of the frames of another step, innermost first, marks those that this one has on another line. */
static void compare_lines(struct lua_frame *frames, uint32_t count, const struct path_step *step)
{
    uint32_t position = step->position;
    for (const struct inlined_call *call = step->call; call; call = call->caller) {
        struct lua_frame *frame = call->depth <= count ? &frames[count - call->depth] : NULL;
        if (frame && frame->prototype)
            frame->is_vague |= prototype_line(frame->prototype, position) !=
                               prototype_line(frame->prototype, frame->position);
        position = call->called_at;
    }
}

static bool is_counted(const struct matching *self, const bool *set, uint32_t step,
                       bool counts_silent)
{
    return set[step] && step != LAST_STEP && (counts_silent || !self->steps[step].is_silent);
}

/* False if the set has no step. */
static bool add_place(struct places *places, const struct matching *self, uint32_t code_offset,
                      const bool *set, bool counts_silent)
{
    const struct path_step *first = NULL;
    struct start start = {code_offset, places->frames->len, UINT32_MAX};
    unsigned deepest = 0;
    for (uint32_t i = 0; i < self->count; i++) {
        const struct path_step *step = &self->steps[i];
        if (!is_counted(self, set, i, counts_silent))
            continue;
        first = first ?: step;
        start.count = MIN(start.count, shared_depth(first->call, step->call));
        start.replaces_base |= step->call->replaces_base;
        deepest = MAX(deepest, step->call->depth);
    }
    if (!first)
        return false;
    /* Around a return to below the base, the Lua stack tells which function is there. */
    start.may_be_deeper = deepest > MAX(start.count, !start.replaces_base);
    uint32_t position = first->position;
    for (const struct inlined_call *call = first->call; call; call = call->caller) {
        struct lua_frame frame = call->frame;
        frame.position = frame.prototype ? position : 0;
        if (call->depth <= start.count)
            g_array_append_val(places->frames, frame);
        position = call->called_at;
    }
    for (uint32_t i = 0; i < self->count; i++)
        if (is_counted(self, set, i, counts_silent))
            compare_lines(&g_array_index(places->frames, struct lua_frame, start.first),
                          start.count, &self->steps[i]);
    g_array_append_val(places->starts, start);
    return true;
}

static void add_places(struct places *places, const struct matching *self)
{
    g_autofree bool *between = g_new(bool, self->count), *before = g_new(bool, self->count);
    for (uint32_t number = 0; number <= self->clue_count; number++) {
        const bool *set = row(self, number), *next = row(self, number + 1);
        const struct clue *clue = number ? &self->clues[number - 1] : &(struct clue){0};
        if (number > 0)
            add_place(places, self, clue->start, set, true);
        if (number > 0 && number < self->clue_count && clue->end == clue[1].start)
            continue;
        spread(self, &self->forwards, set, between);
        spread(self, &self->backwards, next, before);
        for (uint32_t step = 0; step < self->count; step++)
            between[step] = (between[step] || set[step]) && (before[step] || next[step]);
        if (!add_place(places, self, clue->end, between, false))
            add_place(places, self, clue->end, between, true);
    }
}

static bool place_clues(struct places *places, const struct paths *paths, const struct clue *clues,
                        uint32_t clue_count)
{
    uint32_t count = paths->steps->len;
    if ((uint64_t)clue_count * paths->edges->len > MAX_WORK)
        clue_count = 0;
    struct matching self = {(const struct path_step *)paths->steps->data,
                            count,
                            direction_of(paths, true),
                            direction_of(paths, false),
                            clues,
                            clue_count,
                            g_new0(bool, ((size_t)clue_count + 2) * count),
                            g_new(uint32_t, count)};
    bool has_matched = match(&self);
    if (has_matched)
        add_places(places, &self);
    g_free(self.forwards.first);
    g_free(self.forwards.neighbours);
    g_free(self.backwards.first);
    g_free(self.backwards.neighbours);
    g_free(self.sets);
    g_free(self.queue);
    return has_matched;
}

static bool derive(struct places *places, const struct stretch_facts *facts, const GArray *clues)
{
    struct paths paths;
    bool is_done = paths_find(&paths, facts) &&
                   place_clues(places, &paths, (const struct clue *)clues->data, clues->len);
    paths_clear(&paths);
    return is_done;
}

/* A metamethod is looked up by any instruction, and converting an unsigned number may add. */
static bool is_telling(const struct stretch_facts *facts, const struct clue *clue)
{
    if (clue->kind == CLUE_KEY) {
        g_autofree char *key = lua_string_text(facts->process, clue->key);
        return key && !g_str_has_prefix(key, "__");
    }
    if (clue->kind == CLUE_COUNT)
        return facts->part.counts_integer;
    return !facts->part.converts_unsigned || !(clue->kind & (CLUE_ADD | CLUE_DOUBLE));
}

static void sift(const struct stretch_facts *facts, GArray *clues)
{
    struct clue *all = (struct clue *)clues->data;
    unsigned calls = 0, kept = 0;
    for (guint i = 0; i < clues->len; i++)
        calls += all[i].kind == CLUE_CALL;
    for (guint i = 0; i < clues->len; i++) {
        if (all[i].kind == CLUE_CALL && calls == facts->part.plain_calls)
            all[i].kind = CLUE_PLAIN_CALL;
        if (is_telling(facts, &all[i]))
            all[kept++] = all[i];
    }
    g_array_set_size(clues, kept);
}

static bool is_in_loop(const struct lua_frame *frame)
{
    const struct prototype *prototype = frame->prototype;
    for (uint32_t at = frame->position; prototype && at < prototype->header.instruction_count; at++)
        if (prototype_jump_target(prototype, at) <= frame->position)
            return true;
    return false;
}

/* A frame that both snapshots have has stayed, if its call cannot have been made anew. */
static void add_shared(struct places *places, const struct stretch_facts *facts)
{
    const struct trace_frames *from = &facts->from, *to = &facts->to;
    struct start start = {.replaces_base = from->replaces_base || to->replaces_base,
                          .may_be_deeper = true};
    bool has_moved = false;
    while (!has_moved && !facts->part.returns && from->replaces_base == to->replaces_base &&
           start.count < MIN(from->count, to->count)) {
        const struct lua_frame *one = &from->frames[from->count - start.count - 1];
        const struct lua_frame *other = &to->frames[to->count - start.count - 1];
        if (!is_same_function(one, other))
            break;
        start.count++;
        has_moved = one->position != other->position || is_in_loop(one);
    }
    g_array_append_vals(places->frames, from->frames + from->count - start.count, start.count);
    if (has_moved)
        g_array_index(places->frames, struct lua_frame, 0).is_vague = true;
    g_array_append_val(places->starts, start);
}

struct places *places_new(const struct stretch_facts *facts, GArray *clues)
{
    struct places *self = g_new(struct places, 1);
    *self = (struct places){g_array_new(FALSE, FALSE, sizeof(struct start)),
                            g_array_sized_new(FALSE, FALSE, sizeof(struct lua_frame), 1)};
    sift(facts, clues);
    if (!derive(self, facts, clues))
        add_shared(self, facts);
    return self;
}

void places_free(struct places *self)
{
    g_array_unref(self->starts);
    g_array_unref(self->frames);
    g_free(self);
}

struct trace_frames places_at(const struct places *self, uint32_t code_offset)
{
    const struct start *start = &g_array_index(self->starts, struct start, 0);
    const struct start *last = start + self->starts->len - 1;
    while (start < last && start[1].code_offset <= code_offset)
        start++;
    return (struct trace_frames){&g_array_index(self->frames, struct lua_frame, start->first),
                                 start->count, start->replaces_base, start->may_be_deeper};
}
