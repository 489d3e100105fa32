/* For BPF programs: a thread's registers, as the kernel of arm64 keeps them. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "arch/machine.h"

/* libbpf finds this one's place by its name. It is as of the thread's last switch. */
struct thread_struct {
    struct {
        unsigned long tp_value;
    } uw;
};

#define THREAD_POINTER(task) BPF_CORE_READ(task, thread.uw.tp_value)

/* These are part of the kernel's ABI, so they have their real layouts. */

struct user_registers {
    uint64_t x[REGISTER_SP], sp, pc, state;
    uint64_t first_argument;
    int32_t call;
};

struct signal_context {
    uint64_t flags, link;
    uint64_t stack_start, stack_flags, stack_size;
    uint64_t mask[17], fault_address;
    uint64_t x[REGISTER_SP], sp, pc;
};

enum {
    PERF_SP = REGISTER_SP,
    STATE_32_BIT = 0x10,
    STATE_LEVEL = 0xc, /* the bits that are 0 outside the kernel */
    SIGNAL_CONTEXT_ALIGNMENT = 16,
};

/* They are read in place, since a program has only 512 bytes of stack. */
static __always_inline void copy_user_registers(uint64_t *next,
                                                const volatile struct user_registers *user)
{
#pragma unroll
    for (int number = 0; number < REGISTER_SP; number++)
        next[number] = user->x[number];
    next[REGISTER_SP] = user->sp;
    next[REGISTER_PC] = user->pc;
}

static __always_inline bool is_64_bit(const volatile struct user_registers *user)
{
    return !(user->state & STATE_32_BIT);
}

static __always_inline bool has_user_side(const volatile struct user_registers *user)
{
    return user->pc;
}

static __always_inline bool is_in_kernel(const volatile struct user_registers *interrupted)
{
    return interrupted->state & STATE_LEVEL;
}

/* How many descriptors are in the list of a poll, or 0 for a select of none; otherwise -1. */
static __always_inline int count_polled(const volatile struct user_registers *user, uint64_t *list)
{
    enum {
        PSELECT = 72,
        PPOLL = 73,
    };
    int32_t call = is_64_bit(user) ? user->call : 0;
    *list = user->first_argument;
    if (call == PPOLL)
        return (int)user->x[1];
    return call == PSELECT && (int)*list == 0 ? 0 : -1;
}
