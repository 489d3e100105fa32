/* The facts of x86-64 that portable code goes by. BPF programs read this file too. */
#pragma once

#include <stdint.h>

/* In DWARF's numbering. */
enum {
    X86_RAX,
    X86_RDX,
    X86_RCX,
    X86_RBX,
    X86_RSI,
    X86_RDI,
    X86_RBP,
    X86_RSP,
    X86_R8,
    X86_R9,
    X86_R10,
    X86_R11,
    X86_R12,
    X86_R13,
    X86_R14,
    X86_R15,
    X86_RIP,
    REGISTER_COUNT,
    REGISTER_SP = X86_RSP,
    REGISTER_FP = X86_RBP,
    REGISTER_PC = X86_RIP,
    REGISTER_LINK = X86_RIP, /* the column in which tables have the return address */
    REGISTER_RESULT = X86_RAX,
    REGISTER_ARGUMENT_1 = X86_RDI,
    REGISTER_ARGUMENT_2 = X86_RSI,
    REGISTER_ARGUMENT_3 = X86_RDX,
    REGISTER_ARGUMENT_4 = X86_RCX,
};

typedef uint32_t register_set;
typedef uint16_t saved_set; /* holds any set of callee-saved ones */

#define REGISTER_BIT(number) (UINT32_C(1) << (number))
#define ALL_REGISTERS (REGISTER_BIT(REGISTER_COUNT) - 1)
#define CALLEE_SAVED                                                         \
    (REGISTER_BIT(X86_RBX) | REGISTER_BIT(X86_RBP) | REGISTER_BIT(X86_R12) | \
     REGISTER_BIT(X86_R13) | REGISTER_BIT(X86_R14) | REGISTER_BIT(X86_R15))

#define HAS_LINK_REGISTER 0
#define STOPS_SHOW_FAULTS 1       /* a tracer can tell that a thread has just left a page fault */
#define CODE_ADDRESS(word) (word) /* return addresses are not signed */

enum {
    CALLEE_SAVED_COUNT = 6,
    WORD_SIZE = 8,
    RETURN_SLOT = -WORD_SIZE, /* from the CFA, where a call puts its return address */
    ELF_MACHINE = 62,
    RED_ZONE_BYTES = 128, /* below the stack pointer, and a function's own until it calls */
    PAGE_BYTES = 4096,
    MAX_INSTRUCTION_SIZE = 15,
    INSTRUCTION_ALIGNMENT = 1,
    SYSTEM_CALL_SIZE = 2,
    BREAKPOINT_SIZE = 8, /* what perf events want as the length of one on an instruction */
};

/* The relocations of data, by their width. */
enum {
    RELOCATION_64 = 1,
    RELOCATION_32 = 10,
    RELOCATION_32_SIGNED = 11,
    RELOCATION_64_FROM_PC = 24,
    RELOCATION_32_FROM_PC = 2,
};

/* Where the C libraries keep the values of a thread's keys, from its thread pointer. */
enum {
    GLIBC_THREAD = 0,
    GLIBC_VALUES = 0x318, /* in struct pthread's specific_1stblock */
    GLIBC_KEY_SIZE = 16,
    MUSL_THREAD = 0,
    MUSL_VALUES_POINTER = 0x80,
};

#define GLIBC_LOADER "/lib64/ld-linux-x86-64.so.2"
