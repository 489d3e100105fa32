/*
 * An Erlang process's stack holds terms, which are tagged, and return addresses, which are not. So
 * it is read word by word, as the collector reads it. Only the innermost frame needs more: it may
 * have slots that are yet to be filled, and that still hold the return addresses of earlier calls.
 * Its size is taken from its function's instructions.
 */
#include "runtimes/beam/walk.h"

#include "base/ranges.h"
#include "code/sampled_memory.h"
#include "runtimes/beam/modules.h"

enum {
    TAG_MASK = 3,
    MAX_STACK = 64 << 20,
    MAX_STUBS = 8,
    MAX_KEEPERS = 1 << 16,
    MOST_UNDER_FIRST = 4 * WORD_SIZE,
    MOST_MARGIN = 64 << 10,
    MOST_THREAD_STORAGE = 64 << 10,
    THREAD_ALIGNMENT = 64,
};

struct walker {
    struct beam *beam;
    struct sampled_memory memory;
    struct walk *walk;
    uint64_t sp;   /* for its frames */
    uint64_t slot; /* the next to be read */
    uint64_t end;  /* of the stack, or 0 if it cannot be on the move */
    uint64_t pc;   /* in the first frame, once that is reached */
    bool is_on_it; /* the thread, so that the stack is the one that engines copy anyway */

    uint64_t buffered_from;
    size_t buffered;
    uint64_t buffer[128];
};

static struct source *source_of(const struct walker *self)
{
    return &self->beam->registry.source;
}

static enum outcome failure_to_read(const struct walker *self)
{
    if (snapshot_is_live(self->memory.snapshot))
        return OUTCOME_UNREADABLE_STACK;
    return self->is_on_it ? OUTCOME_COPY_TOO_SHORT : OUTCOME_FRAMES_NOT_COPIED;
}

static bool load(struct walker *self, uint64_t address, uint64_t *word)
{
    const struct snapshot *snapshot = self->memory.snapshot;
    if (snapshot->heap && address - self->buffered_from >= self->buffered * WORD_SIZE) {
        self->buffered_from = address;
        self->buffered =
            heap_read(snapshot->heap, address, self->buffer, sizeof self->buffer) / WORD_SIZE;
    }
    if (address - self->buffered_from >= self->buffered * WORD_SIZE)
        return stack_read(snapshot->stack, address, word);
    *word = self->buffer[(address - self->buffered_from) / WORD_SIZE];
    return true;
}

static bool load_field(struct walker *self, uint64_t address, uint64_t *word)
{
    const struct snapshot *snapshot = self->memory.snapshot;
    return (snapshot->heap || snapshot_is_live(snapshot)) &&
           sampled_read(&self->memory, address, word, sizeof *word);
}

static bool is_code(const struct walker *self, uint64_t word)
{
    return range_map_find(&source_of(self)->map, word);
}

/* NULL unless the site is in a known function. */
static struct beam_function *function_of(struct walker *self, const struct site *site)
{
    struct code *code = site ? ((const struct code_site *)site)->named : NULL;
    if (!code || code_source(code) != source_of(self))
        return NULL;
    return beam_function_at(code, source_process(source_of(self)), key_address(site->key));
}

static struct site *site_at(struct walker *self, site_key key)
{
    return sites_get(source_of(self)->map.context->sites, key);
}

/* Where a process raised or will resume is an instruction, and need not follow a call. */
static struct site *site_of_any(struct walker *self, uint64_t address)
{
    struct site *site = site_at(self, key_of_return(address));
    return site && (site->arrival == ARRIVAL_EXPECTED || site->rule.kind == RULE_ROOT)
               ? site
               : site_at(self, key_of_pc(address));
}

static bool append(struct walker *self, struct site *site)
{
    if (self->walk->depth >= MAX_FRAMES - 1)
        return false;
    self->walk->frames[self->walk->depth++] = (struct walked_frame){site, self->sp};
    return true;
}

/* The collector moves a stack before it says so, and may write over where it was. */
static enum outcome reach_first(struct walker *self, struct site *site)
{
    if (self->end && self->end - self->slot > MOST_UNDER_FIRST)
        return OUTCOME_RUNTIME_IN_FLUX;
    site->arrival = ARRIVAL_EXPECTED; /* it was planted */
    self->pc = key_pc(site->key);
    return OUTCOME_OK;
}

/* Appends the callers from the slot on, all but the first frame. */
static enum outcome scan(struct walker *self)
{
    for (uint64_t start = self->slot, word; self->slot - start < MAX_STACK;
         self->slot += WORD_SIZE) {
        if (self->end && self->slot >= self->end)
            return OUTCOME_RUNTIME_IN_FLUX;
        if (!load(self, self->slot, &word))
            return failure_to_read(self);
        if (word & TAG_MASK)
            continue;
        if (!is_code(self, word) && self->beam->has_frame_pointers)
            continue;
        struct site *site = is_code(self, word) ? site_at(self, key_of_return(word)) : NULL;
        const struct beam_function *function = function_of(self, site);
        if (!function)
            return site ? OUTCOME_CODE_CHANGED : OUTCOME_BAD_RETURN_ADDRESS;
        if (function->kind == BEAM_FIRST)
            return reach_first(self, site);
        if (site->arrival != ARRIVAL_EXPECTED)
            return OUTCOME_BAD_RETURN_ADDRESS;
        if (!append(self, site))
            return OUTCOME_TOO_DEEP;
    }
    return OUTCOME_TOO_DEEP;
}

/* Moves to the slot with a frame's return address, and gives that; or 0 if there is no telling. */
static enum outcome pass_frame(struct walker *self, const struct code_site *site,
                               struct beam_function *function, uint64_t *caller)
{
    uint64_t bias = site->named->bias;
    if (!function->depths)
        function->depths =
            beam_find_depths(source_process(source_of(self)),
                             (struct range){bias + function->entry, bias + function->range.end});
    if (!function->depths)
        return OUTCOME_CODE_CHANGED;
    const struct beam_depth *depth = ranges_find(function->depths, key_address(site->site.key));
    *caller = 0;
    if (!depth && function->kind == BEAM_FUNCTION)
        return OUTCOME_OK; /* in its prologue it has no slots, and in a handler all are filled */
    if (depth && depth->bytes < 0)
        return OUTCOME_RUNTIME_IN_FLUX;
    self->slot += depth ? depth->bytes : 0;
    if (!load(self, self->slot, caller))
        return failure_to_read(self);
    /* Some stubs are jumped to with a frame pointer pushed for them. */
    if (self->beam->has_frame_pointers && function->kind == BEAM_STUB && !(*caller & TAG_MASK) &&
        !is_code(self, *caller) && !load(self, self->slot += WORD_SIZE, caller))
        return failure_to_read(self);
    return is_code(self, *caller) ? OUTCOME_OK : OUTCOME_RUNTIME_IN_FLUX;
}

/* From the last frame that was appended. Those that call stubs need not align their returns. */
static enum outcome climb(struct walker *self, struct site *site, struct beam_function *function)
{
    for (int stubs = 0; stubs < MAX_STUBS; stubs++) {
        uint64_t caller;
        enum outcome outcome = pass_frame(self, (struct code_site *)site, function, &caller);
        if (outcome != OUTCOME_OK)
            return outcome;
        if (function->kind == BEAM_FUNCTION)
            return caller & TAG_MASK ? OUTCOME_RUNTIME_IN_FLUX : scan(self);
        site = site_of_any(self, caller);
        if (!(function = function_of(self, site)))
            return OUTCOME_CODE_CHANGED;
        if (function->kind == BEAM_FIRST)
            return reach_first(self, site);
        if (!append(self, site))
            return OUTCOME_TOO_DEEP;
        self->slot += WORD_SIZE;
    }
    return OUTCOME_BAD_RETURN_ADDRESS;
}

static enum beam_keeper keeper_at(struct beam *beam, struct code *code, uint64_t pc)
{
    void *known = g_hash_table_lookup(beam->keepers, GSIZE_TO_POINTER(pc));
    enum beam_keeper keeper =
        known ? GPOINTER_TO_UINT(known) : beam_find_keeper(source_process(code_source(code)), pc);
    if (g_hash_table_size(beam->keepers) >= MAX_KEEPERS)
        g_hash_table_remove_all(beam->keepers);
    if (!known)
        g_hash_table_insert(beam->keepers, GSIZE_TO_POINTER(pc), GUINT_TO_POINTER(keeper));
    return keeper;
}

static bool ask_process(struct walker *self, uint64_t process)
{
    const struct beam_fields *fields = &self->beam->fields;
    struct range heap;
    if (!load_field(self, process + fields->stack_top, &self->slot) ||
        !load_field(self, process + fields->stack_end - WORD_SIZE, &heap.start) ||
        !load_field(self, process + fields->stack_end, &heap.end))
        return false;
    /* If not, the collector has finished copying it to a new heap, and is freeing this one. */
    self->end = range_holds(heap, self->slot) ? heap.end : 0;
    return true;
}

/* 0 unless the recipe has found one. */
static uint64_t copied_process(const struct snapshot *snapshot)
{
    for (size_t i = 0; snapshot->heap && i < snapshot->heap->find_count; i++)
        if (snapshot->heap->finds[i].mark == BEAM_MARK_PROCESS)
            return snapshot->heap->finds[i].address;
    return 0;
}

/* The recipe cannot see a register that C has saved, so it copies from somewhat further down. */
static void widen_margin(struct walker *self)
{
    struct beam *beam = self->beam;
    uint64_t process = copied_process(self->memory.snapshot), told;
    if (!process || !load_field(self, process + beam->fields.stack_top, &told))
        return;
    /* With some to spare, so that a stack that keeps growing is seldom missed. */
    while (told > self->slot && told - self->slot > beam->margin / 2 &&
           beam->margin < MOST_MARGIN) {
        beam->margin *= 2;
        source_of(self)->has_new_recipe = true;
    }
}

static enum outcome find_top(struct walker *self, const struct frame_state *frame,
                             struct site *site)
{
    bool is_in_c;
    enum outcome outcome = beam_is_on_scheduler_stack(frame, &is_in_c);
    if (outcome != OUTCOME_OK)
        return outcome;
    enum beam_keeper keeper =
        is_in_c ? keeper_at(self->beam, ((struct code_site *)site)->named, key_pc(site->key))
                : KEEPER_SP;
    if ((outcome = beam_ask_keeper(frame, keeper, &self->slot)) != OUTCOME_OK)
        return outcome;
    self->is_on_it = keeper == KEEPER_SP;
    if (keeper != KEEPER_PROCESS)
        widen_margin(self);
    else if (!ask_process(self, self->slot))
        return failure_to_read(self);
    return self->slot % WORD_SIZE ? OUTCOME_RUNTIME_IN_FLUX : OUTCOME_OK;
}

/* Until a recipe has been seen to serve, a thread that is being paused had better stay so. */
static void judge_engine(struct walker *self)
{
    const struct snapshot *snapshot = self->memory.snapshot;
    self->beam->has_read_copy |= copied_process(snapshot) != 0;
    self->walk->needs_pause |= snapshot_is_live(snapshot) && !self->beam->has_read_copy;
}

enum outcome beam_cross(struct crossing *crossing, const struct snapshot *snapshot, site_key key,
                        struct frame_state *frame, struct walk *walk)
{
    struct beam *beam = (struct beam *)((char *)crossing - offsetof(struct beam, crossing));
    struct walker self = {
        beam, {&beam->registry.source, snapshot}, walk, frame->registers.value[REGISTER_SP]};
    struct site *site = site_at(&self, key);
    struct beam_function *function = function_of(&self, site);
    if (!function)
        return OUTCOME_CODE_CHANGED;
    if (!append(&self, site))
        return OUTCOME_TOO_DEEP;
    if (!beam->is_read)
        return OUTCOME_NO_RULE;
    judge_engine(&self);
    enum outcome outcome = find_top(&self, frame, site);
    if (outcome == OUTCOME_OK)
        outcome = climb(&self, site, function);
    frame->registers.value[REGISTER_PC] = self.pc;
    return outcome;
}

/* The C library puts a thread's descriptor, which begins with its own address, above its stack. */
static uint64_t find_thread_pointer(struct walker *self)
{
    uint64_t start = self->walk->frames[self->walk->depth - 1].sp & -(uint64_t)THREAD_ALIGNMENT;
    for (uint64_t at = start, word; at - start < MOST_THREAD_STORAGE && load(self, at, &word);
         at += THREAD_ALIGNMENT)
        if (word == at)
            return at;
    return 0;
}

static uint64_t find_process(struct walker *self)
{
    if (!snapshot_is_live(self->memory.snapshot))
        return copied_process(self->memory.snapshot);
    uint64_t thread = find_thread_pointer(self);
    uint64_t scheduler = sampled_word(&self->memory, thread + self->beam->scheduler_slot);
    return sampled_word(&self->memory, scheduler + BEAM_CURRENT_PROCESS);
}

static bool is_in(const struct beam *beam, struct walked_frame frame, struct range function)
{
    const struct code_site *site = (const struct code_site *)frame.site;
    return site->module == beam->registry.source.library->module &&
           range_holds(function, site->address);
}

/* How many of the frames belong to a job that a dirty scheduler is doing for a process. */
static size_t find_dirty_job(const struct beam *beam, const struct walk *walk)
{
    for (size_t i = 1; i < walk->depth; i++)
        for (size_t job = 0;
             is_in(beam, walk->frames[i], beam->dirty_loop) && job < BEAM_DIRTY_JOBS; job++)
            if (is_in(beam, walk->frames[i - 1], beam->dirty_jobs[job]))
                return i;
    return 0;
}

/* The process is suspended, so it has no slots to fill, and its own place is not on its stack. */
static enum outcome walk_suspended(struct walker *self, uint64_t process)
{
    uint64_t resume_at;
    if (!process || !ask_process(self, process) ||
        !load_field(self, process + self->beam->fields.resume_at, &resume_at))
        return failure_to_read(self);
    if (is_code(self, resume_at)) {
        struct site *site = site_of_any(self, resume_at);
        const struct beam_function *function = function_of(self, site);
        if (!function)
            return OUTCOME_CODE_CHANGED;
        if (!append(self, site))
            return OUTCOME_TOO_DEEP;
        if (site->rule.kind == RULE_ROOT)
            return OUTCOME_OK;
    }
    enum outcome outcome = scan(self);
    if (outcome != OUTCOME_OK)
        return outcome;
    return append(self, site_at(self, key_of_return(self->pc))) ? OUTCOME_OK : OUTCOME_TOO_DEEP;
}

/* Frames that are woven in come too late for the usual check that their code was there. */
static bool was_there(const struct walker *self, struct walked_frame frame)
{
    const struct code *code = ((const struct code_site *)frame.site)->named;
    const struct snapshot *snapshot = self->memory.snapshot;
    return snapshot_is_live(snapshot) || code->lifetime == LIFETIME_PERMANENT ||
           (code->first_seen <= snapshot->time &&
            code_has_settled(code, source_of(self)->map.context));
}

void beam_weave(struct source *source, const struct snapshot *snapshot, struct walk *walk)
{
    struct beam *beam = (struct beam *)source;
    size_t job = beam->is_read && walk->outcome == OUTCOME_OK ? find_dirty_job(beam, walk) : 0;
    if (job == 0)
        return;
    struct walker self = {beam, {source, snapshot}, walk, walk->frames[job].sp};
    judge_engine(&self);
    uint64_t process = find_process(&self);
    walk->depth = job;
    walk->outcome = walk_suspended(&self, process);
    for (size_t i = job; i < walk->depth; i++) {
        if (!was_there(&self, walk->frames[i])) {
            walk->depth = i;
            walk->outcome = OUTCOME_CODE_CHANGED;
        }
    }
}
