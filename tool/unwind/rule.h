/*
 * A rule says how to get from the registers at one instruction to those of the caller.
 *
 * Nearly all code fits RULE_OFFSET, which is small enough to live in the cache and needs one
 * addition and one load. The rest keep their DWARF expressions. CFA is DWARF's name for the
 * caller's stack pointer.
 */
#pragma once

#include <elfutils/libdw.h>

#include "unwind/outcome.h"
#include "unwind/snapshot.h"

enum rule_kind {
    RULE_NONE,
    RULE_OFFSET,   /* CFA = base + offset, with the return address just below it */
    RULE_INDIRECT, /* as RULE_OFFSET, but CFA = *(base + offset) + addend */
    RULE_INJECTED, /* as RULE_OFFSET, but a signal handler faked the call */
    RULE_POPPED,   /* CFA = sp; the return address is in base or, if that is sp, at sp + offset */
    RULE_GENERAL,  /* DWARF expressions */
    RULE_OVERWRITTEN, /* as RULE_OFFSET, but the frame's slots now hold a catcher's registers */
    RULE_SIGNAL,      /* the kernel saved every register at the stack pointer */
    RULE_ROOT,        /* the first frame of a thread, task or coroutine */
    RULE_IN_FLUX,     /* the stack is being rearranged, so the caller is nowhere to be found */
    RULE_CROSSING,    /* it depends on more than the pc, so the runtime's own walker takes over */
    RULE_LINKED, /* CFA = base + offset, and the return address is still in the link register */
};

struct expression {
    Dwarf_Op *ops;
    size_t count;
};

struct general_rule {
    struct expression cfa;
    struct expression registers[REGISTER_COUNT]; /* empty: unchanged if callee-saved, else lost */
    bool interrupts;                             /* the caller did not call: it was interrupted */
    /* If not 0, they describe a context that the function at this address is about to resume. */
    uint64_t resumer;
};

struct saved_register {
    uint8_t number;
    int8_t words; /* from the CFA */
};

struct rule {
    uint8_t kind;
    uint8_t base;
    uint8_t saved_count;
    bool inferred : 1; /* from instructions or the frame pointer, so its result must be checked */
    bool passes_exception : 1; /* it has a slot for the result, as __builtin_eh_return needs */
    bool is_from_jump : 1;     /* see infer_from_tail_call() */
    int32_t offset;
    saved_set saved_mask;
    saved_set lost_mask; /* callee-saved registers that cannot be recovered */
    struct saved_register saved[CALLEE_SAVED_COUNT];
    union {
        struct {
            int32_t addend;
            int32_t return_shift; /* where a function saves its link register as it likes */
        };
        struct general_rule *general; /* owned */
        struct crossing *crossing;
    };
};

void rule_clear(struct rule *rule);

/* Notes that a register is saved at CFA + offset. False if the rule has no room to say so. */
bool rule_add_saved(struct rule *rule, unsigned number, int64_t offset);

/* Compiles the row that a table has for an address. False if it has none. */
bool rule_from_table(Dwarf_CFI *table, uint64_t address, struct rule *rule);

/* The rule of a function that has pushed the frame pointer and points it there. */
struct rule rule_for_frame_pointer(void);

/* From the CFA, for a rule that has its return address on the stack. */
static inline int64_t rule_return_slot(const struct rule *rule)
{
    return RETURN_SLOT + (HAS_LINK_REGISTER ? (int64_t)rule->return_shift : 0);
}

/* Whether this is the kernel's frame between a signal handler and what it interrupted. */
static inline bool rule_interrupts(const struct rule *rule)
{
    return rule->kind == RULE_SIGNAL || (rule->kind == RULE_GENERAL && rule->general->interrupts);
}
