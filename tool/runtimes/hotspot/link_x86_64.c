/*
 * The frames are as HotSpot's frame_x86.hpp has them. Java code preserves no register but rbp, and
 * compiled code uses that for anything. The interpreter is called with its Method in rbx and the
 * caller's stack pointer in r13. That is not the address above the return address, since it moves
 * the return address to make room for local variables.
 */
#include "runtimes/hotspot/link.h"

#include "arch/x86_64/emulate.h"

enum {
    MAX_STEPS = 20000,
    FIRST_WITH_CLASS_SLOT = 9, /* which comes after the method's */
};

/* From rbp, in an interpreted frame. */
enum {
    RETURN_ADDRESS_SLOT = WORD_SIZE,
    CALLER_FP_SLOT = 0,
    CALLER_SP_SLOT = -1 * WORD_SIZE,
    METHOD_SLOT = -3 * WORD_SIZE,
    BYTECODE_SLOT = -8 * WORD_SIZE,
};

/* The emulator follows what callee-saved registers held at first, so their symbols are borrowed. */
enum {
    RETURN_ADDRESS = X86_R12,
    CALLER_FP = X86_RBP,
    CALLER_SP = X86_R13,
    METHOD = X86_RBX,
    OWN_FP = X86_R14,
};

const struct spot current_bytecode = {true, false, X86_R13, 0};
const unsigned direct_call_size = 5;

static struct spot value_at(unsigned base, int32_t offset)
{
    return (struct spot){true, false, base, offset};
}

static struct spot word_at(unsigned base, int32_t offset)
{
    return (struct spot){true, true, base, offset};
}

struct spot saved_bytecode(const struct hotspot_vm *vm)
{
    return word_at(X86_RBP, BYTECODE_SLOT + (vm->version < FIRST_WITH_CLASS_SLOT ? WORD_SIZE : 0));
}

/* For a frame that ends with the caller's rbp and the return address, at that register's offset. */
static struct link link_ending_at(unsigned base, int32_t end)
{
    return (struct link){word_at(base, end - WORD_SIZE), value_at(base, end),
                         word_at(base, end - 2 * WORD_SIZE)};
}

struct link link_of_sized_frame(int32_t size)
{
    struct link link = link_ending_at(X86_RSP, size);
    if (size <= WORD_SIZE)
        link =
            (struct link){word_at(X86_RSP, 0), value_at(X86_RSP, WORD_SIZE), value_at(X86_RBP, 0)};
    return link;
}

struct link link_of_interpreted_frame(void)
{
    return (struct link){word_at(X86_RBP, RETURN_ADDRESS_SLOT), word_at(X86_RBP, CALLER_SP_SLOT),
                         word_at(X86_RBP, CALLER_FP_SLOT), .method = word_at(X86_RBP, METHOD_SLOT),
                         .has_bytecode = true};
}

struct link link_of_call_stub(void)
{
    return link_ending_at(X86_RBP, 2 * WORD_SIZE);
}

static void put(struct machine_state *state, uint32_t base, int32_t offset, uint32_t symbol)
{
    state->slots[state->slot_count++] = (struct slot){{base, offset}, {symbol}};
}

static struct machine_state state_at_entrance(uint64_t pc, enum entrance entrance)
{
    struct machine_state state = {.pc = pc};
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        state.registers[number].symbol = NO_SYMBOL;
    state.registers[X86_RSP].symbol = X86_RSP;
    if (entrance == ENTRANCE_BYTECODE) {
        state.registers[X86_RBP].symbol = OWN_FP;
        put(&state, OWN_FP, RETURN_ADDRESS_SLOT, RETURN_ADDRESS);
        put(&state, OWN_FP, CALLER_FP_SLOT, CALLER_FP);
        put(&state, OWN_FP, CALLER_SP_SLOT, CALLER_SP);
        put(&state, OWN_FP, METHOD_SLOT, METHOD);
        return state;
    }
    state.registers[X86_RBP].symbol = CALLER_FP;
    put(&state, X86_RSP, 0, RETURN_ADDRESS);
    if (entrance == ENTRANCE_METHOD) {
        state.registers[X86_RBX].symbol = METHOD;
        state.registers[X86_R13].symbol = CALLER_SP;
    }
    return state;
}

/* The registers that are likeliest to be known in a caller come first. */
static struct spot find_in_register(const struct machine_state *state, struct value value)
{
    const uint32_t choices[] = {REGISTER_BIT(X86_RSP), REGISTER_BIT(X86_RBP), CALLEE_SAVED,
                                ALL_REGISTERS};
    for (size_t i = 0; i < G_N_ELEMENTS(choices) && !value.loaded; i++)
        for (unsigned base = 0; base < GENERAL_REGISTERS; base++)
            if ((choices[i] & REGISTER_BIT(base)) &&
                value_is_from(state->registers[base], value.symbol))
                return value_at(base, value.offset - state->registers[base].offset);
    return (struct spot){0};
}

static struct spot find_word(const struct machine_state *state, struct value address)
{
    struct spot spot = find_in_register(state, address);
    bool is_popped = spot.base == X86_RSP && spot.offset < 0;
    return spot.exists && !is_popped ? word_at(spot.base, spot.offset) : (struct spot){0};
}

static struct spot find(const struct machine_state *state, uint32_t symbol)
{
    struct value value = {symbol};
    for (unsigned i = 0; i < state->slot_count; i++) {
        struct spot spot = find_word(state, state->slots[i].address);
        if (spot.exists && value_equal(state->slots[i].content, value))
            return spot;
    }
    return find_in_register(state, value);
}

static bool link_of_state(const struct machine_state *state, enum entrance entrance,
                          struct link *link)
{
    if (value_equal(state->registers[X86_RBP], (struct value){OWN_FP})) {
        *link = link_of_interpreted_frame();
        return true;
    }
    *link = (struct link){find(state, RETURN_ADDRESS), find(state, CALLER_SP),
                          find(state, CALLER_FP), .method = find(state, METHOD), .inferred = true};
    if (entrance == ENTRANCE_CALL) {
        link->sp = find_in_register(state, (struct value){X86_RSP, WORD_SIZE});
        /* Stubs that deliver exceptions overwrite it with the pc that threw. */
        if (!link->pc.exists)
            link->pc = find_word(state, (struct value){X86_RSP});
    }
    return link->pc.exists && link->sp.exists;
}

struct search {
    struct emulator emulator;
    struct range code;
    GHashTable *visited;
    GArray *pending; /* of struct machine_state, to be tried in order from `next` on */
    guint next;
};

static void search_init(struct search *search, const struct code_reader *reader, struct range code)
{
    emulator_init(&search->emulator, reader);
    search->code = code;
    search->visited = g_hash_table_new(NULL, NULL);
    search->pending = g_array_new(FALSE, FALSE, sizeof(struct machine_state));
    search->next = 0;
}

static void search_clear(struct search *search)
{
    g_hash_table_unref(search->visited);
    g_array_unref(search->pending);
}

typedef struct search Search;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

static bool visit(struct search *search, uint64_t pc)
{
    return range_holds(search->code, pc) && g_hash_table_add(search->visited, GSIZE_TO_POINTER(pc));
}

static void postpone(struct search *search, struct machine_state state, uint64_t pc)
{
    state.pc = pc;
    g_array_append_val(search->pending, state);
}

static bool resume(struct search *search, struct machine_state *state)
{
    if (search->next == search->pending->len)
        return false;
    *state = g_array_index(search->pending, struct machine_state, search->next++);
    return true;
}

/* Runs to the pc or to the end of a path, and notes the first instruction that it passes over. */
static bool run_to(struct search *search, struct machine_state *state, uint64_t pc, GArray *gaps)
{
    while (state->pc != pc) {
        uint64_t target;
        if (!visit(search, state->pc))
            return false;
        enum flow flow = emulate(&search->emulator, state, &target);
        if (flow == FLOW_BRANCH || flow == FLOW_JUMP)
            postpone(search, *state, target);
        if (flow != FLOW_NEXT && flow != FLOW_CALL && flow != FLOW_BRANCH) {
            g_array_append_val(gaps, state->pc);
            return false;
        }
    }
    return true;
}

static int compare_descending(const void *left, const void *right)
{
    uint64_t one = *(const uint64_t *)left, other = *(const uint64_t *)right;
    return (one < other) - (one > other);
}

/* Code that nothing before it leads to is another entrance, or a subroutine of the interpreter. */
bool link_from_entrance(const struct code_reader *reader, struct range code, enum entrance entrance,
                        uint64_t pc, struct link *link)
{
    g_auto(Search) search;
    search_init(&search, reader, code);
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    struct machine_state state = state_at_entrance(code.start, entrance);

    while (!run_to(&search, &state, pc, gaps)) {
        if (resume(&search, &state))
            continue;
        if (gaps->len == 0 || g_hash_table_size(search.visited) > MAX_STEPS)
            return false;
        g_array_sort(gaps, compare_descending);
        state = state_at_entrance(g_array_index(gaps, uint64_t, gaps->len - 1),
                                  entrance == ENTRANCE_CALL ? ENTRANCE_CALL : ENTRANCE_BYTECODE);
        g_array_set_size(gaps, gaps->len - 1);
    }
    return link_of_state(&state, entrance, link);
}
