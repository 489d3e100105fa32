/*
 * The frames are as HotSpot's frame_aarch64.hpp has them in Java 17. Java code preserves no
 * register but x29, and compiled code uses that and x30 for anything. The interpreter is called
 * with its Method in x12 and the caller's stack pointer in x13.
 */
#include "arch/aarch64/emulate.h"
#include "runtimes/hotspot/link.h"

enum {
    MAX_STEPS = 20000,
    LONGEST_EXIT = 32 * INSTRUCTION_SIZE,
};

/* From x29, in an interpreted frame. */
enum {
    RETURN_ADDRESS_SLOT = WORD_SIZE,
    CALLER_FP_SLOT = 0,
    CALLER_SP_SLOT = -1 * WORD_SIZE,
    METHOD_SLOT = -3 * WORD_SIZE,
    BYTECODE_SLOT = -9 * WORD_SIZE,
};

enum {
    METHOD = 12,
    CALLER_SP = 13,
    BYTECODE = 22,
};

const struct spot current_bytecode = {true, false, BYTECODE, 0};
const unsigned direct_call_size = INSTRUCTION_SIZE;

static struct spot value_at(unsigned base, int32_t offset)
{
    return (struct spot){true, false, base, offset};
}

static struct spot word_at(unsigned base, int32_t offset)
{
    return (struct spot){true, true, base, offset};
}

struct spot saved_bytecode(const struct hotspot_vm *vm G_GNUC_UNUSED)
{
    return word_at(REGISTER_FP, BYTECODE_SLOT);
}

/* For a frame that ends with the caller's x29 and the return address, at that register's offset. */
static struct link link_ending_at(unsigned base, int32_t end)
{
    return (struct link){word_at(base, end - WORD_SIZE), value_at(base, end),
                         word_at(base, end - 2 * WORD_SIZE)};
}

struct link link_of_sized_frame(int32_t size)
{
    return size > 0 ? link_ending_at(REGISTER_SP, size)
                    : (struct link){value_at(REGISTER_LINK, 0), value_at(REGISTER_SP, 0),
                                    value_at(REGISTER_FP, 0)};
}

struct link link_of_interpreted_frame(void)
{
    return (struct link){word_at(REGISTER_FP, RETURN_ADDRESS_SLOT),
                         word_at(REGISTER_FP, CALLER_SP_SLOT), word_at(REGISTER_FP, CALLER_FP_SLOT),
                         .method = word_at(REGISTER_FP, METHOD_SLOT), .has_bytecode = true};
}

struct link link_of_call_stub(void)
{
    return link_ending_at(REGISTER_FP, 2 * WORD_SIZE);
}

/* Whether the interpreter has just dropped its frame, so that x29 is the caller's already. */
static bool has_left_frame(const struct code_reader *reader, struct range code, uint64_t pc)
{
    for (uint64_t at = pc - INSTRUCTION_SIZE; at >= code.start && pc - at < LONGEST_EXIT;
         at -= INSTRUCTION_SIZE) {
        struct instruction one = instruction_at(reader, at);
        if (instruction_ends_run(&one))
            break;
        if (one.written & REGISTER_BIT(REGISTER_FP))
            return one.operation == OP_LOAD;
    }
    return false;
}

/* An entry fills its frame from the bottom up, points x29 at the top, and then saves x13. */
static bool link_in_method_entry(const struct code_reader *reader, struct range code, uint64_t pc,
                                 struct link *link)
{
    bool has_fp = false;
    for (uint64_t at = code.start; at < pc; at += INSTRUCTION_SIZE) {
        struct instruction one = instruction_at(reader, at);
        if (!has_fp && one.written & REGISTER_BIT(REGISTER_FP)) {
            if (one.operation != OP_ADD || one.amount == 0) /* a frame of another kind */
                return false;
            has_fp = true;
        } else if (has_fp && one.operation == OP_STORE &&
                   (one.data[0] == CALLER_SP || one.data[1] == CALLER_SP)) {
            *link = link_of_interpreted_frame();
            return !has_left_frame(reader, code, pc);
        }
    }
    *link = has_fp ? link_of_interpreted_frame() : link_of_sized_frame(0);
    link->sp = value_at(CALLER_SP, 0);
    link->method = value_at(METHOD, 0);
    link->has_bytecode = false;
    link->inferred = true;
    return true;
}

/* The registers that are likeliest to be known in a caller come first. */
static struct spot find_in_register(const struct machine_state *state, struct value value)
{
    for (int base = REGISTER_SP; base >= 0; base--)
        if (value_is_from(state->registers[base], value.symbol))
            return value_at(base, value.offset - state->registers[base].offset);
    return (struct spot){0};
}

static struct spot find(const struct machine_state *state, uint8_t symbol)
{
    for (const struct slot *slot = state->slots; slot < state->slots + state->slot_count; slot++) {
        struct spot spot = find_in_register(state, slot->address);
        if (spot.exists && !(spot.base == REGISTER_SP && spot.offset < 0) &&
            value_equal(slot->content, (struct value){symbol}))
            return word_at(spot.base, spot.offset);
    }
    return find_in_register(state, (struct value){symbol});
}

/* Runs to the pc from one entrance, along every branch. */
static bool run_to(const struct code_reader *reader, struct range code, GHashTable *visited,
                   struct machine_state *state, uint64_t pc)
{
    g_autoptr(GArray) untried = g_array_new(FALSE, FALSE, sizeof *state);
    for (guint next = 0; state->pc != pc;) {
        if (!range_holds(code, state->pc) || g_hash_table_size(visited) >= MAX_STEPS ||
            !g_hash_table_add(visited, GSIZE_TO_POINTER(state->pc))) {
            if (next == untried->len)
                return false;
            *state = g_array_index(untried, struct machine_state, next++);
            continue;
        }
        struct instruction one = instruction_at(reader, state->pc);
        machine_apply(state, &one);
        if (one.operation == OP_BRANCH) {
            g_array_append_val(untried, *state);
            g_array_index(untried, struct machine_state, untried->len - 1).pc = one.target;
        } else if (instruction_ends_run(&one)) {
            state->pc = one.target;
        }
    }
    return true;
}

bool link_from_entrance(const struct code_reader *reader, struct range code, enum entrance entrance,
                        uint64_t pc, struct link *link)
{
    if (entrance == ENTRANCE_METHOD)
        return link_in_method_entry(reader, code, pc, link);
    if (entrance == ENTRANCE_BYTECODE) {
        *link = link_of_interpreted_frame();
        return !has_left_frame(reader, code, pc);
    }
    /* Code that nothing before it leads to is another entrance. */
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    for (uint64_t start = code.start; start <= pc && g_hash_table_size(visited) < MAX_STEPS;
         start += INSTRUCTION_SIZE) {
        struct machine_state state = machine_at(start);
        if (g_hash_table_contains(visited, GSIZE_TO_POINTER(start)) ||
            !run_to(reader, code, visited, &state, pc))
            continue;
        *link = (struct link){find(&state, REGISTER_LINK),
                              find_in_register(&state, (struct value){REGISTER_SP}),
                              find(&state, REGISTER_FP), .inferred = true};
        return link->pc.exists && link->sp.exists;
    }
    return false;
}
