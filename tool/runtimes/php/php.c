/*
 * PHP runs many calls within one call of its loop, execute_ex(), and keeps their frames in a list
 * of its own. Opcache's JIT keeps that list too, and its code runs in the loop's native frame. So
 * either is replaced by the frames that it is running. Those are read while the thread stands
 * still, or from what a recipe has copied at the sample. A copy of the stack alone is labelled,
 * which also moves its thread to pause sampling.
 */
#include "code/allocator.h"
#include "runtimes/php/frames.h"
#include "runtimes/php/match.h"
#include "runtimes/php/recipe.h"
#include "runtimes/php/weave.h"
#include "runtimes/runtime.h"

enum {
    FAILURES_BEFORE_NOTICE = 32
};

struct php {
    struct source source;
    const struct php_layout *layout;
    uint64_t current; /* the address of executor_globals.current_execute_data */
    struct php_engine engine;
    struct php_segments segments;
    bool has_worked, has_read_copy;
    unsigned failures;

    /* Of the walk under way. */
    struct sampled_memory memory;
    struct php_weaving weaving;
};

/* The JIT never frees code, and what it writes after a reset runs in the same native frame. */
static void search(struct source *source, uint64_t address)
{
    struct php *self = (struct php *)source;
    const struct range *segment = php_segment_at(&self->segments, address);
    if (!segment)
        return;
    g_autoptr(Code) code = code_new(module_ref(self->engine.jit), LIFETIME_PERMANENT);
    code_add_range(code, segment->start, segment->end);
    range_map_add(&source->map, code);
}

static bool unwind(struct source *source, struct code_site *site, const struct code_reader *reader)
{
    const struct php *self = (const struct php *)source;
    if (site->module != self->engine.jit || !self->engine.loop.is_hybrid)
        return false;
    /* The instructions go with the process, and its last samples come after that. */
    if (reader->read(reader->context, site->address, &(uint8_t){0}, 1) == 0)
        site->site.arrival = ARRIVAL_EXPECTED;
    return php_loop_jit_rule(&self->engine.loop, reader,
                             g_array_index(site->named->ranges, struct range, 0),
                             key_pc(site->site.key), &site->site.rule);
}

static bool has_entered(const struct php *self, const struct walk *walk)
{
    for (size_t i = 0; i < walk->depth; i++)
        if (((const struct code_site *)walk->frames[i].site)->module ==
            self->source.library->module)
            return true;
    return false;
}

/* A build that has been patched may have a known version and another layout. */
static bool seems_foreign(struct php *self)
{
    if (!self->has_worked && ++self->failures == FAILURES_BEFORE_NOTICE)
        source_notice(&self->source,
                      "%s is shown as native code: its frames are not laid out as PHP's are",
                      self->source.library->module->path);
    return !self->has_worked && self->failures >= FAILURES_BEFORE_NOTICE;
}

static void replace_frames(struct walk *walk, const GArray *outermost_first)
{
    if (outermost_first->len > MAX_FRAMES)
        walk->outcome = OUTCOME_TOO_DEEP;
    walk->depth = MIN(outermost_first->len, MAX_FRAMES);
    for (size_t i = 0; i < walk->depth; i++)
        walk->frames[i] =
            g_array_index(outermost_first, struct walked_frame, outermost_first->len - 1 - i);
}

static void weave(struct source *source, const struct snapshot *snapshot, struct walk *walk)
{
    struct php *self = (struct php *)source;
    GArray *activations = self->weaving.activations, *frames = self->weaving.frames;
    bool is_live = snapshot_is_live(snapshot);
    php_find_activations(&self->engine, snapshot, walk, activations);
    if (activations->len == 0) {
        /* An engine that is starting, or a worker between requests, will soon have frames. */
        walk->needs_pause |= !snapshot->heap && !self->has_read_copy &&
                             snapshot->tid == snapshot->pid && has_entered(self, walk);
        return;
    }
    self->memory = (struct sampled_memory){source, snapshot};
    if (!is_live && !sampled_has_mark(&self->memory, MARK_GLOBALS)) {
        walk->outcome = OUTCOME_FRAMES_NOT_COPIED;
        return;
    }
    walk->needs_pause |= is_live && !self->has_read_copy;
    self->segments.has_started = true;
    size_t nothing = g_array_index(activations, struct php_activation, 0).index, depth = nothing;
    if (php_read_frames(&self->memory, self->layout, self->weaving.functions, self->current,
                        frames))
        depth = php_match(&self->engine, walk, activations, frames);
    if (depth > nothing) {
        self->has_worked |= frames->len > 0;
        if (seems_foreign(self))
            return;
        self->has_read_copy |= !is_live;
        php_weave(&self->weaving, walk, depth);
        replace_frames(walk, self->weaving.woven);
    } else if (walk->outcome != OUTCOME_OK) {
        walk->depth = nothing;
    } else if (!is_live && self->memory.has_missed) {
        walk->depth = nothing;
        walk->outcome = OUTCOME_FRAMES_NOT_COPIED;
    } else if (frames->len >= MAX_FRAMES) {
        walk->depth = nothing;
        walk->outcome = OUTCOME_TOO_DEEP;
    } else if (!seems_foreign(self)) {
        walk->depth = nothing;
        walk->outcome = OUTCOME_RUNTIME_IN_FLUX;
    }
}

static void add_recipe(const struct source *source, struct recipe *recipe)
{
    const struct php *self = (const struct php *)source;
    php_recipe_add(recipe, self->layout, self->current);
}

/* Every library is asked, so this must not search for symbols. */
static bool may_be_php(const struct source *source)
{
    g_autofree char *name = g_path_get_basename(source->library->module->path);
    return strstr(name, "php");
}

static bool open_engine(struct source *source)
{
    struct php *self = (struct php *)source;
    if (!may_be_php(source) || !source_symbol(source, "execute_ex") ||
        !(self->layout = php_layout_find(source)))
        return false;
    uint64_t globals = source_symbol(source, "executor_globals");
    if (!globals) {
        source_notice(source, "a thread-safe (ZTS) build of PHP is shown as native code: unspool "
                              "reads the default builds, which are not");
        return false;
    }
    self->current = globals + self->layout->current_frame;
    self->memory.source = source;
    php_engine_init(&self->engine, source);
    php_segments_init(&self->segments, source);
    self->weaving = (struct php_weaving){
        source,
        &self->engine,
        php_functions_new(&self->memory, self->layout, &self->segments),
        g_array_new(FALSE, FALSE, sizeof(struct php_activation)),
        g_array_new(FALSE, FALSE, sizeof(struct php_frame)),
        g_array_new(FALSE, FALSE, sizeof(struct walked_frame)),
    };
    return true;
}

static void close_engine(struct source *source)
{
    struct php *self = (struct php *)source;
    php_engine_clear(&self->engine);
    php_segments_clear(&self->segments);
    php_functions_free(self->weaving.functions);
    g_array_unref(self->weaving.activations);
    g_array_unref(self->weaving.frames);
    g_array_unref(self->weaving.woven);
}

static const struct source_type php_source = {
    .size = sizeof(struct php),
    .rank = RANK_OWN_FRAMES,
    .open = open_engine,
    .search = search,
    .close = close_engine,
    .weave = weave,
    .add_recipe = add_recipe,
    .unwind = unwind,
    .allocator = &(const struct allocator){"PHP's own heap", .refusal = "unspool cannot read it"},
    .is_interpreter = true,
};

extern const struct terms php_terms;

const struct runtime php_runtime = {
    .name = "PHP",
    .program = "php",
    .version_option = "--version",
    .banner = "(?m)^PHP ",
    .counts_minor = true,
    .known = {{VERSION(8, 0), VERSION(8, 5)}},
    .refusal = "is shown as native code: unspool reads 8.0 to 8.5",
    .reach = EITHER_WAY ", unless it is a thread-safe (ZTS) build",
    .example = "conda install php=8.5",
    .run_on_arm64 = {VERSION(8, 2), VERSION(8, 4)},
    .source = &php_source,
    .terms = &php_terms,
};
