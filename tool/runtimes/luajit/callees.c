/*
 * A callee is followed back through the bytecode to where it was loaded, and the IR says what the
 * trace expects there. A set may be too large, which only adds doubt. It must never be too small.
 */
#include "runtimes/luajit/callees.h"

enum {
    FROM_CALLER = 0, /* as a position */
    ITERATOR_SLOTS = 3,
};

static bool sets(struct instruction instruction, unsigned slot)
{
    return sets_one(instruction)
               ? instruction.a == slot
               : sets_many(instruction) && slot >= instruction.a &&
                     (instruction.op != OP_NILS || slot <= operand_d(instruction));
}

struct slot_value {
    uint32_t setter; /* NO_POSITION if there may be more than one */
    uint32_t reach;  /* the last position from which it may yet be used */
};

static struct slot_value value_in(const struct prototype *prototype, uint32_t position,
                                  unsigned slot)
{
    uint32_t setter = position - 1, reach = position;
    while (setter > FROM_CALLER && !sets(prototype_instruction(prototype, setter), slot))
        setter--;
    for (uint32_t at = 1; at < prototype->header.instruction_count; at++) {
        uint32_t target = prototype_jump_target(prototype, at);
        if (target <= setter || target > reach)
            continue;
        if (at < setter)
            return (struct slot_value){NO_POSITION};
        reach = MAX(reach, at);
    }
    for (uint32_t at = position; at < reach; at++)
        if (sets(prototype_instruction(prototype, at), slot))
            return (struct slot_value){NO_POSITION};
    return (struct slot_value){setter, reach};
}

/* Then the trace may have no guard to show where the value is from. */
static bool may_precede_trace(const struct inlined_call *call, struct slot_value value)
{
    return call->joined_at == NO_POSITION ||
           (value.setter < call->joined_at && call->joined_at <= value.reach);
}

/* A function that the trace has stored, or that __index has returned, has no guard of the field's.
 */
static callee_set in_field(const struct trace_ir *ir, uint64_t key)
{
    if (ir->stores_functions || trace_ir_in_metamethod(ir, "__index"))
        return trace_ir_every_callee(ir);
    callee_set guarded = trace_ir_in_field(ir, key);
    return guarded ? guarded | ir->unexplained : trace_ir_callable_objects(ir);
}

static callee_set set_by(struct callee_search *search, const struct inlined_call *call,
                         struct slot_value value, unsigned slot)
{
    const struct prototype *prototype = call->frame.prototype;
    uint32_t position = value.setter;
    struct instruction setter = prototype_instruction(prototype, position);
    if (position == FROM_CALLER && call->has_arguments &&
        slot < prototype->header.parameter_count) {
        struct instruction made =
            prototype_instruction(call->caller->frame.prototype, call->called_at);
        if (made.op == OP_CALL && slot + 1 < made.c)
            return callees_in_slot(search, call->caller, call->called_at,
                                   made.a + FIRST_ARGUMENT + slot);
    }
    if (position == FROM_CALLER || position == NO_POSITION)
        return trace_ir_every_callee(search->ir);
    if (setter.op == OP_MOVE)
        return callees_in_slot(search, call, position, operand_d(setter));
    if (may_precede_trace(call, value))
        return trace_ir_every_callee(search->ir);
    if (setter.op == OP_GET_UPVALUE)
        return trace_ir_in_upvalue(search->ir, search->process, prototype, operand_d(setter));
    uint64_t key = setter.op == OP_GET_GLOBAL || setter.op == OP_GET_FIELD
                       ? prototype_string_operand(prototype, setter)
                       : 0;
    return key ? in_field(search->ir, key) : trace_ir_every_callee(search->ir);
}

callee_set callees_in_slot(struct callee_search *search, const struct inlined_call *call,
                           uint32_t position, unsigned slot)
{
    const struct prototype *prototype = call->frame.prototype;
    if (search->budget < prototype->header.instruction_count || position == 0)
        return trace_ir_every_callee(search->ir);
    search->budget -= prototype->header.instruction_count;
    struct slot_value value = value_in(prototype, position, slot);
    callee_set found = set_by(search, call, value, slot);
    callee_set inherited =
        call->caller || call->replaces_base ? 0 : trace_ir_in_slot(search->ir, slot);
    /* If the trace has loaded it from the slot, its setter ran before the trace began. */
    return inherited && may_precede_trace(call, value) ? inherited : found | inherited;
}

/* These are where tostring, pairs and ipairs lead. */
static callee_set behind_builtins(const struct trace_ir *ir)
{
    return trace_ir_in_metamethod(ir, "__tostring") | trace_ir_in_metamethod(ir, "__pairs") |
           trace_ir_in_metamethod(ir, "__ipairs") | ir->unexplained;
}

/* An iterator that a builtin has made is one too. */
static callee_set iterators(struct callee_search *search, const struct inlined_call *call,
                            uint32_t position, unsigned slot)
{
    const struct prototype *prototype = call->frame.prototype;
    callee_set found = callees_in_slot(search, call, position, slot);
    uint32_t setter = search->budget ? value_in(prototype, position, slot).setter : NO_POSITION;
    if (setter == NO_POSITION || !is_call(prototype_instruction(prototype, setter)) ||
        prototype_instruction(prototype, setter).a != slot)
        return found;
    return callees_of(search, call, setter) == ANY_BUILTIN ? ANY_BUILTIN : found;
}

callee_set callees_of(struct callee_search *search, const struct inlined_call *call,
                      uint32_t position)
{
    const struct trace_ir *ir = search->ir;
    struct instruction instruction = prototype_instruction(call->frame.prototype, position);
    if (is_call(instruction) || is_tail_call(instruction)) {
        callee_set found = callees_in_slot(search, call, position, instruction.a);
        return found | (found & ANY_BUILTIN ? behind_builtins(ir) : 0);
    }
    if (instruction.op == OP_CALL_ITERATOR || instruction.op == OP_NEXT)
        return ANY_BUILTIN | iterators(search, call, position, instruction.a - ITERATOR_SLOTS);
    const char *name = metamethod_of(instruction.op);
    if (!name)
        return 0;
    return trace_ir_in_metamethod(ir, name) | ir->unexplained |
           (strcmp(name, "__le") == 0 ? trace_ir_in_metamethod(ir, "__lt") : 0);
}
