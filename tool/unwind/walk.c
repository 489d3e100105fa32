/*
 * The walk must never report a frame that was not there, so every step is checked, even one that a
 * table gives: hand-written assembly often has tables that ignore its pushes. A step is believed at
 * once if it lands just after a call. Otherwise the function's instructions get a say, and when
 * nothing explains the result the stack is labelled.
 */
#include "unwind/walk.h"

#include "unwind/step.h"

/* A frame larger than this is not searched for return addresses, and so not trusted. */
enum {
    MAX_SEARCHED_FRAME = 4096
};

enum {
    NEARBY_CODE = 4096
};

/* Where a rule leads. */
struct move {
    enum outcome outcome;
    struct frame_state caller;
    struct site *site; /* NULL unless the caller's pc is in code */
};

/* If not, the caller was stopped at an instruction, and its pc is no return address. */
static bool was_called(const struct rule *rule)
{
    return !rule_interrupts(rule) && rule->kind != RULE_INJECTED;
}

static void try_rule(struct sites *sites, const struct rule *rule, const struct frame_state *frame,
                     struct move *move)
{
    move->site = NULL;
    move->outcome = step(rule, frame, &move->caller);
    if (move->outcome != OUTCOME_OK)
        return;
    uint64_t pc = move->caller.registers.value[REGISTER_PC];
    if (pc != 0)
        move->site = sites_get(sites, was_called(rule) ? key_of_return(pc) : key_of_pc(pc));
}

static bool is_convincing(const struct move *move)
{
    return move->site && move->site->arrival == ARRIVAL_EXPECTED;
}

bool walk_frame_pointer_is_own(struct sites *sites, const struct frame_state *frame)
{
    if (HAS_LINK_REGISTER) /* a leaf would be skipped, with nothing on the stack to show it */
        return false;
    uint64_t sp = frame->registers.value[REGISTER_SP], fp, word;
    if (frame_register(frame, REGISTER_FP, &fp) != OUTCOME_OK || fp - sp > MAX_SEARCHED_FRAME)
        return false;
    for (uint64_t slot = sp; slot < fp; slot += WORD_SIZE)
        if (frame_load(frame, slot, &word) != OUTCOME_OK || sites_is_return_address(sites, word))
            return false;
    return true;
}

static bool try_frame_pointer(struct sites *sites, const struct frame_state *frame,
                              struct move *move)
{
    struct rule rule = rule_for_frame_pointer();
    rule.inferred = true;
    rule.lost_mask = CALLEE_SAVED & ~rule.saved_mask;
    if (!walk_frame_pointer_is_own(sites, frame))
        return false;
    try_rule(sites, &rule, frame, move);
    return is_convincing(move);
}

/*
 * A table that finds a caller's frame through a scratch register vouches that the call leaves that
 * register alone, as in OpenSSL's AES-GCM. Steps forget such registers, but keep their values.
 */
static bool try_scratch_register(struct sites *sites, const struct rule *table_rule,
                                 const struct frame_state *frame, struct move *move)
{
    if (table_rule->kind != RULE_OFFSET ||
        ((CALLEE_SAVED | frame->registers.known) & REGISTER_BIT(table_rule->base)))
        return false;
    struct rule rule = *table_rule;
    rule.inferred = true;
    struct frame_state trusted = *frame;
    trusted.registers.known |= REGISTER_BIT(rule.base);
    try_rule(sites, &rule, &trusted, move);
    return is_convincing(move);
}

/* For a table that has led nowhere. `move` is left as the instructions would have it. */
static bool try_beyond_table(struct sites *sites, struct site *site,
                             const struct frame_state *frame, struct move *move)
{
    if (try_scratch_register(sites, &site->rule, frame, move))
        return true;
    try_rule(sites, sites_second_rule(sites, site), frame, move);
    return is_convincing(move);
}

static bool agree(const struct move *one, const struct move *other)
{
    return one->outcome == OUTCOME_OK && other->outcome == OUTCOME_OK &&
           one->caller.registers.value[REGISTER_SP] == other->caller.registers.value[REGISTER_SP];
}

/* Judges a return address from a table that no call explains. May end the walk, with no site. */
static enum outcome judge_uncalled(struct sites *sites, struct move *move, bool code_agrees,
                                   bool *is_last)
{
    uint64_t pc = move->caller.registers.value[REGISTER_PC];
    struct site *site = move->site;
    if (site && site->rule.kind == RULE_ROOT && site->arrival != ARRIVAL_FUNCTION_START)
        return OUTCOME_OK;
    if (site && site->arrival == ARRIVAL_DIVERTED)
        return OUTCOME_RUNTIME_IN_FLUX;
    if (!code_agrees)
        return OUTCOME_BAD_RETURN_ADDRESS;
    /* Whoever made this stack planted zero, or the code that ends the coroutine. */
    *is_last = pc == 0 || (site && site->arrival != ARRIVAL_UNEXPLAINED);
    if (*is_last && site)
        move->site = sites_get(sites, key_of_pc(pc));
    return *is_last || (site && site->rule.kind != RULE_NONE && !site->rule.inferred)
               ? OUTCOME_OK
               : OUTCOME_BAD_RETURN_ADDRESS;
}

/*
 * To know where to begin, libgcc's unwinder has noted its own CFA and return address side by side
 * in its frame. That is the only copy left once it has put the catcher's registers in its slots.
 */
static enum outcome recall_caller(struct sites *sites, const struct rule *rule,
                                  const struct frame_state *frame, struct move *move)
{
    uint64_t sp = frame->registers.value[REGISTER_SP], cfa = 0, pc = 0, word, next;
    enum outcome outcome = frame_register(frame, rule->base, &cfa);
    cfa += rule->offset;
    if (outcome != OUTCOME_OK || cfa - sp > MAX_SEARCHED_FRAME)
        return OUTCOME_RUNTIME_IN_FLUX;
    for (uint64_t slot = sp; slot + WORD_SIZE < cfa; slot += WORD_SIZE) {
        if ((outcome = frame_load(frame, slot, &word)) != OUTCOME_OK)
            return outcome;
        if (word != cfa || frame_load(frame, slot + WORD_SIZE, &next) != OUTCOME_OK ||
            !sites_is_return_address(sites, next))
            continue;
        if (pc && pc != next)
            return OUTCOME_RUNTIME_IN_FLUX;
        pc = next;
    }
    move->caller = *frame;
    move->caller.registers =
        (struct registers){.value = {[REGISTER_SP] = cfa, [REGISTER_PC] = pc},
                           .known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC)};
    move->site = pc ? sites_get(sites, key_of_return(pc)) : NULL;
    return move->site ? OUTCOME_OK : OUTCOME_RUNTIME_IN_FLUX;
}

/* A context is the caller of the code that resumes it only if that same code suspended it. */
static enum outcome judge_resumed(struct sites *sites, const struct move *move, uint64_t resumer)
{
    return is_convincing(move) && sites_may_call(sites, move->site, resumer)
               ? OUTCOME_OK
               : OUTCOME_RUNTIME_IN_FLUX;
}

/*
 * Hand-written code may use its link register without a word in its table. That then points into
 * the same code, where the table still says that no call has been made.
 */
static bool has_stale_link(const struct site *site, const struct move *move)
{
    return HAS_LINK_REGISTER && site->rule.kind == RULE_LINKED && move->site &&
           move->site->rule.kind == RULE_LINKED && move->site->arrival != ARRIVAL_FUNCTION_START &&
           key_pc(move->site->key) - key_pc(site->key) + NEARBY_CODE < UINT64_C(2) * NEARBY_CODE;
}

/* Finds the caller of any frame. Sets `is_last` if the walk ends with the move's site. */
static enum outcome find_caller(struct sites *sites, struct site *site,
                                const struct frame_state *frame, struct walk *walk,
                                struct move *move, bool *is_last)
{
    walk->inferred |= site->rule.inferred;
    if (site->rule.kind == RULE_OVERWRITTEN)
        return recall_caller(sites, &site->rule, frame, move);
    try_rule(sites, &site->rule, frame, move);
    if (site->rule.kind == RULE_GENERAL && site->rule.general->resumer)
        return judge_resumed(sites, move, site->rule.general->resumer);
    if (has_stale_link(site, move))
        return OUTCOME_RUNTIME_IN_FLUX;
    if (is_convincing(move))
        return OUTCOME_OK;
    enum outcome outcome = move->outcome;
    walk->lacked_register |= outcome == OUTCOME_UNKNOWN_REGISTER;
    if (outcome == OUTCOME_COPY_TOO_SHORT)
        return outcome;
    if (!was_called(&site->rule))
        return outcome == OUTCOME_OK ? OUTCOME_UNKNOWN_CODE : outcome;

    bool has_table = site->rule.kind != RULE_NONE && !site->rule.inferred;
    struct move other = {.outcome = OUTCOME_NO_RULE};
    if (has_table ? try_beyond_table(sites, site, frame, &other)
                  : try_frame_pointer(sites, frame, &other)) {
        walk->inferred = true;
        *move = other;
        return OUTCOME_OK;
    }
    if (outcome != OUTCOME_OK)
        return outcome;
    return has_table ? judge_uncalled(sites, move, agree(move, &other), is_last)
                     : OUTCOME_BAD_RETURN_ADDRESS;
}

/*
 * Takes the common steps: a plain rule that leads to a call. Guessing that the caller is the same
 * as last time lets the processor run ahead of the loads from the stack.
 */
static struct site *walk_quickly(struct sites *sites, struct site *site, struct frame_state *frame,
                                 struct walk *walk)
{
    struct walked_frame *next = &walk->frames[walk->depth], *end = &walk->frames[MAX_FRAMES];
    uint64_t sp = frame->registers.value[REGISTER_SP];
    bool inferred = false;

    while (site->rule.kind == RULE_OFFSET && next < end) {
        const struct rule *rule = &site->rule;
        uint64_t base = sp, pc;
        if (rule->base != REGISTER_SP && frame_register(frame, rule->base, &base) != OUTCOME_OK)
            break;
        uint64_t cfa = base + rule->offset;
        if (cfa <= sp || !stack_read(frame->stack, cfa + rule_return_slot(rule), &pc))
            break;
        pc = CODE_ADDRESS(pc);
        struct site *caller = site->last_caller;
        if (G_UNLIKELY(caller->key != key_of_return(pc))) {
            if (pc == 0 || !(caller = sites_get(sites, key_of_return(pc))))
                break;
            site->last_caller = caller;
        }
        if (caller->arrival != ARRIVAL_EXPECTED)
            break;
        step_to_cfa(rule, cfa, &frame->registers);
        frame->registers.value[REGISTER_PC] = pc;
        inferred |= rule->inferred;
        *next++ = (struct walked_frame){caller, cfa};
        site = caller;
        sp = cfa;
    }
    walk->inferred |= inferred;
    walk->depth = next - walk->frames;
    return site;
}

/* Has a runtime put its frames in place of the last one, and finds the caller of them all. */
static enum outcome cross(struct sites *sites, const struct snapshot *snapshot,
                          const struct frame_state *frame, struct walk *walk, struct move *move)
{
    const struct site *site = walk->frames[--walk->depth].site;
    struct crossing *crossing = site->rule.crossing;
    move->caller = *frame;
    enum outcome outcome = crossing->cross(crossing, snapshot, site->key, &move->caller, walk);
    if (outcome != OUTCOME_OK)
        return outcome;
    move->site = sites_get(sites, key_of_return(move->caller.registers.value[REGISTER_PC]));
    return is_convincing(move) ? OUTCOME_OK : OUTCOME_BAD_RETURN_ADDRESS;
}

static enum outcome walk_from(struct sites *sites, const struct snapshot *snapshot,
                              struct site *site, struct frame_state *frame, struct walk *walk)
{
    walk->frames[walk->depth++] = (struct walked_frame){site, frame->registers.value[REGISTER_SP]};
    uint64_t result;
    if (site->follows_clone && frame_register(frame, REGISTER_RESULT, &result) == OUTCOME_OK &&
        result == 0)
        return OUTCOME_OK;
    while (site->rule.kind != RULE_ROOT) {
        if (site->rule.kind == RULE_IN_FLUX)
            return OUTCOME_RUNTIME_IN_FLUX;
        struct move move;
        bool is_last = false;
        enum outcome outcome = site->rule.kind == RULE_CROSSING
                                   ? cross(sites, snapshot, frame, walk, &move)
                                   : find_caller(sites, site, frame, walk, &move, &is_last);
        if (outcome != OUTCOME_OK || !move.site)
            return outcome;
        if (walk->depth == MAX_FRAMES)
            return OUTCOME_TOO_DEEP;
        *frame = move.caller;
        walk->frames[walk->depth++] =
            (struct walked_frame){move.site, frame->registers.value[REGISTER_SP]};
        if (is_last)
            break;
        site = walk_quickly(sites, move.site, frame, walk);
    }
    return OUTCOME_OK;
}

void walk_stack(struct sites *sites, const struct snapshot *snapshot, struct walk *walk)
{
    struct frame_state frame = {snapshot->registers, snapshot->stack};
    walk->depth = 0;
    walk->task = 0;
    walk->inferred = walk->lacked_register = walk->needs_pause = false;
    sites_recycle(sites);
    if (!frame.registers.known || frame.registers.is_32_bit) {
        walk->outcome = frame.registers.known ? OUTCOME_NOT_64_BIT : OUTCOME_OK;
        return;
    }
    uint64_t pc = frame.registers.value[REGISTER_PC];
    struct site *site = sites_get(sites, snapshot->has_called ? key_of_return(pc) : key_of_pc(pc));
    walk->outcome = site ? walk_from(sites, snapshot, site, &frame, walk) : OUTCOME_UNKNOWN_CODE;
}
