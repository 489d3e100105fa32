/*
 * A call from C is marked in its frame, and enters the loop anew. The marks cut the list of frames
 * into runs, and as a rule each run belongs to one native frame of the loop, an activation.
 *
 * Counting them is not enough. A frame is linked in before its loop is called, and is unlinked
 * before its variables are freed, which may run destructors. A generator is the current frame while
 * C asks an iterator for it. So each activation is pinned to the frame that its register points to,
 * and only what lies between two such pins is matched by count.
 */
#include "runtimes/php/match.h"

#include "runtimes/php/frames.h"

enum {
    STACK_PAGE = 256 << 10 /* of the engine's own stack, which grows upwards */
};

struct match {
    const struct php_engine *engine;
    const struct walk *walk;
    const GArray *activations;
    GArray *frames;
    GArray *run_ends; /* innermost first. A run begins with the internal functions that it called */
};

/* Some activations and the runs that they may belong to, each from the inner to before the end. */
struct stretch {
    guint activation, activation_end, run, run_end;
};

static struct php_frame *frame_at(const struct match *self, guint index)
{
    return &g_array_index(self->frames, struct php_frame, index);
}

static const struct php_activation *activation_at(const struct match *self, guint index)
{
    return &g_array_index(self->activations, struct php_activation, index);
}

static guint run_start(const struct match *self, guint run)
{
    return run ? g_array_index(self->run_ends, guint, run - 1) : 0;
}

static void house(struct match *self, guint run, guint activation)
{
    for (guint i = run_start(self, run); i < run_start(self, run + 1); i++)
        if (!frame_at(self, i)->function->is_internal)
            frame_at(self, i)->home = (int)activation;
}

static void hide(struct match *self, guint start, guint end)
{
    for (guint i = start; i < end; i++)
        frame_at(self, i)->home = HOME_HIDDEN;
}

static bool is_generator(const struct match *self, guint run)
{
    return frame_at(self, run_start(self, run + 1) - 1)->is_generator;
}

static bool holds(const struct match *self, GArray *pieces, size_t index)
{
    return php_engine_holds(self->engine, pieces, self->walk->frames[index]);
}

/* Whether the innermost activation has called one of these, directly or not. */
static bool has_called(const struct match *self, GArray *pieces)
{
    for (size_t i = 0; i < activation_at(self, 0)->index; i++)
        if (holds(self, pieces, i))
            return true;
    return false;
}

/* Whether it was entered for a generator. An extension's hook may lie in between. */
static bool was_resumed(const struct match *self, guint activation)
{
    size_t end = activation + 1 < self->activations->len
                     ? activation_at(self, activation + 1)->index
                     : self->walk->depth;
    for (size_t i = activation_at(self, activation)->index + 1;
         i < end && !holds(self, self->engine->calling, i); i++)
        if (holds(self, self->engine->resuming, i))
            return true;
    return false;
}

/* Whether the list may be ahead of the innermost activation, or be another fiber's. */
static bool is_changing(const struct match *self, guint runs)
{
    const struct php_engine *engine = self->engine;
    return has_called(self, engine->switching) || has_called(self, engine->resuming) ||
           (runs > 0 && engine->loop.is_hybrid && has_called(self, engine->calling));
}

/* The first runs have no activation. The very first has not begun, or is over, or is delegating. */
static bool settle_first_runs(struct match *self, guint runs)
{
    guint end = run_start(self, 1);
    if (!is_generator(self, 0)) {
        hide(self, 0, end);
    } else if (holds(self, self->engine->resuming, 0) ||
               !has_called(self, self->engine->resuming)) {
        /* It becomes current before it is linked, so what follows may be from its last turn. */
        hide(self, 0, end);
        for (guint i = end; i < self->frames->len && frame_at(self, i)->function->is_internal; i++)
            frame_at(self, i)->home = HOME_DOUBTFUL;
        return runs == 1;
    }
    for (guint run = 1; run < runs; run++)
        if (!is_generator(self, run))
            return false;
    return true;
}

/*
 * While a returning function's variables are freed, the register still points at its frame. Its
 * callers' lie below that, and a destructor's above. Returns how far above it the list begins, or
 * 0.
 */
static int64_t height_over_dying(const struct match *self, guint runs)
{
    const struct php_engine *engine = self->engine;
    uint64_t dying = activation_at(self, 0)->frame;
    if (!dying || runs == 0 || is_generator(self, 0) || was_resumed(self, 0) ||
        has_called(self, engine->switching) || has_called(self, engine->resuming))
        return 0;
    uint64_t height = frame_at(self, 0)->address - dying;
    return height + STACK_PAGE / 2 < STACK_PAGE ? (int64_t)height : 0;
}

/* False if there is more than one way. */
static bool settle(struct match *self, struct stretch stretch)
{
    guint run = stretch.run_end, housed = 0, count = stretch.activation_end - stretch.activation;
    bool is_innermost = stretch.activation == 0, are_known = true;
    if (count == 0)
        return !is_innermost || run == 0 || settle_first_runs(self, run);
    if (is_innermost && is_changing(self, run)) {
        int64_t height = height_over_dying(self, run);
        if (height == 0 || (height > 0 && run_start(self, 1) > 1))
            return false;
        if (height > 0) /* the destructor has not begun, or is over */
            hide(self, 0, run_start(self, ++stretch.run));
    }
    for (guint i = stretch.activation_end; i-- > stretch.activation;) {
        bool is_resumed = was_resumed(self, i);
        are_known &= activation_at(self, i)->has_frame;
        while (run > stretch.run && !is_resumed && is_generator(self, run - 1))
            run--; /* it is asking an iterator */
        if (run == stretch.run)
            continue;
        if (is_resumed && !is_generator(self, run - 1))
            return false;
        house(self, --run, i);
        housed++;
    }
    return run == stretch.run && (housed == count || (housed == 0 && are_known));
}

/* Fills `run_ends`, and returns a table from the address of each user frame to its run, plus 1. */
static GHashTable *find_runs(struct match *self)
{
    GHashTable *runs = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < self->frames->len; i++) {
        const struct php_frame *frame = frame_at(self, i);
        if (frame->function->is_internal)
            continue;
        g_hash_table_insert(runs, GSIZE_TO_POINTER(frame->address),
                            GUINT_TO_POINTER(self->run_ends->len + 1));
        if (frame->is_top)
            g_array_append_val(self->run_ends, (guint){i + 1});
    }
    return runs;
}

/* A callee is linked in a few instructions before the register follows, or the other way round. */
static void hide_callees(struct match *self, guint run)
{
    bool has_callee = false;
    guint i = run_start(self, run);
    for (; frame_at(self, i)->address != activation_at(self, 0)->frame; i++)
        has_callee |= !frame_at(self, i)->function->is_internal;
    if (has_callee)
        hide(self, 0, i);
}

/*
 * On its way out, the JIT's code points the register at the frame that it will return to. That
 * would pass for a pin if no outer activation has taken it: a generator that is asking an iterator,
 * or the caller of a function whose variables are being freed.
 */
static bool is_pin(const struct match *self, guint activation, guint run, struct stretch rest)
{
    if (is_generator(self, run))
        return was_resumed(self, activation);
    if (activation + 1 == rest.activation_end || was_resumed(self, activation + 1))
        return true;
    uint64_t dying = activation_at(self, activation + 1)->frame;
    return !dying || activation_at(self, activation)->frame - dying < STACK_PAGE;
}

size_t php_match(const struct php_engine *engine, const struct walk *walk,
                 const GArray *activations, GArray *frames)
{
    g_autoptr(GArray) run_ends = g_array_new(FALSE, FALSE, sizeof(guint));
    struct match self = {engine, walk, activations, frames, run_ends};
    g_autoptr(GHashTable) runs = find_runs(&self);
    struct stretch rest = {0, activations->len, 0, run_ends->len};
    size_t depth = walk->depth, nothing = activation_at(&self, 0)->index;
    /* A walk that was cut may lack any number of outer activations. */
    bool is_open = walk->outcome != OUTCOME_OK;
    for (guint i = activations->len; i-- > 0;) {
        const struct php_activation *one = activation_at(&self, i);
        guint end = GPOINTER_TO_UINT(g_hash_table_lookup(runs, GSIZE_TO_POINTER(one->frame)));
        if (!one->has_frame || end == 0 || end > rest.run_end || !is_pin(&self, i, end - 1, rest))
            continue;
        if (is_open) {
            hide(&self, run_start(&self, end), frames->len);
            if (i + 1 < activations->len)
                depth = activation_at(&self, i + 1)->index;
        } else if (!settle(&self,
                           (struct stretch){i + 1, rest.activation_end, end, rest.run_end})) {
            return nothing;
        }
        is_open = false;
        house(&self, end - 1, i);
        if (i == 0)
            hide_callees(&self, end - 1);
        rest = (struct stretch){0, i, 0, end - 1};
    }
    return !is_open && settle(&self, rest) ? depth : nothing;
}
