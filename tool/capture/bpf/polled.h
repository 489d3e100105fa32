/*
 * For BPF programs. The kernel's frames tell most waits apart, but a poll may be a sleep, or a
 * socket's timeout. Its descriptor must be looked at now, since it may soon be closed.
 */
#pragma once

#include "capture/bpf/kernel_types.h"
#include "capture/bpf/records.h"

enum {
    FILE_TYPE_MASK = 0170000,
    FILE_TYPE_SOCKET = 0140000,
    FILE_TYPE_PIPE = 0010000,
};

static __always_inline enum polled polled_descriptor(struct task_struct *task, uint32_t fd)
{
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = NULL;
    if (fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
    unsigned type = BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE_MASK;
    return type == FILE_TYPE_SOCKET ? POLLED_SOCKET
           : type == FILE_TYPE_PIPE ? POLLED_PIPE
                                    : POLLED_UNKNOWN;
}

/* For the current task, which is leaving its CPU. */
static __always_inline enum polled what_is_polled(struct task_struct *task)
{
    const volatile struct user_registers *user = (void *)bpf_task_pt_regs(task);
    uint64_t list = 0;
    uint32_t fd;
    int count = count_polled(user, &list);
    if (count == 0)
        return POLLED_NOTHING;
    return count == 1 && bpf_probe_read_user(&fd, sizeof fd, (void *)list) == 0
               ? polled_descriptor(task, fd)
               : POLLED_UNKNOWN;
}
