/*
 * What the instructions say of execute_ex(), the interpreter's loop, and of the JIT's code. One
 * file per architecture.
 */
#pragma once

#include "code/module.h"
#include "unwind/sites.h"

struct php_loop {
    /* Built by GCC, it keeps the running frame and opline in two registers. If not, that is all. */
    bool is_hybrid;
    unsigned frame_register, opline_register;
    struct range prologue;
    struct rule body;      /* the rule at every instruction between the prologue and the epilogue */
    int32_t outer_slot;    /* where its caller's `frame_register` is, from the CFA; or 0 */
    int32_t frame_pointer; /* on arm64: where that points, likewise */
};

struct php_loop php_loop_describe(struct module *library, uint64_t entry);

/*
 * The loop jumps to the JIT's code, which then runs in the loop's own native frame. False if the
 * code at `pc` is instead a subroutine that other such code has called.
 */
bool php_loop_jit_rule(const struct php_loop *loop, const struct code_reader *reader,
                       struct range jit, uint64_t pc, struct rule *rule);
