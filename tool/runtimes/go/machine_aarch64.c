/*
 * A Go function with a frame keeps its return address at the bottom of it, and its caller's frame
 * pointer just below that. Each function that leaves its stack has its own way to find that frame
 * again, and the walk goes the same way. The layouts are those of Go's src/runtime/runtime2.go.
 */
#include <dwarf.h>

#include "arch/aarch64/decoder.h"
#include "runtimes/go/machine.h"

enum {
    INJECTED_BYTES = 16, /* in which the signal handler has kept the link register */
    LONGEST_OPENING = 8 * INSTRUCTION_SIZE,
    LONGEST_SWITCH = 256 * INSTRUCTION_SIZE,

    G_REGISTER = 28, /* points to the record of the running goroutine, or of the thread's stack */
    G_STACK_END = 8,
    G_THREAD = 48,
    G_SP = 56,
};

const char *const go_entry_points[] = {"_rt0_arm64_linux", NULL};

static struct expression from_register(unsigned number, int64_t offset, bool is_value)
{
    Dwarf_Op ops[] = {{DW_OP_bregx, number, offset}, {DW_OP_stack_value}};
    return (struct expression){g_memdup2(ops, sizeof ops), 1 + is_value};
}

static struct rule rule_for_injected(int32_t size)
{
    struct general_rule *general = g_new0(struct general_rule, 1);
    general->interrupts = true;
    general->cfa = from_register(REGISTER_SP, size + INJECTED_BYTES, true);
    general->registers[REGISTER_LINK] = from_register(REGISTER_SP, size, false);
    general->registers[REGISTER_PC] = from_register(REGISTER_SP, 0, false);
    return (struct rule){RULE_GENERAL, .general = general};
}

/* Callers are looked up by the last byte of their call. */
static bool is_caller(const struct go_frame *frame)
{
    return frame->address % INSTRUCTION_SIZE;
}

static uint64_t next_pc(const struct go_frame *frame)
{
    return frame->address + is_caller(frame);
}

static struct rule rule_by_instructions(const struct go_code *go, const struct go_frame *frame)
{
    struct rule rule = {RULE_IN_FLUX};
    struct function_rules *rules = function_rules_new(&go->code, frame->function.range);
    function_rules_at(rules, next_pc(frame), &rule);
    function_rules_free(rules);
    return rule;
}

/* Assembly that calls C makes more room later, which leaves the return address where it was. */
static int32_t opening_size(const struct go_code *go, const struct go_frame *frame)
{
    uint64_t start = frame->function.range.start;
    for (uint64_t pc = start; frame->size && pc < MIN(frame->address, start + LONGEST_OPENING);
         pc += INSTRUCTION_SIZE) {
        int32_t size = go_table_frame_size(go->table, &frame->function, pc);
        if (size > 0)
            return MIN(size, frame->size);
    }
    return frame->size;
}

struct rule go_rule_for_frame(const struct go_code *go, const struct go_frame *frame)
{
    int32_t size = frame->size, opening = opening_size(go, frame);
    if (frame->is_injected) /* its own edges are not described */
        return size && is_caller(frame) ? rule_for_injected(size) : (struct rule){RULE_IN_FLUX};
    if (g_str_equal(frame->function.name, "crosscall2")) /* which has a frame as C's are */
        return rule_by_instructions(go, frame);
    struct rule rule = {size ? RULE_OFFSET : RULE_LINKED, REGISTER_SP, .offset = size,
                        .lost_mask =
                            CALLEE_SAVED & ~(REGISTER_BIT(G_REGISTER) | REGISTER_BIT(REGISTER_FP)),
                        .return_shift = -opening - RETURN_SLOT};
    struct instruction next = instruction_at(&go->code, frame->address);
    bool is_saving = next.operation == OP_STORE && next.data[0] == REGISTER_FP;
    if (size && !is_saving && !rule_add_saved(&rule, REGISTER_FP, -opening - WORD_SIZE))
        rule.lost_mask |= REGISTER_BIT(REGISTER_FP);
    return rule;
}

static bool sets_sp(const struct instruction *one)
{
    return one->operation == OP_ADD && one->to == REGISTER_SP && one->from != REGISTER_SP;
}

/* What the instructions of a function that leaves its stack say, for one of them. */
struct journey {
    bool has_left, will_return; /* the stack pointer is set before it, and after it */
    bool has_called;            /* through a register, since the stack pointer was last set */
    int64_t current_goroutine;  /* the field of a thread's record from which it takes that back */
};

static struct journey read_journey(const struct stack_switch *self)
{
    struct journey journey = {0};
    struct range range = self->frame.function.range;
    bool is_past_end = false;
    for (uint64_t pc = range.start; pc < MIN(range.end, range.start + LONGEST_SWITCH);
         pc += INSTRUCTION_SIZE) {
        struct instruction one = instruction_at(&self->go->code, pc);
        if (one.operation == OP_LOAD && one.data[0] == G_REGISTER)
            journey.current_goroutine = one.amount;
        if (pc < next_pc(&self->frame)) {
            journey.has_left |= sets_sp(&one);
            journey.has_called &= !sets_sp(&one);
            journey.has_called |= one.operation == OP_CALL && !one.target;
        } else if (!is_past_end) {
            journey.will_return |= sets_sp(&one);
            is_past_end = instruction_ends_run(&one) && !one.target;
        }
    }
    return journey;
}

/* Loads from a structure, and then from wherever that leads. */
static enum outcome follow(const struct frame_state *frame, uint64_t *word, const int64_t *fields,
                           size_t count)
{
    enum outcome outcome = OUTCOME_OK;
    for (size_t i = 0; i < count && outcome == OUTCOME_OK; i++)
        outcome = frame_load(frame, *word + fields[i], word);
    return outcome;
}

/* It pushes the goroutine and how deep that is. Or it has stayed, and pushes 0 and an address. */
static enum outcome leave_c(const struct frame_state *frame, uint64_t *home)
{
    uint64_t sp = frame->registers.value[REGISTER_SP], g, end;
    enum outcome outcome = frame_load(frame, sp, &g);
    if (outcome == OUTCOME_OK)
        outcome = frame_load(frame, sp + WORD_SIZE, home);
    if (outcome != OUTCOME_OK || !g)
        return outcome;
    if ((outcome = frame_load(frame, g + G_STACK_END, &end)) == OUTCOME_OK)
        *home = end - *home;
    return outcome;
}

/* Finds the bottom of the function's own frame. */
static enum outcome find_home(const struct stack_switch *self, const struct frame_state *frame,
                              uint64_t *home)
{
    const char *name = self->frame.function.name;
    struct journey journey = read_journey(self);
    *home = frame->registers.value[REGISTER_SP];
    if (!journey.has_left || !journey.will_return)
        return OUTCOME_OK;
    if (g_str_equal(name, "runtime.asmcgocall"))
        return journey.has_called ? leave_c(frame, home) : OUTCOME_RUNTIME_IN_FLUX;
    if (g_str_equal(name, "runtime.systemstack")) {
        const int64_t fields[] = {G_THREAD, journey.current_goroutine, G_SP};
        enum outcome outcome = frame_register(frame, G_REGISTER, home);
        return outcome == OUTCOME_OK ? follow(frame, home, fields, G_N_ELEMENTS(fields)) : outcome;
    }
    enum outcome outcome = frame_register(frame, REGISTER_FP, home);
    *home += WORD_SIZE;
    return outcome;
}

/* In a large program the call may go by way of a stub of the linker's, which no table has. */
static bool is_called_from(const struct stack_switch *self, uint64_t return_address)
{
    struct instruction call = instruction_at(&self->go->code, return_address - INSTRUCTION_SIZE);
    return call.operation == OP_CALL && call.target &&
           (call.target == self->frame.function.range.start ||
            !go_table_function(self->go->table, call.target, &(struct go_function){0}));
}

enum outcome go_cross_stacks(const struct stack_switch *self, uint64_t bias,
                             struct frame_state *frame, struct walk *walk)
{
    struct registers *registers = &frame->registers;
    uint64_t home = registers->value[REGISTER_SP], pc = 0;
    enum outcome outcome = self->frame.size ? find_home(self, frame, &home) : OUTCOME_OK;
    walk->lacked_register |= outcome == OUTCOME_UNKNOWN_REGISTER;
    if (outcome != OUTCOME_OK)
        return outcome;
    if (self->frame.size)
        outcome = frame_load(frame, home, &pc);
    else /* known only before it has called anything */
        frame_register(frame, REGISTER_LINK, &pc);
    if (outcome != OUTCOME_OK || !is_called_from(self, pc - bias))
        return outcome == OUTCOME_OK ? OUTCOME_RUNTIME_IN_FLUX : outcome;
    registers->value[REGISTER_SP] = home + self->frame.size;
    registers->value[REGISTER_PC] = pc;
    registers->known &=
        REGISTER_BIT(G_REGISTER) | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC);
    return OUTCOME_OK;
}
