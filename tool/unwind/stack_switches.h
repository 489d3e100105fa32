/*
 * Code that does not return to its caller: longjmp, the last step of a throw, a switch between
 * coroutines. Its table, if it has one, either ignores that or describes where it is going, so a
 * step by the table lands just after a call and is wrong all the same. Such code is known by its
 * instructions: it loads the stack pointer with a value that is not its own, and then leaves.
 *
 *   Before the load     The caller is where it was, less the registers that are already replaced.
 *   Once it has stored  into the stack that it is going to, that may be over one of its callers.
 *   After the load      The caller is the context that it resumes, if that was suspended by a call
 *                       to the same function. Otherwise it has none.
 */
#pragma once

#include "base/range.h"
#include "unwind/sites.h"

/* A quick look at the bytes around a site, which rules out nearly all code. */
bool switch_may_be_near(const struct code_reader *code, site_key key);

/*
 * Corrects the rule that a table gave, or gives one. False if the site is not in such code.
 * `function` is empty if its extent is unknown.
 */
bool switch_rule(const struct code_reader *code, struct range function, site_key key,
                 struct rule *rule);

/* The rule for the context that the code at `pc` goes on to, in the function at `entry`. */
struct rule switch_resumed_rule(const struct code_reader *code, uint64_t entry, uint64_t pc);

/* Whether a function is made to be returned into, and then returns to an address that it finds. */
bool arch_is_return_hook(const struct code_reader *code, struct range function);
