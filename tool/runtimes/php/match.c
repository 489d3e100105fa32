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

static bool is_below_loop(const struct match *self, GArray *pieces)
{
    for (size_t i = 0; i < activation_at(self, 0)->index; i++)
        if (php_engine_holds(self->engine, pieces, self->walk->frames[i]))
            return true;
    return false;
}

/* Whether the list may be ahead of the innermost activation, or be another fiber's. */
static bool is_changing(const struct match *self, guint runs)
{
    const struct php_engine *engine = self->engine;
    return is_below_loop(self, engine->switching) || is_below_loop(self, engine->resuming) ||
           (runs > 0 && engine->loop.is_hybrid && is_below_loop(self, engine->calling));
}

/*
 * The innermost call has not begun, or is over. A generator becomes the current frame before it is
 * linked to its caller, so the internal functions that follow may be those of its last turn.
 */
static void hide_first_run(struct match *self)
{
    guint end = run_start(self, 1);
    hide(self, 0, end);
    if (frame_at(self, end - 1)->is_generator)
        for (guint i = end; i < self->frames->len && frame_at(self, i)->function->is_internal; i++)
            frame_at(self, i)->home = HOME_DOUBTFUL;
}

/* False if there is more than one way. */
static bool settle(struct match *self, struct stretch stretch)
{
    guint activations = stretch.activation_end - stretch.activation;
    guint runs = stretch.run_end - stretch.run;
    bool is_innermost = stretch.activation == 0;
    if (activations == 0) {
        if (is_innermost && runs == 1)
            hide_first_run(self);
        return !is_innermost || runs <= 1;
    }
    if (is_innermost && is_changing(self, runs))
        return false;
    for (guint i = 0; i < activations; i++) {
        if (runs == activations)
            house(self, stretch.run + i, stretch.activation + i);
        else if (runs > 0 || !activation_at(self, stretch.activation + i)->has_frame)
            return false;
    }
    return true;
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
        if (!one->has_frame || end == 0 || end > rest.run_end)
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
