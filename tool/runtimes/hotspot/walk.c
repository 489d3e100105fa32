/*
 * Each step must land where its kind of frame can return to, which is a far stricter test than
 * "after a call": for a Java method, a call that the compiler recorded or one of the interpreter's
 * return entries. An interpreted frame must also have its bytecode pointer inside its method.
 */
#include "runtimes/hotspot/walk.h"

#include "unwind/step.h"

enum {
    ATTEMPTS_IN_HEAP = 2,
    LAST_WITH_SAVED_INDEXES = 8, /* which stand for bytecode pointers during a collection */
};

struct walker {
    struct hotspot *jvm;
    pid_t tid;
    struct moment moment;
    struct frame_state *frame;
    struct walk *walk;
    uint64_t yield_return; /* where the yield that is under way returns to, or 0 */
};

static enum outcome evaluate(const struct frame_state *frame, struct spot spot, uint64_t *value)
{
    if (!spot.exists)
        return OUTCOME_RUNTIME_IN_FLUX;
    uint64_t base;
    enum outcome outcome = frame_register(frame, spot.base, &base);
    if (outcome != OUTCOME_OK)
        return outcome;
    *value = base + spot.offset;
    return spot.in_memory ? frame_load(frame, *value, value) : OUTCOME_OK;
}

/* Sets `bytecode` to 0 for a frame that has none: one that is being built, or a native method's. */
static bool find_bytecode(const struct walker *self, const struct link *link,
                          const struct java_method *method, uint64_t *bytecode)
{
    *bytecode = 0;
    if (!link->has_bytecode || method->bytecodes.start == method->bytecodes.end)
        return true;
    if (evaluate(self->frame, current_bytecode, bytecode) == OUTCOME_OK &&
        range_holds(method->bytecodes, *bytecode))
        return true;
    const struct hotspot_vm *vm = &self->jvm->vm;
    if (evaluate(self->frame, saved_bytecode(vm), bytecode) != OUTCOME_OK)
        return false;
    if (vm->version <= LAST_WITH_SAVED_INDEXES && *bytecode <= UINT16_MAX)
        *bytecode += method->bytecodes.start;
    return range_holds(method->bytecodes, *bytecode);
}

static enum outcome name_interpreted(const struct walker *self, const struct link *link,
                                     uint64_t *shown)
{
    struct java_methods *methods = &self->jvm->methods;
    struct java_method *method;
    uint64_t address, bytecode;
    enum outcome outcome = evaluate(self->frame, link->method, &address);
    if (outcome == OUTCOME_OK)
        outcome = java_methods_find(methods, address, self->moment, &method);
    if (outcome != OUTCOME_OK)
        return outcome;
    if (!find_bytecode(self, link, method, &bytecode)) {
        java_methods_forget(methods, address); /* in case its class was redefined */
        return OUTCOME_RUNTIME_IN_FLUX;
    }
    *shown = hotspot_interpreted_frame(self->jvm, method, bytecode);
    return OUTCOME_OK;
}

static enum outcome add_frame(const struct walker *self, const struct place *place)
{
    struct walk *walk = self->walk;
    bool is_interpreted = place->link.method.exists;
    uint64_t shown = place->frame;
    enum outcome outcome =
        is_interpreted ? name_interpreted(self, &place->link, &shown) : OUTCOME_OK;
    if (outcome != OUTCOME_OK)
        return outcome;
    if (walk->depth == MAX_FRAMES - 1) /* the last is for the native caller */
        return OUTCOME_TOO_DEEP;
    struct module *module = self->jvm->frames[is_interpreted ? TIER_INTERPRETED : place->tier];
    walk->frames[walk->depth++] = (struct walked_frame){
        source_frame(&self->jvm->source, module, shown), self->frame->registers.value[REGISTER_SP]};
    walk->inferred |= place->link.inferred || place->rule.inferred;
    return OUTCOME_OK;
}

static enum outcome step_by_link(struct frame_state *frame, const struct link *link)
{
    struct registers caller = {.known = REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP)};
    enum outcome outcome = link->own_sp.exists
                               ? evaluate(frame, link->own_sp, &frame->registers.value[REGISTER_SP])
                               : OUTCOME_OK;
    if (outcome == OUTCOME_OK)
        outcome = evaluate(frame, link->pc, &caller.value[REGISTER_PC]);
    if (outcome == OUTCOME_OK)
        outcome = evaluate(frame, link->sp, &caller.value[REGISTER_SP]);
    if (outcome != OUTCOME_OK)
        return outcome;
    /* There, an interpreted frame may lie wholly in the spare operand slots of its caller's. */
    if (HAS_LINK_REGISTER && link->method.exists)
        caller.value[REGISTER_SP] =
            MAX(caller.value[REGISTER_SP], frame->registers.value[REGISTER_SP]);
    if (caller.value[REGISTER_SP] < frame->registers.value[REGISTER_SP])
        return OUTCOME_BAD_RULE;
    if (evaluate(frame, link->fp, &caller.value[REGISTER_FP]) == OUTCOME_OK)
        caller.known |= REGISTER_BIT(REGISTER_FP);
    frame->registers = caller;
    return OUTCOME_OK;
}

/* A deoptimised frame returns to a handler instead, and keeps its real pc in a slot. */
static enum outcome find_place(const struct walker *self, site_key key, struct place *place)
{
    const struct place *found;
    enum outcome outcome = hotspot_find_place(self->jvm, key, self->moment, &found);
    if (outcome == OUTCOME_OK && found->original_pc.exists) {
        uint64_t pc;
        outcome = evaluate(self->frame, found->original_pc, &pc);
        if (outcome == OUTCOME_OK)
            outcome = hotspot_find_place(self->jvm, key_of_return(pc), self->moment, &found);
        if (outcome == OUTCOME_OK && (found->kind != BLOB_COMPILED || !found->resumes_method))
            outcome = OUTCOME_RUNTIME_IN_FLUX;
    }
    if (outcome == OUTCOME_OK)
        *place = *found;
    return outcome;
}

static enum outcome check_return(const struct place *callee, const struct place *caller)
{
    /* The interpreted frames that replace a compiled one are empty while they are being made. */
    if (callee->kind == BLOB_DEOPTIMIZER && caller->kind != BLOB_COMPILED)
        return OUTCOME_RUNTIME_IN_FLUX;
    bool is_method = callee->kind == BLOB_COMPILED || callee->kind == BLOB_NATIVE ||
                     callee->kind == BLOB_INTERPRETER || callee->kind == BLOB_DISPATCH;
    return caller->resumes_method || (caller->follows_call && !is_method)
               ? OUTCOME_OK
               : OUTCOME_BAD_RETURN_ADDRESS;
}

static enum outcome step_to_entry(const struct walker *self)
{
    if (!self->moment.is_held)
        return OUTCOME_FRAMES_NOT_COPIED;
    self->walk->needs_pause = true;
    return continuation_find_entry(&self->jvm->continuations, self->tid, &self->frame->registers)
               ? OUTCOME_OK
               : OUTCOME_FRAMES_NOT_COPIED;
}

static enum outcome step_from(const struct walker *self, const struct place *place)
{
    if (place->is_thawing)
        return step_to_entry(self);
    if (place->rule.kind == RULE_NONE)
        return step_by_link(self->frame, &place->link);
    struct frame_state callee = *self->frame;
    return step(&place->rule, &callee, self->frame);
}

/*
 * A virtual thread that waits for a monitor has been taken off its carrier inside the JVM. Its
 * innermost frame is complete, but is not one to which a method returns.
 */
static bool link_preempted(const struct walker *self, site_key key, struct place *place)
{
    struct blob *blob;
    if (place->kind == BLOB_INTERPRETER) {
        place->link = link_of_interpreted_frame();
        return true;
    }
    if (place->kind == BLOB_COMPILED ||
        code_cache_find(&self->jvm->cache, key_address(key), self->moment, &blob) != OUTCOME_OK)
        return false;
    place->link = link_of_sized_frame(blob->frame_size);
    return blob->frame_size > 0;
}

/* Moves on from the frame that the walker is at, in the heap. They all count as lying at `sp`. */
static enum outcome add_chunks(const struct walker *self, struct frozen_frames *frozen, uint64_t sp)
{
    while (frozen->chunk) {
        struct place place;
        site_key key = key_of_return(self->frame->registers.value[REGISTER_PC]);
        if (find_place(self, key, &place) != OUTCOME_OK ||
            !(place.resumes_method ||
              (self->walk->depth == 0 && link_preempted(self, key, &place))))
            return OUTCOME_RUNTIME_IN_FLUX;
        enum outcome outcome = add_frame(self, &place);
        if (outcome != OUTCOME_OK)
            return outcome;
        self->walk->frames[self->walk->depth - 1].sp = sp;
        if (!frozen_frames_next(frozen, &place.link, self->frame))
            return OUTCOME_RUNTIME_IN_FLUX;
    }
    return OUTCOME_OK;
}

static enum outcome add_continuation(const struct walker *self, uint64_t continuation)
{
    struct frame_state frame = *self->frame;
    struct walker in_heap = *self;
    in_heap.frame = &frame;
    struct frozen_frames frozen;
    if (!frozen_frames_start(&frozen, &self->jvm->continuations, continuation, &frame))
        return OUTCOME_FRAMES_NOT_COPIED;
    /* A thread that is yielding has its frames in both places for a moment. */
    if (frame.registers.value[REGISTER_PC] == self->yield_return)
        return OUTCOME_RUNTIME_IN_FLUX;
    return add_chunks(&in_heap, &frozen, self->frame->registers.value[REGISTER_SP]);
}

/*
 * Adds the frames that a virtual thread has in the heap, from the entry that it runs in. The
 * carrier stands still, but a collector may not.
 */
static enum outcome add_frozen_frames(const struct walker *self)
{
    struct continuations *all = &self->jvm->continuations;
    uint64_t entry = self->frame->registers.value[REGISTER_SP];
    if (all->heap.forwarding.kind == FORWARDING_NONE)
        return add_continuation(self, continuation_of_entry(all, self->tid, entry));
    size_t depth = self->walk->depth;
    enum outcome outcome = OUTCOME_OK;
    for (int attempt = 0; attempt < ATTEMPTS_IN_HEAP; attempt++) {
        uint64_t age = java_heap_age(&all->heap);
        uint64_t continuation = continuation_of_entry(all, self->tid, entry);
        outcome = add_continuation(self, continuation);
        if ((outcome == OUTCOME_OK || outcome == OUTCOME_TOO_DEEP) && age &&
            continuation_of_entry(all, self->tid, entry) == continuation &&
            java_heap_age(&all->heap) == age)
            return outcome;
        self->walk->depth = depth;
    }
    return outcome == OUTCOME_FRAMES_NOT_COPIED ? outcome : OUTCOME_RUNTIME_IN_FLUX;
}

enum outcome hotspot_walk_unmounted(struct hotspot *jvm, const struct continuations *all,
                                    uint64_t continuation, struct stack_window *heap,
                                    struct walk *walk)
{
    struct frame_state frame = {.stack = heap};
    struct walker walker = {jvm, .moment = {clock_now(), true}, &frame, walk};
    struct frozen_frames frozen;
    return frozen_frames_start(&frozen, all, continuation, &frame) ? add_chunks(&walker, &frozen, 0)
                                                                   : OUTCOME_RUNTIME_IN_FLUX;
}

/* Moves from a place that has been added to its caller's, unless that is native code. */
static enum outcome find_caller(struct walker *self, struct place *place, bool *is_native)
{
    const uint64_t *pc = &self->frame->registers.value[REGISTER_PC];
    struct place callee = *place;
    enum outcome outcome = step_from(self, &callee);
    if (outcome != OUTCOME_OK)
        return outcome;
    if (callee.is_yielding)
        self->yield_return = *pc;
    *is_native = !range_holds(self->jvm->code_range, *pc);
    if (*is_native)
        return callee.kind == BLOB_ROUTINES || callee.kind == BLOB_STUB
                   ? OUTCOME_OK
                   : OUTCOME_BAD_RETURN_ADDRESS;

    outcome = find_place(self, key_of_return(*pc), place);
    if (outcome == OUTCOME_OK && place->is_barrier && callee.kind != BLOB_DEOPTIMIZER &&
        (outcome = step_to_entry(self)) == OUTCOME_OK &&
        (outcome = add_frozen_frames(self)) == OUTCOME_OK)
        outcome = find_place(self, key_of_return(*pc), place);
    return outcome == OUTCOME_OK ? check_return(&callee, place) : outcome;
}

static enum outcome walk_frames(struct walker *self, site_key key)
{
    struct place place;
    enum outcome outcome = find_place(self, key, &place);
    if (outcome == OUTCOME_OK && key_is_return(key) && !place.follows_call && !place.resumes_method)
        return OUTCOME_BAD_RETURN_ADDRESS;
    for (bool is_native = false; outcome == OUTCOME_OK && !is_native;) {
        bool is_in_flux = place.rewrites_stack;
        if ((outcome = add_frame(self, &place)) == OUTCOME_OK)
            outcome = find_caller(self, &place, &is_native);
        if (is_in_flux && outcome == OUTCOME_BAD_RETURN_ADDRESS)
            return OUTCOME_RUNTIME_IN_FLUX;
    }
    return outcome;
}

/* A process's last samples are unwound after it has gone, when its code can no longer be read. */
static bool is_code_gone(const struct hotspot *jvm)
{
    uint8_t byte;
    return !PROCESS_READ(hotspot_process(&jvm->vm), jvm->code_range.start, &byte);
}

enum outcome hotspot_walk(struct hotspot *jvm, const struct snapshot *snapshot, site_key key,
                          struct frame_state *frame, struct walk *walk)
{
    struct walker walker = {
        jvm, snapshot->tid, {snapshot->time, snapshot_is_live(snapshot)}, frame, walk};
    enum outcome outcome = walk_frames(&walker, key);
    walk->lacked_register |= outcome == OUTCOME_UNKNOWN_REGISTER;
    bool blames_code = outcome == OUTCOME_BAD_RETURN_ADDRESS || outcome == OUTCOME_UNKNOWN_CODE;
    return blames_code && is_code_gone(jvm) ? OUTCOME_CODE_CHANGED : outcome;
}
