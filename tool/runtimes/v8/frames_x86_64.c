/*
 * V8's frames all have a frame pointer, but much of its time goes to code that has no frame, or
 * none yet: bytecode handlers, builtins, prologues. Following the frame pointer from there would
 * skip the caller. The general inference does not fit either, because V8's functions pop their
 * callers' arguments, and some build or drop their frames in a builtin.
 *
 * So this runs ahead from the pc until the code shows which is the case. It may drop a frame, and
 * then it has one now. Or it builds one, returns or jumps away, and then the top of the stack at
 * that point is the return address. Nothing need be known of where the function starts.
 *
 * A wrong "no frame" finds no return address, and the walk falls back on the frame pointer. A wrong
 * "frame" would go unnoticed, so it is never the answer to a doubt.
 */
#include "runtimes/v8/frames.h"

#include "arch/x86_64/emulate.h"

enum {
    MAX_STEPS = 4000
};

const struct v8_registers v8_registers = {X86_RDI, X86_RSI, X86_R9};

enum finding {
    FOUND_NOTHING,
    FOUND_CALL,     /* the path goes on, but is less telling than one without calls */
    FOUND_DOUBT,    /* no frame, and no telling where the return address is */
    FOUND_DISPATCH, /* a computed jump: a tail call, or else a switch */
    FOUND_SWITCH,
    FOUND_NO_FRAME,
    FOUND_FRAME,
};

struct path {
    struct machine_state state;
    struct value top; /* where the return address is, if this path finds no frame */
    bool has_called;
};

struct search {
    struct emulator emulator;
    enum v8_stage stage;
    GHashTable *visited;
    GQueue paths;
};

static bool read_at(const struct search *search, uint64_t address, void *bytes, size_t size)
{
    const struct code_reader *code = search->emulator.code;
    return code->read(code->context, address, bytes, size) == size;
}

/* The instruction that was just emulated. */
static const uint8_t *bytes_at(const struct search *search, uint64_t pc)
{
    return search->emulator.page + (pc - search->emulator.page_start);
}

/*
 * Baseline code starts by calling a builtin that builds its frame, with the one argument in r12:
 * Sparkplug passes the bytecode array, after the frame's size; Liftoff, the function's index.
 */
static bool is_prologue_call(const struct search *search, uint64_t call)
{
    uint8_t before[15];
    if (!read_at(search, call - sizeof before, before, sizeof before))
        return false;
    return (before[0] == 0xbb && before[5] == 0x49 && before[6] == 0xbc) ||
           (before[9] == 0x41 && before[10] == 0xbc) || memcmp(before + 12, "\x45\x33\xe4", 3) == 0;
}

static enum finding judge_last_instruction(const struct search *search, const uint8_t *bytes)
{
    bytes += bytes[0] == 0x3e;   /* notrack */
    bytes += bytes[0] >> 4 == 4; /* a REX prefix */
    if (bytes[0] != 0xff || (bytes[1] >> 3 & 7) != 4)
        return FOUND_NOTHING;
    bool is_through_table = bytes[1] == 0x24;
    return search->stage == V8_PAST_PROLOGUE_STAYS ||
                   (search->stage == V8_PAST_PROLOGUE && is_through_table)
               ? FOUND_SWITCH
               : FOUND_DISPATCH;
}

static enum finding judge_frame_pointer(struct path *path)
{
    struct value sp = path->state.registers[REGISTER_SP], fp = path->state.registers[REGISTER_FP];
    if (fp.loaded || value_is_from(sp, REGISTER_FP))
        return FOUND_FRAME;
    if (!value_equal(fp, sp))
        return FOUND_NOTHING;
    path->top = sp;
    path->top.offset += WORD_SIZE;
    return FOUND_NO_FRAME;
}

static enum finding follow(struct search *search, struct path *path)
{
    struct machine_state *state = &path->state;
    while (g_hash_table_size(search->visited) < MAX_STEPS &&
           g_hash_table_add(search->visited, GSIZE_TO_POINTER(state->pc))) {
        uint64_t pc = state->pc, target;
        path->top = state->registers[REGISTER_SP];
        enum flow flow = emulate(&search->emulator, state, &target);
        if (state->pc == pc)
            break;
        if (flow == FLOW_LOST)
            return judge_last_instruction(search, bytes_at(search, pc));
        if (flow == FLOW_RETURN)
            return FOUND_NO_FRAME;
        if (flow == FLOW_CALL && search->stage == V8_PAST_PROLOGUE_STAYS)
            return FOUND_FRAME; /* and what follows a call that never returns may be other code */
        if (flow == FLOW_CALL)
            return !path->has_called && is_prologue_call(search, pc) ? FOUND_NO_FRAME : FOUND_CALL;

        enum finding finding = judge_frame_pointer(path);
        if (finding != FOUND_NOTHING)
            return finding;
        if (flow == FLOW_BRANCH) {
            struct path *other = g_memdup2(path, sizeof *path);
            other->state.pc = target;
            g_queue_push_head(&search->paths, other);
        } else if (flow == FLOW_JUMP) {
            state->pc = target;
        }
    }
    return FOUND_NOTHING;
}

/* Where the return address is now. Builtins move it as they change a tail call's arguments. */
static struct value return_address(const struct path *path)
{
    const struct slot *slot = machine_slot_at(&path->state, path->top);
    if (slot || !value_is_from(path->top, REGISTER_SP))
        return slot ? slot->content : (struct value){.symbol = NO_SYMBOL};
    return (struct value){.symbol = REGISTER_SP, .place = path->top.offset, .loaded = true};
}

static bool makes_sense(struct value place)
{
    return place.offset == 0 &&
           (place.loaded ? place.symbol == REGISTER_SP && place.place >= 0
                         : place.symbol < GENERAL_REGISTERS && place.symbol != REGISTER_SP);
}

static struct rule rule_without_frame(struct value place)
{
    if (!place.loaded)
        return (struct rule){.kind = RULE_POPPED, .base = place.symbol};
    return (struct rule){
        .kind = RULE_OFFSET, .base = REGISTER_SP, .offset = place.place + WORD_SIZE};
}

/* Tries every path without a call before any with one. Gives the most telling finding. */
static enum finding explore(struct search *search, struct path *best)
{
    enum finding most = FOUND_NOTHING;
    while (most < FOUND_NO_FRAME && !g_queue_is_empty(&search->paths)) {
        g_autofree struct path *path = g_queue_pop_head(&search->paths);
        enum finding finding = follow(search, path);
        if ((finding == FOUND_DISPATCH || finding == FOUND_NO_FRAME) &&
            !makes_sense(return_address(path)))
            finding = FOUND_DOUBT;
        if (finding > most) {
            most = finding;
            *best = *path;
        }
        if (finding == FOUND_CALL) {
            path->has_called = true;
            g_queue_push_tail(&search->paths, g_steal_pointer(&path));
        }
    }
    return most;
}

/* V8 keeps no register but the frame pointer across a call. */
static struct rule as_inferred(struct rule rule)
{
    rule.inferred = true;
    rule.lost_mask = CALLEE_SAVED & ~REGISTER_BIT(REGISTER_FP);
    return rule;
}

struct rule v8_rule_with_frame(void)
{
    return as_inferred(rule_for_frame_pointer());
}

void v8_frame_rule(const struct code_reader *code, site_key key, enum v8_stage stage,
                   struct rule *rule)
{
    struct search search = {.stage = stage, .visited = g_hash_table_new(NULL, NULL)};
    emulator_init(&search.emulator, code);
    struct path path = {machine_at(key_pc(key)), .has_called = key_is_return(key)};
    path.state.keeps_any_value = true;
    g_queue_push_head(&search.paths, g_memdup2(&path, sizeof path));
    enum finding finding = explore(&search, &path);
    g_queue_clear_full(&search.paths, g_free);
    g_hash_table_unref(search.visited);

    /* Code that calls and never comes back, to throw or to deoptimise, does so from a frame. */
    if (finding == FOUND_FRAME || finding == FOUND_SWITCH || finding == FOUND_CALL ||
        (finding == FOUND_NOTHING && key_is_return(key)))
        *rule = v8_rule_with_frame();
    else
        *rule =
            as_inferred(finding > FOUND_DOUBT ? rule_without_frame(return_address(&path)) : *rule);
}

/* Code that has no such instructions calls a builtin for them, or takes over a frame in mid-loop.
 */
uint32_t v8_prologue_end(struct cursor instructions, bool always_has_frame)
{
    enum {
        LONGEST_PROLOGUE = 256,
        LONGEST_CALL = 64
    };
    static const uint8_t builds[] = {0x55, 0x48, 0x89, 0xe5};
    const uint8_t *found =
        memmem(instructions.at, MIN(instructions.left, LONGEST_PROLOGUE), builds, sizeof builds);
    return found && (always_has_frame || found == instructions.at)
               ? (uint32_t)(found - instructions.at + sizeof builds)
           : always_has_frame ? LONGEST_CALL
                              : UINT32_MAX;
}
