/*
 * CPython runs one or more Python calls within a call of its loop, _PyEval_EvalFrameDefault(), and
 * keeps their frames on the heap. Each native frame of the loop is therefore replaced by the Python
 * frames that it is running. Those change within microseconds, so they are read either while the
 * thread stands still, or from what a recipe has copied at the sample (recipe.c). A copy of
 * the stack alone is labelled, which also moves its thread to pause sampling.
 */
#include "base/ranges.h"
#include "code/allocator.h"
#include "elf/function_pieces.h"
#include "runtimes/cpython/asyncio.h"
#include "runtimes/cpython/frames.h"
#include "runtimes/cpython/greenlets.h"
#include "runtimes/cpython/recipe.h"
#include "runtimes/cpython/task.h"
#include "runtimes/cpython/thread_names.h"
#include "runtimes/cpython/traces.h"
#include "runtimes/runtime.h"

enum {
    FAILURES_BEFORE_NOTICE = 8,
    MAX_THREADS = 1 << 16,
};

struct cpython {
    struct source source;
    struct cpython_layout layout;
    GArray *loop;         /* its pieces, as addresses in the library */
    struct range opening; /* where it links a new frame in, by stores in any order */
    uint64_t runtime;
    struct cpython_reader *reader;
    struct cpython_codes *codes;
    GHashTable *first_frames; /* a tid to the frame that has its Thread */
    struct greenlets greenlets;
    bool has_worked, has_read_copy, has_guessed_rules;
    unsigned failures;
    enum {
        KEYS_UNTRIED,
        KEYS_SUFFICE, /* to find a thread's states, so that the recipe may be the quick one */
        KEYS_FALL_SHORT,
    } keys;

    /* Of the walk under way. */
    struct sampled_memory memory;
    struct cpython_stack stack;
    GArray *woven;
    struct task_search tasks;
};

static void find_activations(struct cpython *self, const struct walk *walk)
{
    g_array_set_size(self->stack.activations, 0);
    for (size_t i = 0; i < walk->depth; i++) {
        const struct code_site *site = (const struct code_site *)walk->frames[i].site;
        if (site->module != self->source.library->module || !ranges_find(self->loop, site->address))
            continue;
        uint64_t end = i + 1 < walk->depth ? walk->frames[i + 1].sp : UINT64_MAX;
        g_array_append_val(self->stack.activations,
                           ((struct activation){i, {walk->frames[i].sp, end}}));
    }
}

static bool has_entered(const struct cpython *self, const struct walk *walk)
{
    for (size_t i = 0; i < walk->depth; i++)
        if (((const struct code_site *)walk->frames[i].site)->module ==
            self->source.library->module)
            return true;
    return false;
}

static bool is_opening(const struct cpython *self, struct walked_frame native)
{
    uint64_t address = ((const struct code_site *)native.site)->address;
    return !key_is_return(native.site->key) && range_holds(self->opening, address);
}

static bool is_in_flux(const struct cpython *self, const struct activation *activation,
                       struct walked_frame native)
{
    if (is_opening(self, native))
        return true;
    /*
     * On its way in or out, the loop has no Python frame and calls nothing. That the thread state
     * accounts for the outer calls is what tells this from a state that was not found.
     */
    if (activation->state == ACTIVATION_UNCLAIMED)
        return activation->index > 0 || self->stack.activations->len == 1;
    return activation->state == ACTIVATION_BROKEN;
}

static void note_first_frame(struct cpython *self, uint64_t frame)
{
    if (g_hash_table_size(self->first_frames) >= MAX_THREADS)
        g_hash_table_remove_all(self->first_frames);
    g_hash_table_insert(self->first_frames, GINT_TO_POINTER(self->memory.snapshot->tid),
                        GSIZE_TO_POINTER(frame));
}

/* Appends what stands for one native frame of the loop. False if that is not known. */
static bool weave_activation(struct cpython *self, const struct activation *activation,
                             struct walked_frame native)
{
    if (is_in_flux(self, activation, native))
        return false;
    guint before = self->woven->len;
    for (guint i = activation->first; i < activation->first + activation->count; i++) {
        const struct cpython_frame *frame =
            &g_array_index(self->stack.frames, struct cpython_frame, i);
        struct cpython_place place;
        if (!cpython_codes_locate(self->codes, frame, &place))
            return false;
        task_search_add(&self->tasks, frame, &place);
        if (place.starts_thread)
            note_first_frame(self, frame->address);
        if (place.function)
            g_array_append_val(
                self->woven,
                ((struct walked_frame){source_frame(&self->source, place.function, place.line),
                                       native.sp}));
    }
    self->has_worked |= self->woven->len > before;
    if (self->woven->len == before)
        g_array_append_val(self->woven, native);
    return true;
}

/* Fills `woven` as far as it can, and returns whether that was to the end. */
static bool weave_all(struct cpython *self, const struct walk *walk)
{
    size_t next = 0;
    g_array_set_size(self->woven, 0);
    self->tasks = (struct task_search){0};
    for (guint i = 0; i < self->stack.activations->len; i++) {
        const struct activation *activation =
            &g_array_index(self->stack.activations, struct activation, i);
        bool may_run_trace = cpython_may_have_jit(&self->layout) && activation->count > 0;
        size_t end = may_run_trace ? traces_begin(walk, activation->index) : activation->index;
        g_array_append_vals(self->woven, &walk->frames[next], end - next);
        if (!weave_activation(self, activation, walk->frames[activation->index]))
            return false;
        next = activation->index + 1;
    }
    g_array_append_vals(self->woven, &walk->frames[next], walk->depth - next);
    return true;
}

/* A build that has been patched may have a known version and another layout. */
static bool seems_foreign(struct cpython *self, const struct snapshot *snapshot)
{
    bool had_fair_chance =
        snapshot_is_live(snapshot) || sampled_has_mark(&self->memory, MARK_FULL_RECIPE);
    if (!self->has_worked && had_fair_chance && ++self->failures == FAILURES_BEFORE_NOTICE)
        source_notice(&self->source,
                      "%s is shown as native code: its frames are not laid out as CPython's are",
                      self->source.library->module->path);
    return !self->has_worked && self->failures >= FAILURES_BEFORE_NOTICE;
}

/* Whether a call of the loop that must have frames belongs to no thread state that was read. */
static bool lacks_state(const struct cpython *self)
{
    for (guint i = 0; i < self->stack.activations->len; i++) {
        const struct activation *one =
            &g_array_index(self->stack.activations, struct activation, i);
        if (one->state == ACTIVATION_BROKEN ||
            (one->state == ACTIVATION_UNCLAIMED && one->index > 0))
            return one->state == ACTIVATION_UNCLAIMED;
    }
    return false;
}

/* Of a copy that could not be woven: whether a thread that stood still might have been. */
static bool fell_short(const struct cpython *self, const struct walk *walk)
{
    size_t innermost = g_array_index(self->stack.activations, struct activation, 0).index;
    if (is_opening(self, walk->frames[innermost]))
        return false;
    return self->memory.has_missed ||
           (!sampled_has_mark(&self->memory, MARK_FULL_RECIPE) &&
            (lacks_state(self) || !sampled_has_mark(&self->memory, MARK_KEYED_STATE)));
}

/* Searching the lists costs a process with many threads dearly, so it stops if it adds nothing. */
static void judge_keys(struct cpython *self, bool is_whole)
{
    if (self->keys == KEYS_UNTRIED && is_whole && sampled_has_mark(&self->memory, MARK_KEYED_STATE))
        self->keys = KEYS_SUFFICE;
    else if (self->keys == KEYS_SUFFICE && !is_whole &&
             sampled_has_mark(&self->memory, MARK_QUICK_RECIPE) && !self->memory.has_missed &&
             lacks_state(self))
        self->keys = KEYS_FALL_SHORT;
    else
        return;
    self->source.has_new_recipe = true;
}

static bool has_first_frame(const struct cpython *self)
{
    const GArray *activations = self->stack.activations;
    return g_array_index(activations, struct activation, activations->len - 1).is_outermost;
}

static void weave(struct source *source, const struct snapshot *snapshot, struct walk *walk)
{
    struct cpython *self = (struct cpython *)source;
    bool is_live = snapshot_is_live(snapshot);
    if (self->has_guessed_rules) {
        find_activations(self, walk);
        traces_confirm(walk, self->stack.activations);
    }
    enum greenlet_cut cut = greenlets_cut(&self->greenlets, walk);
    self->stack.is_cut = walk->outcome != OUTCOME_OK && cut == GREENLET_NO_CUT;
    find_activations(self, walk);
    if (self->stack.activations->len == 0) {
        /* An interpreter that is starting will have frames by the next sample. */
        walk->needs_pause |= !snapshot->heap && !self->has_worked &&
                             snapshot->tid == snapshot->pid && has_entered(self, walk);
        return;
    }
    if (!is_live && !snapshot->heap) {
        walk->outcome = OUTCOME_FRAMES_NOT_COPIED;
        return;
    }
    walk->needs_pause |= is_live && !self->has_read_copy;
    self->memory = (struct sampled_memory){source, snapshot};
    cpython_read_stack(self->reader, &self->stack);
    cpython_codes_begin(self->codes, self->stack.frames);
    bool is_whole = weave_all(self, walk);
    self->has_read_copy |= !is_live && is_whole;
    judge_keys(self, is_whole);
    if (seems_foreign(self, snapshot))
        return;
    if (!is_live && !is_whole && self->stack.frames->len < MAX_FRAMES && fell_short(self, walk)) {
        walk->outcome = OUTCOME_FRAMES_NOT_COPIED;
        return;
    }
    /* Frame objects are placed by their callers, so the reason that those are missing stands. */
    bool is_cut_anyway = self->stack.is_cut && cpython_has_frame_objects(&self->layout);
    if (self->woven->len > MAX_FRAMES || self->stack.frames->len >= MAX_FRAMES)
        walk->outcome = OUTCOME_TOO_DEEP;
    else if (!is_whole && !is_cut_anyway)
        walk->outcome = OUTCOME_RUNTIME_IN_FLUX;
    else if (cut == GREENLET_IN_DOUBT && has_first_frame(self))
        walk->outcome = OUTCOME_OK;
    if (self->tasks.task)
        walk->task = self->tasks.task;
    walk->depth = MIN(self->woven->len, MAX_FRAMES);
    if (walk->depth > 0)
        memcpy(walk->frames, self->woven->data, walk->depth * sizeof *walk->frames);
}

static bool unwind(struct source *source, struct code_site *site, const struct code_reader *reader)
{
    struct cpython *self = (struct cpython *)source;
    bool has_guessed = cpython_may_have_jit(&self->layout) && traces_guess_rule(site, reader);
    self->has_guessed_rules |= has_guessed;
    return has_guessed;
}

/* A name that the program has given the kernel may be a better one than "Thread-1". */
static char *name_thread(struct source *source, const struct thread_clues *clues)
{
    const struct cpython *self = (const struct cpython *)source;
    void *frame = g_hash_table_lookup(self->first_frames, GINT_TO_POINTER(clues->thread.tid));
    g_autofree char *name =
        frame ? cpython_thread_name(&self->layout, clues->thread, GPOINTER_TO_SIZE(frame)) : NULL;
    bool says_more =
        name && (clues->has_process_name || g_str_has_prefix(name, clues->kernel_name));
    return says_more ? g_steal_pointer(&name) : NULL;
}

static void list_tasks(struct source *source, struct task_list *list)
{
    const struct cpython *self = (const struct cpython *)source;
    cpython_list_tasks(source, &self->layout, list);
}

static void add_recipe(const struct source *source, struct recipe *recipe)
{
    const struct cpython *self = (const struct cpython *)source;
    cpython_recipe_add(recipe, &self->layout, self->runtime, self->keys == KEYS_SUFFICE);
}

/* Every library is asked, so this must not search for symbols. The section came with 3.10. */
static bool may_be_python(const struct source *source)
{
    g_autofree char *name = g_path_get_basename(source->library->module->path);
    return source_section(source, ".PyRuntime").start || g_str_has_prefix(name, "python") ||
           g_str_has_prefix(name, "libpython");
}

static bool open_interpreter(struct source *source)
{
    struct cpython *self = (struct cpython *)source;
    if (!may_be_python(source) || !source_symbol(source, "Py_GetVersion") ||
        !cpython_layout_find(source, &self->layout))
        return false;
    uint64_t loop = source_symbol(source, "_PyEval_EvalFrameDefault") - source->library->bias;
    self->loop = function_pieces(source->library->module, loop);
    if (!cpython_has_frame_objects(&self->layout))
        self->opening = function_opening(source->library->module, loop, self->loop,
                                         self->layout.thread_current);
    self->runtime = source_symbol(source, "_PyRuntime");
    self->memory.source = source;
    self->reader = cpython_reader_new(&self->memory, &self->layout, self->runtime);
    self->codes = cpython_codes_new(&self->memory, &self->layout);
    self->stack = (struct cpython_stack){g_array_new(FALSE, FALSE, sizeof(struct activation)),
                                         g_array_new(FALSE, FALSE, sizeof(struct cpython_frame))};
    self->first_frames = g_hash_table_new(NULL, NULL);
    self->woven = g_array_new(FALSE, FALSE, sizeof(struct walked_frame));
    return true;
}

static void close_interpreter(struct source *source)
{
    struct cpython *self = (struct cpython *)source;
    g_array_unref(self->loop);
    greenlets_clear(&self->greenlets);
    cpython_reader_free(self->reader);
    cpython_codes_free(self->codes);
    g_array_unref(self->stack.activations);
    g_array_unref(self->stack.frames);
    g_hash_table_unref(self->first_frames);
    g_array_unref(self->woven);
}

static const char *refuse_launched(const struct source *source)
{
    return cpython_extra_header(&((const struct cpython *)source)->layout)
               ? "a free-threaded build keeps its objects in a heap of its own"
               : NULL;
}

static const struct allocator allocator = {
    "Python's objects and arrays",
    .launch_refusal = refuse_launched,
    .refusal = "those are seen only in a command that unspool launches",
    .is_for_attaching = true,
};

static const struct source_type cpython_source = {
    .size = sizeof(struct cpython),
    .rank = RANK_OWN_FRAMES,
    .open = open_interpreter,
    .close = close_interpreter,
    .weave = weave,
    .unwind = unwind,
    .name_thread = name_thread,
    .list_tasks = list_tasks,
    .add_recipe = add_recipe,
    .guess_recipe = cpython_recipe_guess,
    .allocator = &allocator,
    .is_interpreter = true,
};

extern const struct terms cpython_terms;

const struct runtime cpython_runtime = {
    .name = "CPython",
    .program = "python3",
    .version_option = "--version",
    .banner = "(?s)\\APython (?!.*PyPy)",
    .counts_minor = true,
    .known = {{VERSION(3, 9), VERSION(3, 15)}},
    .refusal = "is shown as native code: unspool reads 3.9 to 3.15",
    .reach = EITHER_WAY,
    .example = "conda install python=3.14",
    .source = &cpython_source,
    .terms = &cpython_terms,
};
