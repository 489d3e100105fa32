/*
 * Compiled code is known by its pc. An interpreted frame has the interpreter's, and its bytecode in
 * a slot. The interpreter is not shown, nor the handler of a bytecode, so that their time is the
 * function's own.
 */
#include "base/ranges.h"
#include "elf/elf_module.h"
#include "runtimes/v8/frames.h"
#include "runtimes/v8/v8.h"
#include "unwind/step.h"

enum {
    /* From the frame pointer (execution/frame-constants.h). */
    SLOT_CONTEXT = -8,  /* or, in a frame that is not JavaScript's, twice the number of its type */
    SLOT_CLOSURE = -16, /* or a WebAssembly instance */
    SLOT_BYTECODE = -32,
    SLOT_OFFSET = -40, /* in the bytecode; in baseline code, the feedback vector until V8 12 */
    SLOT_FEEDBACK = -48,
    SLOT_ARGUMENTS = 16,

    SEARCHED_WORDS = 64,
    LOOKS = 3, /* at a thread that stands still, while others collect */
};

/* What one pc means. */
struct place {
    struct rule rule;
    enum v8_role role;
    bool is_returned_to;
    struct module *module;
    uint64_t address;
    struct site *site; /* instead, for code that is not V8's */
};

struct walker {
    struct v8 *v8;
    struct sites *sites;
    struct moment moment;
    struct frame_state *frame;
    struct walk *walk;
    uint64_t bytecode_offset; /* where the innermost frame has it in a register, or 0 */
};

struct instructions {
    uint64_t start;
    struct cursor bytes;
    const struct process *process; /* for where they jump to, or NULL */
};

static size_t read_instructions(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct instructions *self = context;
    struct cursor rest = cursor_after(self->bytes, address - self->start);
    if (rest.left == 0 && self->process)
        return process_read(self->process, address, bytes, size);
    size = MIN(size, rest.left);
    cursor_copy(&rest, bytes, size);
    return size;
}

static struct place *describe(struct instructions code, site_key key, enum v8_stage stage,
                              bool resumes)
{
    struct place *place = g_new0(struct place, 1);
    struct code_reader reader = {read_instructions, &code};
    if (resumes || (key_is_return(key) && stage == V8_PAST_PROLOGUE_STAYS))
        place->rule = v8_rule_with_frame();
    else
        v8_frame_rule(&reader, key, stage, &place->rule);
    place->is_returned_to = resumes || arch_follows_call(&reader, key_pc(key));
    return place;
}

static const struct place *place_in_builtins(struct v8 *v8, site_key key)
{
    struct place *place = g_hash_table_lookup(v8->builtin_places, GSIZE_TO_POINTER(key));
    if (place)
        return place;
    struct v8_builtins *builtins = v8->builtins;
    const struct v8_builtin *builtin = ranges_find(builtins->all, key_address(key));
    const struct v8_builtin *next = ranges_find(builtins->all, key_pc(key));
    bool resumes = next && next != builtin && next->resumes;
    struct cursor bytes = elf_loaded_bytes(elf_module_handle(v8->source.library->module),
                                           builtins->start, builtins->size, PF_X);
    place = describe((struct instructions){0, bytes}, key, V8_STAGE_UNKNOWN, resumes);
    place->role = resumes ? next->role : builtin ? builtin->role : V8_PLAIN;
    place->module = &builtins->module;
    place->address = builtins->start + key_address(key) + resumes;
    g_hash_table_insert(v8->builtin_places, GSIZE_TO_POINTER(key), place);
    return place;
}

static enum v8_stage stage_at(const struct v8_code *code, uint64_t offset)
{
    bool stays = code->is.kind != V8_WASM && code->is.kind != V8_STUB;
    bool always_has_frame = stays || code->module->tier == TIER_BASELINE;
    if (offset < v8_prologue_end(v8_instructions(code), always_has_frame))
        return V8_STAGE_UNKNOWN;
    return stays ? V8_PAST_PROLOGUE_STAYS : V8_PAST_PROLOGUE;
}

static const struct place *place_in_code(const struct v8 *v8, struct v8_code *code, site_key key)
{
    code->places = code->places ?: g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct place *place = g_hash_table_lookup(code->places, GSIZE_TO_POINTER(key));
    if (place)
        return place;
    uint64_t start = code->is.extent.start;
    bool is_exit = key_pc(key) - start >= code->exits && key_pc(key) < code->is.extent.end;
    place = describe((struct instructions){start, v8_instructions(code), v8->reader.process}, key,
                     stage_at(code, key_pc(key) - start), is_exit);
    place->role = v8_is_interpreter_copy(&v8->reader.layout, &code->is) ? V8_INTERPRETER : V8_PLAIN;
    place->module = code->module;
    place->address = v8_position_at(
        code->leaf_positions && !key_is_return(key) ? code->leaf_positions : code->positions,
        key_address(key) - start);
    g_hash_table_insert(code->places, GSIZE_TO_POINTER(key), place);
    return place;
}

/* NULL unless it is known without a look. */
static const struct place *recall_place(const struct walker *self, site_key key)
{
    struct v8 *v8 = self->v8;
    uint64_t copy = v8->builtins ? v8_builtins_copy(v8->builtins, &v8->source, &v8->heaps,
                                                    key_address(key), self->moment)
                                 : 0;
    if (copy)
        return place_in_builtins(v8, key - key_of_pc(copy));
    struct v8_code *code = v8_cache_recall(&v8->cache, key_address(key), self->moment);
    return code && code->instructions ? place_in_code(v8, code, key) : NULL;
}

/* 0 if it is not at hand. */
static uint64_t slot(const struct frame_state *frame, int offset)
{
    uint64_t fp, word;
    return frame_register(frame, REGISTER_FP, &fp) == OUTCOME_OK &&
                   frame_load(frame, fp + offset, &word) == OUTCOME_OK
               ? word
               : 0;
}

/* A function that has not built its frame has registers instead. Even a stale one may serve. */
static struct v8_hints gather_hints(const struct frame_state *frame)
{
    const uint64_t *registers = frame->registers.value;
    uint64_t callers_instance = 0;
    frame_load(frame, slot(frame, 0) + SLOT_CLOSURE, &callers_instance);
    struct v8_hints hints = {
        {slot(frame, SLOT_CLOSURE), registers[v8_registers.closure]},
        {slot(frame, SLOT_OFFSET), slot(frame, SLOT_FEEDBACK)},
        {slot(frame, SLOT_CLOSURE), registers[v8_registers.instance], callers_instance}};
    for (size_t i = 0; i < G_N_ELEMENTS(hints.arguments); i++)
        hints.arguments[i] = slot(frame, SLOT_ARGUMENTS + (int)i * WORD_SIZE);
    return hints;
}

/* A thread that has run no compiled code yet shows its heap only in what its frames hold. */
static void search_for_heap(const struct walker *self)
{
    uint64_t sp = self->frame->registers.value[REGISTER_SP], word = slot(self->frame, SLOT_CLOSURE);
    for (uint64_t at = sp; at < sp + (uint64_t)SEARCHED_WORDS * WORD_SIZE; at += WORD_SIZE)
        if ((v8_is_reference(word) && v8_heaps_find(&self->v8->heaps, word)) ||
            frame_load(self->frame, at, &word) != OUTCOME_OK)
            break;
    v8_prepare(self->v8);
}

static struct place foreign_place(const struct walker *self, struct site *site)
{
    struct instructions code = {.process = self->v8->reader.process};
    if (!site->has_second_rule)
        v8_frame_rule(&(struct code_reader){read_instructions, &code}, site->key, V8_STAGE_UNKNOWN,
                      &site->second_rule);
    site->has_second_rule = true;
    return (struct place){site->second_rule, .is_returned_to = true, .site = site};
}

/* Leaves the module and the site NULL for code that V8 does not account for. */
static enum outcome find_place(const struct walker *self, site_key key, struct place *place)
{
    const struct place *known = recall_place(self, key);
    const struct code_site *site = known ? NULL : (struct code_site *)sites_get(self->sites, key);
    if (site && site->site.rule.kind == RULE_CROSSING &&
        site->site.rule.crossing == &self->v8->handoff.crossing) {
        struct v8_hints hints = gather_hints(self->frame);
        struct v8_code *code = NULL;
        enum outcome outcome = site->module->kind == FRAME_JIT ? OUTCOME_CODE_CHANGED : OUTCOME_OK;
        for (int look = 0; outcome != OUTCOME_OK && look < (self->moment.is_held ? LOOKS : 1);
             look++)
            outcome =
                v8_cache_read_code(&self->v8->cache, key_address(key), &hints, self->moment, &code);
        if (outcome != OUTCOME_OK)
            return outcome;
        if (!code)
            search_for_heap(self);
        known = code ? place_in_code(self->v8, code, key) : recall_place(self, key);
        *place = known ? *known : foreign_place(self, (struct site *)site);
        return OUTCOME_OK;
    }
    *place = known ? *known : (struct place){0};
    return OUTCOME_OK;
}

static bool has_frame(const struct rule *rule)
{
    return rule->kind == RULE_OFFSET && rule->base == REGISTER_FP;
}

static bool is_return_address(const struct walker *self, uint64_t pc)
{
    const struct place *place = recall_place(self, key_of_return(pc));
    return place ? place->is_returned_to
                 : sites_get(self->sites, key_of_return(pc)) &&
                       sites_is_return_address(self->sites, pc);
}

/* Corrects the place's rule if it took a frame for none, as it may at a computed jump. */
static enum outcome find_caller(const struct walker *self, struct place *place,
                                struct frame_state *caller)
{
    if (place->role == V8_REBUILDER)
        return OUTCOME_RUNTIME_IN_FLUX;
    enum outcome outcome =
        place->rule.kind == RULE_NONE ? OUTCOME_NO_RULE : step(&place->rule, self->frame, caller);
    if (has_frame(&place->rule) || outcome == OUTCOME_COPY_TOO_SHORT ||
        (outcome == OUTCOME_OK && is_return_address(self, caller->registers.value[REGISTER_PC])))
        return outcome;
    if (!walk_frame_pointer_is_own(self->sites, self->frame))
        return outcome == OUTCOME_OK ? OUTCOME_BAD_RETURN_ADDRESS : outcome;
    place->rule = v8_rule_with_frame();
    return step(&place->rule, self->frame, caller);
}

/* The interpreter also calls from frames of other types, and builds its own a slot at a time. */
static bool is_interpreted(const struct walker *self, const struct place *place)
{
    uint64_t fp;
    return place->role == V8_INTERPRETER && has_frame(&place->rule) &&
           frame_register(self->frame, REGISTER_FP, &fp) == OUTCOME_OK &&
           self->frame->registers.value[REGISTER_SP] <= fp + SLOT_OFFSET &&
           v8_is_reference(slot(self->frame, SLOT_CONTEXT));
}

static enum outcome name_interpreted(const struct walker *self, struct place *place)
{
    struct v8_cache *cache = &self->v8->cache;
    uint64_t bytecode = slot(self->frame, SLOT_BYTECODE);
    struct v8_code *code = v8_cache_recall(cache, v8_address(bytecode), self->moment);
    if (!code || code->is.kind != V8_BYTECODE || code->is.extent.start + 1 != bytecode) {
        struct v8_hints hints = gather_hints(self->frame);
        enum outcome outcome = OUTCOME_CODE_CHANGED;
        for (int look = 0; outcome != OUTCOME_OK && look < (self->moment.is_held ? LOOKS : 1);
             look++)
            outcome = v8_cache_read_bytecode(cache, bytecode, &hints, self->moment, &code);
        if (outcome != OUTCOME_OK)
            return outcome;
    }
    /* Offsets count from the reference. A handler saves its own only before it calls. */
    struct range offsets = {self->v8->reader.layout.bytecode_start - 1,
                            code->is.extent.end - bytecode};
    uint64_t offset = range_holds(offsets, self->bytecode_offset)
                          ? self->bytecode_offset
                          : (uint32_t)v8_integer(slot(self->frame, SLOT_OFFSET));
    place->module = code->module;
    place->address = v8_position_at(code->positions, MAX(offset, offsets.start) - offsets.start);
    return OUTCOME_OK;
}

static enum outcome add_frame(struct walker *self, struct place *place, site_key key)
{
    const struct registers *registers = &self->frame->registers;
    struct walk *walk = self->walk;
    if (place->role == V8_HANDLER) {
        bool has_offset =
            !key_is_return(key) && registers->known & REGISTER_BIT(v8_registers.bytecode_offset);
        self->bytecode_offset = has_offset ? registers->value[v8_registers.bytecode_offset] : 0;
        return OUTCOME_OK;
    }
    enum outcome outcome = is_interpreted(self, place) ? name_interpreted(self, place) : OUTCOME_OK;
    self->bytecode_offset = 0;
    if (outcome != OUTCOME_OK)
        return outcome;
    if (walk->depth >= MAX_FRAMES - 1) /* the last is for the native caller */
        return OUTCOME_TOO_DEEP;
    /* Later releases share these among modules, so that no instance leads to them. */
    if (place->site && has_frame(&place->rule) &&
        slot(self->frame, SLOT_CONTEXT) == 2 * (uint64_t)self->v8->reader.layout.wasm_to_js_frame)
        *place = (struct place){.module = self->v8->wasm_to_js};
    walk->frames[walk->depth++] = (struct walked_frame){
        place->site ?: source_frame(&self->v8->source, place->module, place->address),
        registers->value[REGISTER_SP]};
    return OUTCOME_OK;
}

static enum outcome walk_frames(struct walker *self, site_key key)
{
    for (size_t steps = 0; steps < MAX_FRAMES; steps++) {
        struct place place;
        enum outcome outcome = find_place(self, key, &place);
        if (outcome != OUTCOME_OK)
            return outcome;
        if (!place.module && !place.site)
            return steps ? OUTCOME_OK : OUTCOME_UNKNOWN_CODE;
        if (key_is_return(key) &&
            !(place.site ? place.site->arrival == ARRIVAL_EXPECTED : place.is_returned_to))
            return OUTCOME_BAD_RETURN_ADDRESS;
        struct frame_state caller;
        enum outcome stepped = find_caller(self, &place, &caller);
        if ((outcome = add_frame(self, &place, key)) != OUTCOME_OK || stepped != OUTCOME_OK)
            return stepped != OUTCOME_OK ? stepped : outcome;
        *self->frame = caller;
        key = key_of_return(caller.registers.value[REGISTER_PC]);
    }
    return OUTCOME_TOO_DEEP;
}

enum outcome v8_walk(struct v8 *v8, const struct snapshot *snapshot, site_key key,
                     struct frame_state *frame, struct walk *walk)
{
    struct walker walker = {v8,
                            v8->source.map.context->sites,
                            {snapshot->time, snapshot_is_live(snapshot)},
                            frame,
                            walk};
    enum outcome outcome = walk_frames(&walker, key);
    walk->inferred = true;
    walk->lacked_register |= outcome == OUTCOME_UNKNOWN_REGISTER;
    return outcome;
}
