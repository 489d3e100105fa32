/* Functions that are never run. unwind_test.c makes stacks out of the places marked in them. */

.macro function name
    .p2align 4, 0xcc
    .globl \name
    .type \name, @function
\name:
.endm

/* An object, so that it is not taken for a function. */
.macro place name
    .globl \name
    .type \name, @object
\name:
.endm

.macro end name
    .size \name, . - \name
.endm

.text

function root
    .cfi_startproc
    .cfi_undefined rip
    call *%rax
place in_root
    hlt
    .cfi_endproc
end root

/* As Julia's start_task. */
function task_root
    .cfi_startproc
    .cfi_return_column rbp
    .cfi_undefined rip
    .cfi_undefined rbp
    call *%rax
place in_task_root
    hlt
    .cfi_endproc
end task_root

/* One word of locals. */
function plain
    .cfi_startproc
    sub $8, %rsp
    .cfi_def_cfa_offset 16
    call *%rax
place in_plain
    add $8, %rsp
    .cfi_def_cfa_offset 8
    ret
    .cfi_endproc
end plain

function framed
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register rbp
    sub $16, %rsp
    call *%rax
place in_framed
    leave
    .cfi_def_cfa rsp, 8
place framed_returning
    ret
    .cfi_endproc
end framed

/* Its last instruction is a call, so its return address is the start of the next function. */
function never_returns
    .cfi_startproc
    sub $24, %rsp
    .cfi_def_cfa_offset 32
    call *%rax
    .cfi_endproc
end never_returns
    .globl neighbour
    .type neighbour, @function
neighbour:
    .cfi_startproc
    ret
    .cfi_endproc
end neighbour

/* The CFA depends on the pc: rsp + 8, and 8 more from the eleventh byte of each stub. */
function stub
    .cfi_startproc
    .cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22
    .fill 11, 1, 0x90
place stub_has_pushed
    .fill 5, 1, 0x90
    .cfi_endproc
end stub

function endless_expression
    .cfi_startproc
    .cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff
    ud2
    .cfi_endproc
end endless_expression

function like_vfork
    .cfi_startproc
    pop %rdi
    .cfi_def_cfa_offset 0
    .cfi_register rip, rdi
place in_vfork
    syscall
    .cfi_endproc
end like_vfork

/* As musl's and Go's. */
function vfork_without_table
    pop %rdx
    syscall
place in_vfork_without_table
    push %rdx
    ret
end vfork_without_table

/* glibc ends its table before the system call, since no rule fits both parent and child. */
function like_clone
    mov $435, %eax
    syscall
place in_clone
    ret
end like_clone

/* As in musl, it has no table. */
function restorer
    mov $15, %rax
    syscall
end restorer
place in_sigreturn

function lying_table
    .cfi_startproc
    push %rbx
    push %r12
place in_lying_table
    pop %r12
    pop %rbx
    ret
    .cfi_endproc
end lying_table

/* As OpenBLAS's kernels: no table, no frame pointer, and a stack realigned after a loop. */
function realigning
    sub $24, %rsp
    mov %rbx, (%rsp)
    mov %rbp, 8(%rsp)
    mov %rsp, %rbx
1:  sub $4096, %rsp
    dec %rcx
    jnz 1b
    and $-4096, %rsp
    xor %ebp, %ebp
place in_realigning
    jmp in_realigning
end realigning

/* As OpenSSL's AES-GCM, whose own helper leaves rax alone. */
function scratch_based
    .cfi_startproc
    mov %rsp, %rax
    .cfi_def_cfa_register rax
    and $-128, %rsp
    call neighbour
place in_scratch_based
    mov %rax, %rsp
    ret
    .cfi_endproc
end scratch_based

/* With no symbol, only the way to its return tells. */
    .p2align 4, 0xcc
place in_nameless
    dec %rcx
    jnz in_nameless
    add $16, %rsp
    pop %rbp
    ret

/* The call does not return, and the return that follows is another function's. */
    .p2align 4, 0xcc
place before_abort
    call *%rax
    push %rbx
    pop %rbx
    ret

/* As PCRE2's subroutines, which keep their return addresses in registers or their caller's frame. */
    .p2align 4, 0xcc
    pop %r8
place in_popped_to_register
    push %r8
    ret

    pop 8(%rsp)
    call *%rax
place in_popped_to_frame
    push 8(%rsp)
    ret

place in_popped_to_heap
    mov (%r12), %rax
    mov %rax, 8(%rsp)
    push 8(%rsp)
    ret

/* Nothing can be learnt from this. */
    .p2align 4, 0xcc
place in_opaque
    jmp *%rax

.section .note.GNU-stack, "", @progbits
