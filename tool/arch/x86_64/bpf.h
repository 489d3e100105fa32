/* For BPF programs: a thread's registers, as the kernel of x86-64 keeps them. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "arch/machine.h"

/* libbpf finds this one's place by its name. */
struct thread_struct {
    unsigned long fsbase;
};

#define THREAD_POINTER(task) BPF_CORE_READ(task, thread.fsbase)

/* These are part of the kernel's ABI, so they have their real layouts. */

struct user_registers {
    uint64_t r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    uint64_t orig_ax, ip, cs, flags, sp, ss;
};

struct signal_context {
    uint64_t flags, link;
    uint64_t stack_start, stack_flags, stack_size;
    uint64_t r8_to_r15[8], di, si, bp, bx, dx, ax, cx, sp, ip;
};

enum {
    PERF_SP = 7,
    CODE_SEGMENT_64_BIT = 0x33,
    PRIVILEGE_LEVEL = 3, /* the bits of a code segment that are 0 in the kernel */
    SIGNAL_CONTEXT_ALIGNMENT = 16,
};

/* In perf's order. They are read in place, since a program has only 512 bytes of stack. */
static __always_inline void copy_user_registers(uint64_t *next,
                                                const volatile struct user_registers *user)
{
    *next++ = user->ax, *next++ = user->bx, *next++ = user->cx, *next++ = user->dx;
    *next++ = user->si, *next++ = user->di, *next++ = user->bp, *next++ = user->sp;
    *next++ = user->ip, *next++ = user->r8, *next++ = user->r9, *next++ = user->r10;
    *next++ = user->r11, *next++ = user->r12, *next++ = user->r13, *next++ = user->r14;
    *next = user->r15;
}

static __always_inline bool has_user_side(const volatile struct user_registers *user)
{
    return user->sp && user->ip;
}

static __always_inline bool is_64_bit(const volatile struct user_registers *user)
{
    return *(const volatile uint16_t *)&user->cs == CODE_SEGMENT_64_BIT;
}

static __always_inline bool is_in_kernel(const volatile struct user_registers *interrupted)
{
    return (interrupted->cs & PRIVILEGE_LEVEL) == 0;
}

/* How many descriptors are in the list of a poll, or 0 for a select of none; otherwise -1. */
static __always_inline int count_polled(const volatile struct user_registers *user, uint64_t *list)
{
    enum {
        POLL = 7,
        SELECT = 23,
        PSELECT = 270,
        PPOLL = 271,
    };
    uint64_t call = is_64_bit(user) ? user->orig_ax : 0;
    *list = user->di;
    if (call == POLL || call == PPOLL)
        return (int)user->si;
    return (call == SELECT || call == PSELECT) && (int)*list == 0 ? 0 : -1;
}
