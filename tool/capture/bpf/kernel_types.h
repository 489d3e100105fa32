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

#include "arch/bpf.h"

struct mm_struct {
    unsigned long start_stack;
};

struct inode {
    unsigned short i_mode;
};

struct file {
    struct inode *f_inode;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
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

struct task_struct {
    unsigned char on_cpu;
    struct mm_struct *mm;
    struct files_struct *files;
    unsigned int flags;
    struct task_struct *group_leader, *real_parent;
    struct pid *thread_pid;
    unsigned long sas_ss_sp, sas_ss_size;
    unsigned long min_flt, maj_flt;
    struct thread_struct thread;
};

struct perf_event {
    uint64_t id;
    struct perf_event *parent;
};
