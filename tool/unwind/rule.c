#include "unwind/rule.h"

#include <dwarf.h>
#include <glib.h>
#include <stdlib.h>

enum {
    FURTHEST_RETURN_SLOT = 1 << 28
};

void rule_clear(struct rule *rule)
{
    if (rule->kind == RULE_GENERAL) {
        g_free(rule->general->cfa.ops);
        for (unsigned number = 0; number < REGISTER_COUNT; number++)
            g_free(rule->general->registers[number].ops);
        g_free(rule->general);
    }
    *rule = (struct rule){0};
}

bool rule_add_saved(struct rule *rule, unsigned number, int64_t offset)
{
    int64_t words = offset / WORD_SIZE;
    if (offset % WORD_SIZE != 0 || words < INT8_MIN || words > INT8_MAX)
        return false;
    rule->saved[rule->saved_count++] = (struct saved_register){number, words};
    rule->saved_mask |= REGISTER_BIT(number);
    return true;
}

struct rule rule_for_frame_pointer(void)
{
    struct rule rule = {.kind = RULE_OFFSET, .base = REGISTER_FP, .offset = 2 * WORD_SIZE};
    rule_add_saved(&rule, REGISTER_FP, -rule.offset);
    return rule;
}

/* A table row as libdw gives it: every rule in the form of an expression. */
struct row {
    struct general_rule rules;
    Dwarf_Op storage[REGISTER_COUNT][3];
    bool has_no_caller;
    bool is_linked; /* the return address is where the call put it, in a register */
};

static bool read_row(Dwarf_Frame *frame, struct row *row)
{
    struct general_rule *rules = &row->rules;
    int column = dwarf_frame_info(frame, NULL, NULL, &rules->interrupts);
    if (column < 0 || column >= REGISTER_COUNT)
        return false;
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        struct expression *rule = &rules->registers[number];
        if (dwarf_frame_register(frame, number, row->storage[number], &rule->ops, &rule->count))
            return false;
    }
    /* With no operations, libdw means "undefined" if it gives a pointer, else "unchanged". */
    struct expression *return_address = &rules->registers[REGISTER_PC];
    /* A task's first frame may name another column only so as to mark both undefined. */
    if (return_address->count == 0 && column != REGISTER_PC)
        *return_address = rules->registers[column];
    row->has_no_caller = return_address->count == 0 && return_address->ops;
    row->is_linked = HAS_LINK_REGISTER && return_address->count == 0 && !return_address->ops;
    if (HAS_LINK_REGISTER && return_address->count == 0 && column != REGISTER_LINK)
        return false; /* libdw takes a scratch register that has no rule for undefined */
    if (row->is_linked) {
        static Dwarf_Op link[] = {{DW_OP_bregx, REGISTER_LINK}, {DW_OP_stack_value}};
        *return_address = (struct expression){link, G_N_ELEMENTS(link)};
    }
    return row->has_no_caller || (dwarf_frame_cfa(frame, &rules->cfa.ops, &rules->cfa.count) == 0 &&
                                  rules->cfa.count > 0 && return_address->count > 0);
}

static bool is_cfa_plus(const struct expression *rule, int64_t *offset)
{
    if (rule->count == 0 || rule->ops[0].atom != DW_OP_call_frame_cfa)
        return false;
    *offset = rule->count == 2 ? (int64_t)rule->ops[1].number : 0;
    return rule->count == 1 || (rule->count == 2 && rule->ops[1].atom == DW_OP_plus_uconst);
}

static bool is_cfa_itself(const struct expression *rule)
{
    return rule->count == 0 || (rule->count == 2 && rule->ops[0].atom == DW_OP_call_frame_cfa &&
                                rule->ops[1].atom == DW_OP_stack_value);
}

static bool compile_offset_rule(const struct general_rule *row, bool is_linked, struct rule *rule)
{
    const Dwarf_Op *cfa = row->cfa.ops;
    int64_t offset = RETURN_SLOT;
    if (row->interrupts || row->cfa.count != 1 || cfa->atom != DW_OP_bregx ||
        cfa->number >= REGISTER_PC || (int64_t)cfa->number2 != (int32_t)cfa->number2 ||
        !is_cfa_itself(&row->registers[REGISTER_SP]) ||
        !(is_linked || is_cfa_plus(&row->registers[REGISTER_PC], &offset)) ||
        (HAS_LINK_REGISTER ? offset != offset % FURTHEST_RETURN_SLOT : offset != RETURN_SLOT))
        return false;

    /* The table of glibc's lazy binder leaves out what the PLT has pushed, the link among it. */
    int64_t missed = cfa->number == REGISTER_SP ? MAX(offset - RETURN_SLOT, 0) : 0;
    *rule = (struct rule){.kind = is_linked ? RULE_LINKED : RULE_OFFSET,
                          .base = cfa->number,
                          .offset = (int32_t)(cfa->number2 + missed),
                          .return_shift = (int32_t)(offset - missed - RETURN_SLOT)};
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        const struct expression *saved = &row->registers[number];
        if ((CALLEE_SAVED & REGISTER_BIT(number)) && saved->count > 0 &&
            !(is_cfa_plus(saved, &offset) && rule_add_saved(rule, number, offset - missed)))
            return false;
    }
    return true;
}

static struct expression copy_expression(struct expression from)
{
    return (struct expression){g_memdup2(from.ops, from.count * sizeof *from.ops), from.count};
}

/* A runtime may move its fault handler to the thread's stack, with no other mark on its frame. */
static bool spares_red_zone(const struct general_rule *row)
{
    int64_t offset;
    return RED_ZONE_BYTES > 0 && is_cfa_plus(&row->registers[REGISTER_PC], &offset) &&
           offset < -RED_ZONE_BYTES;
}

static struct rule compile_general_rule(const struct general_rule *row)
{
    struct general_rule *general = g_new0(struct general_rule, 1);
    general->interrupts = row->interrupts || spares_red_zone(row);
    general->cfa = copy_expression(row->cfa);
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        general->registers[number] = copy_expression(row->registers[number]);
    return (struct rule){.kind = RULE_GENERAL, .general = general};
}

bool rule_from_table(Dwarf_CFI *table, uint64_t address, struct rule *rule)
{
    Dwarf_Frame *frame;
    if (!table || dwarf_cfi_addrframe(table, address, &frame) != 0)
        return false;

    struct row row;
    bool usable = read_row(frame, &row);
    if (usable && row.has_no_caller)
        *rule = (struct rule){.kind = RULE_ROOT};
    else if (usable && !compile_offset_rule(&row.rules, row.is_linked, rule))
        *rule = compile_general_rule(&row.rules);
    int64_t offset;
    if (usable && !row.has_no_caller)
        rule->passes_exception = is_cfa_plus(&row.rules.registers[REGISTER_RESULT], &offset);
    free(frame);
    return usable;
}
