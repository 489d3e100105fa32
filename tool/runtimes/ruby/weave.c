/*
 * Whoever calls vm_exec() has just pushed a control frame and flagged it as the one to finish at.
 * So the calls and those frames pair off from the outermost on, and only the innermost of either
 * may lack its partner. The frames of Ruby code take the place of vm_exec(), of its loop and of any
 * generated code that those have entered. That of a method in C goes before its native function.
 */
#include "runtimes/ruby/weave.h"

#include "base/ranges.h"
#include "code/script_functions.h"
#include "runtimes/ruby/iseqs.h"
#include "runtimes/ruby/machine.h"
#include "runtimes/ruby/methods.h"
#include "runtimes/ruby/positions.h"

enum {
    MAX_FUNCTIONS = 1 << 16
};

void ruby_weaver_init(struct ruby_weaver *self, struct ruby_loop *loop,
                      const struct ruby_layout *layout)
{
    *self = (struct ruby_weaver){loop,
                                 {loop->source},
                                 {layout, source_process(loop->source), &self->memory},
                                 .functions = script_functions_new(),
                                 .positions = ruby_positions_new(),
                                 .woven = g_array_new(FALSE, FALSE, sizeof(struct walked_frame))};
    ruby_frames_init(&self->frames, &self->heap);
    ruby_names_init(&self->names, loop->source, layout);
    ruby_cache_init(&self->iseqs, &self->memory, ruby_iseq_free);
    ruby_cache_init(&self->methods, &self->memory, ruby_method_free);
}

void ruby_weaver_clear(struct ruby_weaver *self)
{
    ruby_frames_clear(&self->frames);
    ruby_names_clear(&self->names);
    ruby_cache_clear(&self->iseqs);
    ruby_cache_clear(&self->methods);
    g_hash_table_unref(self->functions);
    g_hash_table_unref(self->positions);
    g_array_unref(self->woven);
}

static enum loop_part part_at(const struct ruby_weaver *self, size_t index)
{
    return ruby_loop_part(self->loop, self->walk->frames[index].site);
}

static bool runs_instructions(enum loop_part part)
{
    return part == PART_CORE || part == PART_JIT;
}

/* NULL beyond the top one. */
static const struct ruby_frame *frame_at(const struct ruby_weaver *self, guint index)
{
    const GArray *list = self->frames.list;
    return index < list->len ? &g_array_index(list, struct ruby_frame, index) : NULL;
}

/* Keeps the native frames that are left, until there are so many. */
static void keep_natives(struct ruby_weaver *self, size_t left)
{
    while (self->natives_left > left)
        g_array_append_vals(self->woven, &self->walk->frames[--self->natives_left], 1);
}

static void add(struct ruby_weaver *self, struct module *function, uint32_t line, uint64_t sp)
{
    if (!function) { /* so no caller of it may be shown */
        g_array_set_size(self->woven, 0);
        self->is_whole = false;
        return;
    }
    struct walked_frame frame = {source_frame(self->loop->source, function, line), sp};
    g_array_append_val(self->woven, frame);
}

static struct ruby_method *method_of(struct ruby_weaver *self, const struct ruby_frame *frame)
{
    return ruby_method_at(&self->methods, &self->heap, &self->names, frame->method);
}

/*
 * `compiled` is the place in generated code that is running it, or NULL. Such code stores its pc
 * only before it calls, so in between that is some earlier call's.
 */
static void add_ruby(struct ruby_weaver *self, const struct ruby_frame *frame,
                     const struct site *compiled, uint64_t sp)
{
    struct ruby_iseq *iseq = ruby_iseq_at(&self->iseqs, &self->heap, frame->iseq);
    const struct ruby_method *method = frame->method ? method_of(self, frame) : NULL;
    uint32_t line = 0;
    bool is_sound =
        iseq && (compiled || ruby_iseq_line(iseq, frame->pc, &line)) && (method || !frame->method);
    if (is_sound && frame->is_method && method && method->type == DEFINED_IN_RUBY)
        is_sound = method->body == frame->iseq;
    if (is_sound && compiled)
        line = ruby_iseq_only_line(
            iseq, ruby_position_at(self->positions, self->heap.process, compiled->key));
    const char *prefix = method ? method->prefix : NULL;
    add(self, is_sound ? ruby_iseq_function(iseq, self->functions, prefix) : NULL, line, sp);
}

/* Where its function has left no frame, it comes straight after the one before it. */
static void add_c_method(struct ruby_weaver *self, const struct ruby_frame *frame, size_t limit)
{
    struct ruby_method *method = method_of(self, frame);
    struct module *function =
        method ? ruby_method_function(method, &self->names, self->functions) : NULL;
    self->memory.has_missed |= method && !function; /* the process has taken its name with it */
    size_t after = self->natives_left;
    for (size_t i = self->natives_left; function && i-- > limit;) {
        const struct code_site *site = (const struct code_site *)self->walk->frames[i].site;
        if (site->module == method->library && ranges_find(method->native, site->address)) {
            keep_natives(self, i + 1);
            after = i;
            break;
        }
    }
    add(self, function, 0, self->walk->frames[MIN(after, self->walk->depth - 1)].sp);
    keep_natives(self, after);
}

/* Adds all that comes before the next call of vm_exec(), or before the end. */
static void add_callers(struct ruby_weaver *self)
{
    size_t limit = self->natives_left;
    while (limit > 0 && part_at(self, limit - 1) != PART_EXEC)
        limit--;
    for (const struct ruby_frame *frame;
         (frame = frame_at(self, self->next_frame)) && !frame->is_entry; self->next_frame++) {
        /* A method that C calls is flagged only once it has been pushed. */
        bool is_starting = frame->runs == RUNS_RUBY && !frame_at(self, self->next_frame + 1);
        if (frame->runs == RUNS_C_METHOD)
            add_c_method(self, frame, limit);
        else if (frame->runs != RUNS_C_BLOCK && !(is_starting && limit == 0))
            add(self, NULL, 0, 0);
    }
    keep_natives(self, limit);
}

/* The loop may enter generated code through one other function. */
static size_t end_of_activation(const struct ruby_weaver *self, size_t exec)
{
    size_t last = exec;
    while (true) {
        if (last > 0 && runs_instructions(part_at(self, last - 1)))
            last--;
        else if (last > 1 && part_at(self, last - 1) == PART_LIBRARY &&
                 runs_instructions(part_at(self, last - 2)))
            last -= 2;
        else
            return last;
    }
}

static void add_activation(struct ruby_weaver *self)
{
    size_t exec = self->natives_left - 1, last = end_of_activation(self, exec);
    const struct ruby_frame *frame = frame_at(self, self->next_frame);
    const struct site *compiled =
        part_at(self, last) == PART_JIT ? self->walk->frames[last].site : NULL;
    if (!frame) /* it has dropped its last */
        keep_natives(self, exec);
    for (bool is_first = true;
         frame && (is_first || (frame->runs == RUNS_RUBY && !frame->is_entry)); is_first = false) {
        const struct ruby_frame *callee = frame_at(self, ++self->next_frame);
        if (frame->runs == RUNS_RUBY)
            add_ruby(self, frame, callee ? NULL : compiled, self->walk->frames[exec].sp);
        else
            add(self, NULL, 0, 0);
        frame = callee;
    }
    self->natives_left = last;
}

static size_t read_memory(void *process, uint64_t address, void *bytes, size_t size)
{
    return process_read(process, address, bytes, size);
}

/* A frame that is not yet filled in holds what the last one in its place did, and is left out. */
static bool read_frames(struct ruby_weaver *self, struct range stack, struct range exec)
{
    const struct process *process = self->heap.process;
    uint64_t pc = key_pc(self->walk->frames[0].site->key);
    bool is_in_doubt = self->heap.layout->jit_links_first && part_at(self, 0) == PART_JIT;
    bool is_filling = is_in_doubt && ruby_is_filling_frame(
                                         &(struct code_reader){read_memory, (void *)process}, pc);
    return ruby_frames_read(&self->frames, stack, exec, is_filling) &&
           (!is_in_doubt || PROCESS_READ(process, pc, &(uint8_t){0}));
}

/* Whether the calls of vm_exec() pair off with the frames. Drops a frame that is waiting for one.
 */
static bool pair_off(struct ruby_weaver *self, size_t calls)
{
    GArray *list = self->frames.list;
    size_t entries = 0;
    for (guint i = 0; i < list->len; i++)
        entries += frame_at(self, i)->is_entry;
    if (entries != calls + 1)
        return entries == calls || entries + 1 == calls;
    if (!frame_at(self, list->len - 1)->is_entry || runs_instructions(part_at(self, 0)))
        return false;
    g_array_set_size(list, list->len - 1);
    return true;
}

static void check_caches(struct ruby_weaver *self)
{
    if (g_hash_table_size(self->functions) >= MAX_FUNCTIONS)
        g_hash_table_remove_all(self->functions);
    ruby_cache_begin(&self->iseqs);
    ruby_cache_begin(&self->methods);
    struct fingerprint_batch batch;
    fingerprint_batch_begin(&batch, self->heap.process);
    for (guint i = 0; i < self->frames.list->len; i++) {
        ruby_cache_expect(&self->iseqs, frame_at(self, i)->iseq, &batch);
        ruby_cache_expect(&self->methods, frame_at(self, i)->method, &batch);
    }
    fingerprint_batch_check(&batch);
}

enum outcome ruby_weave(struct ruby_weaver *self, const struct snapshot *snapshot,
                        const struct walk *walk)
{
    self->memory = (struct sampled_memory){self->loop->source, snapshot};
    self->walk = walk;
    g_array_set_size(self->woven, 0);
    size_t calls = 0, innermost = 0;
    struct range exec = {0}, stack = {UINT64_MAX, 0};
    for (size_t i = 0; i < walk->depth; i++) {
        uint64_t sp = walk->frames[i].sp;
        stack = (struct range){MIN(stack.start, sp), MAX(stack.end, sp)};
        if (part_at(self, i) != PART_EXEC)
            continue;
        innermost = calls++ ? innermost : i;
        exec = (struct range){sp, i + 1 < walk->depth ? walk->frames[i + 1].sp : sp};
    }
    if (!read_frames(self, stack, exec) || !pair_off(self, calls)) {
        self->natives_left = end_of_activation(self, innermost);
        keep_natives(self, 0);
        return self->frames.is_too_deep ? OUTCOME_TOO_DEEP : OUTCOME_RUNTIME_IN_FLUX;
    }
    check_caches(self);
    self->natives_left = walk->depth;
    self->next_frame = 0;
    self->is_whole = true;
    for (add_callers(self); self->natives_left > 0; add_callers(self))
        add_activation(self);
    if (self->woven->len > MAX_FRAMES)
        return OUTCOME_TOO_DEEP;
    return self->is_whole ? OUTCOME_OK : OUTCOME_RUNTIME_IN_FLUX;
}
