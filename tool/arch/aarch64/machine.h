/* The facts of arm64 that portable code goes by. BPF programs read this file too. */
#pragma once

#include <stdint.h>

/* In DWARF's numbering, which is also that of perf, ptrace and a signal's frame. */
enum {
    A64_X8 = 8, /* has the number of a system call */
    A64_IP0 = 16,
    A64_IP1,
    A64_FIRST_SAVED = 19,
    REGISTER_FP = 29,
    REGISTER_LINK, /* where a call puts its return address */
    REGISTER_SP,
    REGISTER_PC,
    REGISTER_COUNT,
    REGISTER_RESULT = 0,
    REGISTER_ARGUMENT_1 = 0,
    REGISTER_ARGUMENT_2,
    REGISTER_ARGUMENT_3,
    REGISTER_ARGUMENT_4,
};

typedef uint64_t register_set;
typedef uint32_t saved_set; /* holds any set of callee-saved ones */

#define REGISTER_BIT(number) (UINT64_C(1) << (number))
#define ALL_REGISTERS (REGISTER_BIT(REGISTER_COUNT) - 1)
#define CALLEE_SAVED (REGISTER_BIT(REGISTER_LINK) - REGISTER_BIT(A64_FIRST_SAVED))

#define HAS_LINK_REGISTER 1
#define STOPS_SHOW_FAULTS 0

/* Less its signature. This is XPACLRI, which does nothing on a processor that cannot sign. */
#define CODE_ADDRESS(word)                                  \
    ({                                                      \
        register uint64_t stripped __asm__("x30") = (word); \
        __asm__("hint #7" : "+r"(stripped));                \
        stripped;                                           \
    })

enum {
    CALLEE_SAVED_COUNT = 11,
    WORD_SIZE = 8,
    RETURN_SLOT = -WORD_SIZE, /* from the CFA, unless a rule shifts it */
    ELF_MACHINE = 183,
    RED_ZONE_BYTES = 0,
    PAGE_BYTES = 4096, /* the smallest: what is mapped must go by getpagesize() */
    INSTRUCTION_SIZE = 4,
    INSTRUCTION_ALIGNMENT = INSTRUCTION_SIZE,
    SYSTEM_CALL_SIZE = INSTRUCTION_SIZE,
    BREAKPOINT_SIZE = INSTRUCTION_SIZE,
};

/* The relocations of data, by their width. */
enum {
    RELOCATION_64 = 257,
    RELOCATION_32 = 258,
    RELOCATION_32_SIGNED = RELOCATION_32,
    RELOCATION_64_FROM_PC = 260,
    RELOCATION_32_FROM_PC = 261,
};

/*
 * Where the C libraries keep the values of a thread's keys. Their structures end at the thread
 * pointer, and vary in size. A miss only has a recipe take its slower way.
 */
enum {
    GLIBC_THREAD = -0x740,
    GLIBC_VALUES = 0x118,
    GLIBC_KEY_SIZE = 16,
    MUSL_THREAD = -200,
    MUSL_VALUES_POINTER = 0x70,
};

#define GLIBC_LOADER "/lib/ld-linux-aarch64.so.1"
