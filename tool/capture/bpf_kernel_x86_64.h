/*
 * For BPF programs: the few of the kernel's types that they read. Only the names matter, since
 * libbpf finds each field's place in the running kernel when it loads a program.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

struct mm_struct {
    unsigned long start_stack;
};

struct vm_area_struct {
    unsigned long vm_end;
    struct file *vm_file;
};

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct thread_struct {
    unsigned long fsbase;
};

struct task_struct {
    unsigned char on_cpu;
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    unsigned long sas_ss_sp, sas_ss_size;
    unsigned long min_flt, maj_flt;
    struct thread_struct thread;
};

struct perf_event {
    uint64_t id;
    struct perf_event *parent;
};

/* The rest are part of the kernel's ABI, so these are their real layouts. */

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
    CODE_SEGMENT_64_BIT = 0x33,
    PRIVILEGE_LEVEL = 3, /* the bits of a code segment that are 0 in the kernel */
    RED_ZONE = 128,
    SIGNAL_CONTEXT_ALIGNMENT = 16,
};
