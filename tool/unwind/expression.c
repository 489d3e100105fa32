#include "unwind/expression.h"

#include <dwarf.h>

enum {
    MAX_DEPTH = 64,
    MAX_STEPS = 1024, /* a branch can loop */
    BRANCH_SIZE = 3,
};

/* Errors are sticky, so that the operations need not check each push and pop. */
struct machine {
    const struct frame_state *frame;
    uint64_t stack[MAX_DEPTH];
    size_t depth;
    enum outcome outcome;
};

static void check(struct machine *machine, enum outcome outcome)
{
    if (machine->outcome == OUTCOME_OK)
        machine->outcome = outcome;
}

static uint64_t fail(struct machine *machine)
{
    check(machine, OUTCOME_BAD_RULE);
    return 0;
}

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth < MAX_DEPTH)
        machine->stack[machine->depth++] = value;
    else
        fail(machine);
}

static uint64_t peek(struct machine *machine, uint64_t below_top)
{
    return below_top < machine->depth ? machine->stack[machine->depth - 1 - below_top]
                                      : fail(machine);
}

static uint64_t pop(struct machine *machine)
{
    return machine->depth > 0 ? machine->stack[--machine->depth] : fail(machine);
}

static void push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
    uint64_t value = 0;
    check(machine, frame_register(machine->frame, number, &value));
    push(machine, value + offset);
}

static void dereference(struct machine *machine, uint64_t size)
{
    uint64_t word = 0;
    check(machine, frame_load(machine->frame, pop(machine), &word));
    push(machine, size < WORD_SIZE ? word & ((UINT64_C(1) << 8 * size) - 1) : word);
}

/* Moves the top entry below the next `count`. */
static void sink_top(struct machine *machine, size_t count)
{
    uint64_t top = peek(machine, 0);
    if (count >= machine->depth) {
        fail(machine);
        return;
    }
    uint64_t *place = &machine->stack[machine->depth - 1 - count];
    memmove(place + 1, place, count * sizeof *place);
    *place = top;
}

static uint64_t combine(struct machine *machine, uint8_t operation)
{
    uint64_t right = pop(machine), left = pop(machine);
    int64_t signed_left = (int64_t)left, signed_right = (int64_t)right;
    /* clang-format off */
    switch (operation) {
    case DW_OP_plus:  return left + right;
    case DW_OP_minus: return left - right;
    case DW_OP_mul:   return left * right;
    case DW_OP_div:   return right == 0 ? fail(machine)
                           : signed_right == -1 ? -left : (uint64_t)(signed_left / signed_right);
    case DW_OP_mod:   return right == 0 ? fail(machine) : left % right;
    case DW_OP_and:   return left & right;
    case DW_OP_or:    return left | right;
    case DW_OP_xor:   return left ^ right;
    case DW_OP_shl:   return right < 64 ? left << right : 0;
    case DW_OP_shr:   return right < 64 ? left >> right : 0;
    case DW_OP_shra:  return signed_left >> (right < 64 ? right : 63);
    case DW_OP_eq:    return signed_left == signed_right;
    case DW_OP_ne:    return signed_left != signed_right;
    case DW_OP_lt:    return signed_left < signed_right;
    case DW_OP_le:    return signed_left <= signed_right;
    case DW_OP_gt:    return signed_left > signed_right;
    case DW_OP_ge:    return signed_left >= signed_right;
    default:          return fail(machine);
    }
    /* clang-format on */
}

static void execute(struct machine *machine, const Dwarf_Op *op, uint64_t cfa)
{
    /* clang-format off */
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:     push(machine, op->atom - DW_OP_lit0); break;
    case DW_OP_const1u ... DW_OP_consts: push(machine, op->number); break;
    case DW_OP_call_frame_cfa:           push(machine, cfa); break;
    case DW_OP_reg0 ... DW_OP_reg31:     push_register(machine, op->atom - DW_OP_reg0, 0); break;
    case DW_OP_regx:                     push_register(machine, op->number, 0); break;
    case DW_OP_breg0 ... DW_OP_breg31:   push_register(machine, op->atom - DW_OP_breg0, op->number); break;
    case DW_OP_bregx:                    push_register(machine, op->number, op->number2); break;
    case DW_OP_deref:                    dereference(machine, WORD_SIZE); break;
    case DW_OP_deref_size:               dereference(machine, op->number); break;
    case DW_OP_dup:                      push(machine, peek(machine, 0)); break;
    case DW_OP_over:                     push(machine, peek(machine, 1)); break;
    case DW_OP_pick:                     push(machine, peek(machine, op->number)); break;
    case DW_OP_drop:                     pop(machine); break;
    case DW_OP_swap:                     sink_top(machine, 1); break;
    case DW_OP_rot:                      sink_top(machine, 2); break;
    case DW_OP_plus_uconst:              push(machine, pop(machine) + op->number); break;
    case DW_OP_neg:                      push(machine, -pop(machine)); break;
    case DW_OP_not:                      push(machine, ~pop(machine)); break;
    case DW_OP_abs:                      push(machine, peek(machine, 0) >> 63 ? -pop(machine) : pop(machine)); break;
    case DW_OP_nop:
    case DW_OP_stack_value:              break;
    default:                             push(machine, combine(machine, op->atom));
    }
    /* clang-format on */
}

/* A branch counts in bytes. libdw gives an operation that it added itself the offset -1. */
static size_t branch_target(const struct expression *expression, const Dwarf_Op *branch)
{
    int64_t target = (int64_t)branch->offset + BRANCH_SIZE + (int16_t)branch->number;
    size_t index = 0;
    while (index < expression->count && (int64_t)expression->ops[index].offset < target)
        index++;
    return index;
}

static bool yields_address(const struct expression *expression)
{
    uint8_t last = expression->ops[expression->count - 1].atom;
    return last != DW_OP_stack_value && last != DW_OP_regx &&
           (last < DW_OP_reg0 || last > DW_OP_reg31);
}

enum outcome expression_evaluate(const struct expression *expression,
                                 const struct frame_state *frame, uint64_t cfa,
                                 struct expression_result *result)
{
    struct machine machine = {.frame = frame};
    for (size_t next = 0, steps = 0; next < expression->count && machine.outcome == OUTCOME_OK;) {
        const Dwarf_Op *op = &expression->ops[next++];
        if (++steps > MAX_STEPS)
            fail(&machine);
        else if (op->atom != DW_OP_skip && op->atom != DW_OP_bra)
            execute(&machine, op, cfa);
        else if (op->atom == DW_OP_skip || pop(&machine) != 0)
            next = branch_target(expression, op);
    }
    result->value = pop(&machine);
    result->is_address = machine.outcome == OUTCOME_OK && yields_address(expression);
    return machine.outcome;
}
