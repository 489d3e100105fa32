/* Functions for oversized.c that are beyond the unwinder's limits. Each calls its argument. */

.macro begin name
    .globl \name
    .type \name, @function
\name:
.endm

.macro end name
    .size \name, . - \name
.endm

.macro with_frame_rule name, bytes:vararg
    begin \name
    .cfi_startproc
    push %rax
    .cfi_escape 0x0f, \bytes /* DW_CFA_def_cfa_expression */
    call *%rdi
    pop %rax
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
    end \name
.endm

    .text

/* DW_OP_skip, to itself. */
with_frame_rule looping_rule, 3, 0x2f, 0xfd, 0xff

/* DW_OP_lit0, and DW_OP_skip back to it. */
with_frame_rule stacking_rule, 4, 0x30, 0x2f, 0xfc, 0xff

/* It has no table, and its call is 250,000 instructions from either end. */
begin long_function
    push %rax
    .fill 250000, 1, 0x90
    call *%rdi
    .fill 250000, 1, 0x90
    pop %rax
    ret
end long_function

/* It is too large to be read from its entry, but its call is close to its return. */
begin huge_function
    push %rax
    jmp 1f
    .fill 1 << 20, 1, 0xcc
1:  call *%rdi
    pop %rax
    ret
end huge_function

/* Two stacks of 40,000 frames, each with an address of its own. */
begin many_calls
    .cfi_startproc
    call 2f
    call 3f
    ret
.irp label, 2, 3
\label:
    .rept 40000
    call 1f
    ret
1:
    .endr
    jmp *%rdi
.endr
    .cfi_endproc
end many_calls

    .section .note.GNU-stack, "", @progbits
