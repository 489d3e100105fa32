/*
 * Rules for code that has no unwind table, read from its instructions. There are two ways, and each
 * reaches code that the other cannot: a function that never returns has only a beginning, and
 * stripped or unannounced code has only an end.
 */
#pragma once

#include "base/range.h"
#include "unwind/rule.h"

/* The rule at each instruction that can be reached from a function's entry. */
struct function_rules;

struct function_rules *function_rules_new(const struct code_reader *code, struct range function);
void function_rules_free(struct function_rules *rules);

/* `pc` is the next instruction to run: for a caller, its return address. */
bool function_rules_at(const struct function_rules *rules, uint64_t pc, struct rule *rule);

/* The rule in a state that was reached from a function's entry. */
struct machine_state;
struct rule machine_rule(const struct machine_state *state);

/* For a caller that has neither a symbol nor a way to return: the entry is guessed. */
bool infer_from_prologue(const struct code_reader *code, uint64_t return_address,
                         struct rule *rule);

/* Looks for a way from `pc` to a return. `seen` covers the instructions that were read. */
bool infer_from_return(const struct code_reader *code, uint64_t pc, bool after_call,
                       struct rule *rule, struct range *seen);

/* Takes a computed jump for a tail call. It may be a switch, so the caller needs other proof. */
bool infer_from_tail_call(const struct code_reader *code, uint64_t pc, bool after_call,
                          struct rule *rule);
