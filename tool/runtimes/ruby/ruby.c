/*
 * Ruby keeps its frames on a stack of its own, which changes within microseconds. They are read
 * either while the thread stands still, or from what a recipe has copied at the sample. A copy of
 * the native stack alone is labelled, which also moves its thread to pause sampling.
 */
#include "code/allocator.h"
#include "elf/elf_module.h"
#include "runtimes/ruby/recipe.h"
#include "runtimes/ruby/weave.h"
#include "runtimes/runtime.h"

enum {
    FAILURES_BEFORE_NOTICE = 16,
    LONGEST_VERSION = 16,
    MAX_VARIABLE_SEARCHES = 1024,
};

extern const struct runtime ruby_runtime;

struct ruby {
    struct source source;
    const struct ruby_layout *layout;
    struct ruby_loop loop;
    struct ruby_weaver weaver;
    struct ruby_thread_variable context;
    bool knows_context, has_worked, has_read_copy;
    unsigned variable_searches, failures;
};

static size_t first_of(const struct ruby *self, const struct walk *walk, enum loop_part least)
{
    size_t index = 0;
    while (index < walk->depth && ruby_loop_part(&self->loop, walk->frames[index].site) < least)
        index++;
    return index;
}

static bool has_exec(const struct ruby *self, const struct walk *walk)
{
    for (size_t i = 0; i < walk->depth; i++)
        if (ruby_loop_part(&self->loop, walk->frames[i].site) == PART_EXEC)
            return true;
    return false;
}

static void tell_of_foreign_build(struct source *source)
{
    source_notice(source, "%s is shown as native code: its frames are not laid out as Ruby's are",
                  source->library->module->path);
}

/* A build that has been patched may have a known version and another layout. */
static bool seems_foreign(struct ruby *self)
{
    if (!self->has_worked && ++self->failures == FAILURES_BEFORE_NOTICE)
        tell_of_foreign_build(&self->source);
    return !self->has_worked && self->failures >= FAILURES_BEFORE_NOTICE;
}

static void take_frames(struct walk *walk, const GArray *woven)
{
    walk->depth = MIN(woven->len, MAX_FRAMES);
    for (size_t i = 0; i < walk->depth; i++)
        walk->frames[i] = g_array_index(woven, struct walked_frame, woven->len - 1 - i);
}

static void weave(struct source *source, const struct snapshot *snapshot, struct walk *walk)
{
    struct ruby *self = (struct ruby *)source;
    bool is_live = snapshot_is_live(snapshot);
    if (!has_exec(self, walk)) {
        /* An interpreter that is starting will have frames by the next sample. */
        walk->needs_pause |= !snapshot->heap && !self->has_worked &&
                             snapshot->tid == snapshot->pid &&
                             first_of(self, walk, PART_LIBRARY) < walk->depth;
        return;
    }
    if (!is_live &&
        !sampled_has_mark(&(struct sampled_memory){source, snapshot}, MARK_OWN_RECIPE)) {
        walk->outcome = OUTCOME_FRAMES_NOT_COPIED;
        return;
    }
    walk->needs_pause |= is_live && !self->has_read_copy;
    if (walk->outcome != OUTCOME_OK) { /* frames are paired off from the root */
        walk->depth = first_of(self, walk, PART_EXEC);
        return;
    }
    enum outcome outcome = ruby_weave(&self->weaver, snapshot, walk);
    self->has_worked |= outcome != OUTCOME_RUNTIME_IN_FLUX;
    self->has_read_copy |= !is_live && outcome == OUTCOME_OK;
    if (is_live && seems_foreign(self))
        return;
    bool fell_short = !is_live && (self->weaver.memory.has_missed || !self->has_read_copy);
    walk->outcome = outcome != OUTCOME_OK && fell_short ? OUTCOME_FRAMES_NOT_COPIED : outcome;
    take_frames(walk, self->weaver.woven);
}

static void poll_context(struct source *source)
{
    struct ruby *self = (struct ruby *)source;
    if (self->knows_context || self->variable_searches >= MAX_VARIABLE_SEARCHES)
        return;
    self->variable_searches++;
    self->knows_context = ruby_find_thread_variable(source, &self->context);
    source->has_new_recipe |= self->knows_context;
}

static void add_recipe(const struct source *source, struct recipe *recipe)
{
    const struct ruby *self = (const struct ruby *)source;
    if (self->knows_context)
        ruby_recipe_add(recipe, self->layout, &self->context);
}

static void search(struct source *source, uint64_t address)
{
    ruby_loop_search(&((struct ruby *)source)->loop, address);
}

static int read_version(const struct source *source)
{
    uint64_t address = source_symbol(source, "ruby_version") - source->library->bias;
    struct cursor bytes =
        elf_loaded_bytes(elf_module_handle(source->library->module), address, LONGEST_VERSION, 0);
    return version_after("\\A", cursor_string(&bytes) ?: "");
}

/* Every library is asked, so this must not search for symbols. */
static bool may_be_ruby(const struct source *source)
{
    g_autofree char *name = g_path_get_basename(source->library->module->path);
    return g_str_has_prefix(name, "ruby") || g_str_has_prefix(name, "libruby");
}

static bool open_interpreter(struct source *source)
{
    struct ruby *self = (struct ruby *)source;
    if (!may_be_ruby(source) || !source_symbol(source, "rb_errinfo"))
        return false;
    int version = read_version(source);
    self->layout = ruby_layout_of(version);
    if (!runtime_admits(&ruby_runtime, version, source) || !self->layout)
        return false;
    if (!ruby_loop_find(&self->loop, source)) {
        tell_of_foreign_build(source);
        return false;
    }
    ruby_weaver_init(&self->weaver, &self->loop, self->layout);
    return true;
}

static void close_interpreter(struct source *source)
{
    struct ruby *self = (struct ruby *)source;
    ruby_weaver_clear(&self->weaver);
    ruby_loop_clear(&self->loop);
}

static const struct source_type ruby_source = {
    .size = sizeof(struct ruby),
    .rank = RANK_OWN_FRAMES,
    .open = open_interpreter,
    .poll = poll_context,
    .search = search,
    .close = close_interpreter,
    .weave = weave,
    .add_recipe = add_recipe,
    .allocator =
        &(const struct allocator){"Ruby's objects", .refusal = "unspool cannot read its heap"},
    .is_interpreter = true,
};

extern const struct terms ruby_terms;

const struct runtime ruby_runtime = {
    .name = "Ruby",
    .program = "ruby",
    .version_option = "--version",
    .banner = "\\Aruby ",
    .counts_minor = true,
    .known = {{VERSION(3, 1), VERSION(3, 4)}, {VERSION(4, 0), VERSION(4, 0)}},
    .refusal = "is shown as native code: unspool reads 3.1 to 4.0",
    .reach = EITHER_WAY,
    .example = "conda install ruby=3.4",
    .run_on_arm64 = {VERSION(3, 1), VERSION(3, 3)},
    .source = &ruby_source,
    .terms = &ruby_terms,
};
