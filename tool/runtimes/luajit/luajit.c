/*
 * Each call from C into Lua makes one C frame, on which the interpreter and the traces both run.
 * A walk crosses those by what vm.h knows of them, and notes what their registers hold. Each is
 * then replaced by its Lua frames, which are on a stack of their own. They are read while the
 * thread stands still, or from what a recipe has copied at the sample.
 */
#include "code/allocator.h"
#include "code/script_functions.h"
#include "elf/elf_module.h"
#include "runtimes/luajit/names.h"
#include "runtimes/luajit/recipe.h"
#include "runtimes/luajit/stack.h"
#include "runtimes/luajit/terms.h"
#include "runtimes/runtime.h"

enum {
    MAX_FUNCTIONS = 1 << 16,
    MAX_BANNER = 32,
    MAX_MAIN_THREAD = 256, /* its size; the global state follows it */
};

struct crossed {
    size_t index;
    struct site *site;
    struct activation activation;
    guint woven_before;
};

struct luajit {
    struct source source;
    struct crossing crossing;
    struct luajit_vm vm;
    uint64_t globals[MAX_GLOBAL_STATES];
    size_t global_count;
    struct prototypes prototypes;
    struct traces traces;
    struct lua_names names;
    GHashTable *functions;
    bool is_stripped, has_read_copy;

    /* Of the walk under way. */
    struct sampled_memory memory;
    struct lua_stack stack;
    GArray *crossed, *woven;
};

extern const struct runtime luajit_runtime;

static bool is_global_state(const struct luajit *self, uint64_t global)
{
    const struct process *process = source_process(&self->source);
    uint64_t main;
    struct lua_thread thread;
    return PROCESS_READ(process, global + GLOBAL_MAIN_THREAD, &main) &&
           global - main <= MAX_MAIN_THREAD && PROCESS_READ(process, main, &thread) &&
           thread.global == global;
}

/* Threads whose states find no room are paused instead. */
static void note_global_state(struct luajit *self, uint64_t global)
{
    for (size_t i = 0; i < self->global_count; i++)
        if (self->globals[i] == global)
            return;
    if (!global || !is_global_state(self, global))
        return;
    size_t place = 0;
    while (place < self->global_count && is_global_state(self, self->globals[place]))
        place++;
    if (place == MAX_GLOBAL_STATES)
        return;
    self->globals[place] = global;
    self->global_count = MAX(self->global_count, place + 1);
    self->source.has_new_recipe = true;
}

static bool can_read(const struct snapshot *snapshot)
{
    return snapshot_is_live(snapshot) || snapshot->heap;
}

static enum outcome find_c_frame(struct luajit *self, const struct snapshot *snapshot,
                                 const struct frame_state *frame, struct activation *activation)
{
    if (!can_read(snapshot))
        return OUTCOME_FRAMES_NOT_COPIED;
    self->memory = (struct sampled_memory){&self->source, snapshot};
    activation->c_frame =
        lua_stack_find_c_frame(&self->stack, activation, frame->registers.value[REGISTER_SP]);
    return activation->c_frame       ? OUTCOME_OK
           : self->memory.has_missed ? OUTCOME_FRAMES_NOT_COPIED
                                     : OUTCOME_RUNTIME_IN_FLUX;
}

/* A snapshot may be walked more than once before it is woven. */
static void forget_from(struct luajit *self, size_t index)
{
    guint count = self->crossed->len;
    while (count > 0 && g_array_index(self->crossed, struct crossed, count - 1).index >= index)
        count--;
    g_array_set_size(self->crossed, count);
}

static enum outcome cross(struct crossing *crossing, const struct snapshot *snapshot, site_key key,
                          struct frame_state *frame, struct walk *walk)
{
    struct luajit *self = (void *)((char *)crossing - offsetof(struct luajit, crossing));
    struct crossed next = {walk->depth, walk->frames[walk->depth].site};
    forget_from(self, walk->depth);
    enum outcome outcome = luajit_vm_describe(&self->vm, key, frame, &next.activation);
    if (outcome != OUTCOME_OK)
        return outcome;
    note_global_state(self, next.activation.global);
    if (next.activation.is_in_trace &&
        (outcome = find_c_frame(self, snapshot, frame, &next.activation)) != OUTCOME_OK)
        return outcome;
    g_array_append_val(self->crossed, next);
    walk->depth++;
    return luajit_vm_leave(&next.activation, frame);
}

static bool unwind(struct source *source, struct code_site *site, const struct code_reader *reader)
{
    struct luajit *self = (struct luajit *)source;
    struct rule rule = {RULE_CROSSING, .crossing = &self->crossing};
    if (!luajit_vm_routine(&self->vm, reader, site->site.key, &rule) &&
        !range_holds(self->vm.code, key_address(site->site.key)) &&
        code_source(site->named) != source)
        return false;
    rule_clear(&site->site.rule);
    site->site.rule = rule;
    return true;
}

/* Whether a trace is still the one that was sampled is judged when it is looked up. */
static void claim_area(struct source *source, uint64_t address)
{
    struct range area = luajit_code_area(source, address);
    if (!area.end)
        return;
    g_autoptr(Code) code = code_new(module_new_bare(FRAME_JIT, JIT_PATH), LIFETIME_PERMANENT);
    code_add_range(code, area.start, area.end);
    range_map_add(&source->map, code);
}

/* It is in its caller's file, or else that would be given its time, as if it were the runtime's. */
static void weave_doubt(struct luajit *self, uint64_t sp)
{
    const char *file = NATIVE_FILE;
    for (guint i = self->stack.frames->len; i-- > 0;) {
        const struct lua_frame *frame = &g_array_index(self->stack.frames, struct lua_frame, i);
        file = frame->prototype ? frame->prototype->file : file;
    }
    struct module *doubt = script_function(self->functions, FRAME_JIT, "[inlined calls]", file);
    g_array_append_val(self->woven,
                       ((struct walked_frame){source_frame(&self->source, doubt, 0), sp}));
}

static void weave_frames(struct luajit *self, uint64_t sp)
{
    const GArray *frames = self->stack.frames;
    if (self->stack.may_be_deeper)
        weave_doubt(self, sp);
    for (guint i = 0; i < frames->len; i++) {
        const struct lua_frame *frame = &g_array_index(frames, struct lua_frame, i);
        const struct prototype *prototype = frame->prototype;
        const char *name = lua_name(&self->names, frame, frames->len - i);
        if (!name)
            continue;
        bool is_compiled = prototype && frame->is_compiled;
        struct module *function =
            script_function(self->functions, is_compiled ? FRAME_JIT : FRAME_INTERPRETED, name,
                            prototype ? prototype->file : NATIVE_FILE);
        if (prototype && function->tier == TIER_UNKNOWN)
            function->tier = is_compiled ? TIER_OPTIMIZED : TIER_INTERPRETED;
        uint32_t line =
            prototype && !frame->is_vague ? prototype_line(prototype, frame->position) : 0;
        g_array_append_val(
            self->woven, ((struct walked_frame){source_frame(&self->source, function, line), sp}));
    }
}

/* Nothing says at which of the native frames that work began, so this goes above them all. */
static void weave_activity(struct luajit *self, uint64_t global)
{
    uint32_t activity = 0;
    sampled_read(&self->memory, global + GLOBAL_ACTIVITY, &activity, sizeof activity);
    activity = ~activity;
    const char *name = activity == LUA_COLLECTS                               ? GC_LANDMARK
                       : activity >= LUA_RECORDS && activity <= LUA_ASSEMBLES ? COMPILER_FRAME
                                                                              : NULL;
    if (!name || self->woven->len == 0)
        return;
    struct module *work = script_function(self->functions, FRAME_NATIVE, name, ACTIVITY_MODULE);
    struct walked_frame frame = {source_frame(&self->source, work, 0),
                                 g_array_index(self->woven, struct walked_frame, 0).sp};
    g_array_prepend_val(self->woven, frame);
}

/* Fills `woven`, as far as there is no doubt. */
static enum outcome weave_all(struct luajit *self, const struct walk *walk)
{
    struct crossed *all = (struct crossed *)self->crossed->data;
    size_t next = 0;
    for (size_t i = 0; i < self->crossed->len; i++) {
        struct walked_frame native = walk->frames[all[i].index];
        if (native.site != all[i].site)
            continue;
        g_array_append_vals(self->woven, &walk->frames[next], all[i].index - next);
        next = all[i].index + 1;
        all[i].woven_before = self->woven->len;
        size_t in_doubt = i;
        enum outcome outcome =
            lua_stack_read(&self->stack, &all[i].activation, native.site->key, &in_doubt);
        g_array_set_size(self->woven, all[in_doubt].woven_before);
        if (self->stack.frames->len > 0 || self->stack.may_be_deeper) {
            uint64_t global = self->stack.thread->header.global;
            self->names.index_name = global + self->vm.running_thread + RUNNING_INDEX_NAME;
            weave_frames(self, native.sp);
        }
        if (outcome != OUTCOME_OK || self->woven->len > MAX_FRAMES)
            return outcome;
        /* One that only protects a call into C stays. At the top, it is part of the call. */
        if (self->stack.frames->len == 0 && all[i].index > 0)
            g_array_append_val(self->woven, native);
    }
    g_array_append_vals(self->woven, &walk->frames[next], walk->depth - next);
    return OUTCOME_OK;
}

static void weave_walk(struct luajit *self, const struct snapshot *snapshot, struct walk *walk)
{
    bool is_live = snapshot_is_live(snapshot);
    if (g_hash_table_size(self->functions) > MAX_FUNCTIONS)
        g_hash_table_remove_all(self->functions);
    self->memory = (struct sampled_memory){&self->source, snapshot};
    prototypes_begin(&self->prototypes);
    lua_stack_begin(&self->stack);
    g_array_set_size(self->woven, 0);
    enum outcome outcome = weave_all(self, walk);
    const struct crossed *innermost = &g_array_index(self->crossed, struct crossed, 0);
    if (outcome == OUTCOME_OK && self->is_stripped && self->stack.thread_count > 0 &&
        key_is_return(innermost->site->key))
        weave_activity(self, self->stack.threads[0].header.global);
    self->has_read_copy |= !is_live && outcome == OUTCOME_OK && self->stack.thread_count > 0;
    walk->needs_pause |= is_live && !self->has_read_copy;
    if (self->woven->len > MAX_FRAMES)
        walk->outcome = OUTCOME_TOO_DEEP;
    else if (outcome != OUTCOME_OK)
        walk->outcome = self->memory.has_missed ? OUTCOME_FRAMES_NOT_COPIED : outcome;
    walk->depth = MIN(self->woven->len, MAX_FRAMES);
    if (walk->depth > 0)
        memcpy(walk->frames, self->woven->data, walk->depth * sizeof *walk->frames);
}

static void weave(struct source *source, const struct snapshot *snapshot, struct walk *walk)
{
    struct luajit *self = (struct luajit *)source;
    forget_from(self, walk->depth);
    if (self->crossed->len == 0)
        return;
    if (can_read(snapshot)) {
        weave_walk(self, snapshot, walk);
    } else {
        walk->depth = g_array_index(self->crossed, struct crossed, 0).index;
        walk->outcome = OUTCOME_FRAMES_NOT_COPIED;
    }
    forget_from(self, 0);
}

static void add_recipe(const struct source *source, struct recipe *recipe)
{
    const struct luajit *self = (const struct luajit *)source;
    luajit_recipe_add(recipe, &self->vm, self->globals, self->global_count);
}

/* A program that has it linked in is looked at once it has generated code. */
static bool is_named_luajit(struct module *library)
{
    const char *name = strrchr(library->path, '/');
    return name && strstr(name, "luajit");
}

static struct cursor constants_of(const struct source *source)
{
    struct range range = source_section(source, ".rodata");
    return elf_loaded_bytes(elf_module_handle(source->library->module),
                            range.start - source->library->bias, range.end - range.start, PF_R);
}

static int find_version(struct cursor data)
{
    static const char start[] = "\0LuaJIT ";
    int version = NO_VERSION;
    for (const uint8_t *found; version == NO_VERSION && data.left &&
                               (found = memmem(data.at, data.left, start, sizeof start - 1));) {
        data = cursor_after(data, found + 1 - data.at);
        g_autofree char *banner = g_strndup((const char *)data.at, MIN(data.left, MAX_BANNER));
        version = version_after(luajit_runtime.banner, banner);
    }
    return version;
}

static bool open_runtime(struct source *source)
{
    struct luajit *self = (struct luajit *)source;
    if (!source_symbol(source, "luaJIT_setmode") ||
        !runtime_admits(&luajit_runtime, find_version(constants_of(source)), source))
        return false;
    if (!luajit_marks_code_areas(source, constants_of(source)) ||
        !luajit_vm_read(&self->vm, source)) {
        source_notice(source,
                      "%s is shown as native code: unspool reads LuaJIT 2.1 from March 2021 on, "
                      "built with its compiler, GC64 and unwind tables, as is the default",
                      source->library->module->path);
        return false;
    }
    self->is_stripped = !source_symbol(source, "lj_gc_step");
    self->crossing.cross = cross;
    self->memory.source = source;
    prototypes_init(&self->prototypes, &self->memory);
    traces_init(&self->traces, &self->vm, &self->prototypes);
    lua_names_init(&self->names, &self->prototypes);
    self->stack = (struct lua_stack){&self->memory, &self->vm, &self->prototypes, &self->traces,
                                     g_array_new(FALSE, FALSE, sizeof(struct lua_frame))};
    self->functions = script_functions_new();
    self->crossed = g_array_new(FALSE, FALSE, sizeof(struct crossed));
    self->woven = g_array_new(FALSE, FALSE, sizeof(struct walked_frame));
    sites_forget(source->map.context->sites, self->vm.code.start, self->vm.code.end);
    return true;
}

static void close_runtime(struct source *source)
{
    struct luajit *self = (struct luajit *)source;
    sites_forget(source->map.context->sites, self->vm.code.start, self->vm.code.end);
    range_map_empty(&source->map);
    luajit_vm_clear(&self->vm);
    traces_clear(&self->traces);
    prototypes_clear(&self->prototypes);
    lua_names_clear(&self->names);
    g_array_unref(self->stack.frames);
    g_hash_table_unref(self->functions);
    g_array_unref(self->crossed);
    g_array_unref(self->woven);
}

static const struct source_type luajit_source = {
    .size = sizeof(struct luajit),
    .rank = RANK_OWN_FRAMES,
    .open = open_runtime,
    .embeds_code = is_named_luajit,
    .search = claim_area,
    .close = close_runtime,
    .weave = weave,
    .add_recipe = add_recipe,
    .unwind = unwind,
    .allocator = &(const struct allocator){"Lua's heap", .refusal = "unspool cannot read it"},
    .doubts_tables = true,
};

const struct runtime luajit_runtime = {
    .name = "LuaJIT",
    .program = "luajit",
    .version_option = "-v",
    .banner = "\\ALuaJIT ",
    .counts_minor = true,
    .known = {{VERSION(2, 1), VERSION(2, 1)}},
    .refusal = "is shown as native code: unspool reads 2.1",
    .reach = EITHER_WAY,
    .example = "conda install luajit",
    .source = &luajit_source,
    .terms = &luajit_terms,
};
