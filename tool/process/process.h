/* A live process, seen from outside. Any read can fail, since it may exit or change at any time. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

struct process {
    pid_t pid;
    pid_t tid; /* a thread that was alive lately: the main one may have exited, taking /proc/PID */
};

/* Returns how many bytes it read. */
size_t process_read(const struct process *process, uint64_t address, void *bytes, size_t size);

static inline bool process_read_all(const struct process *process, uint64_t address, void *bytes,
                                    size_t size)
{
    return process_read(process, address, bytes, size) == size;
}

#define PROCESS_READ(process, address, object) \
    process_read_all(process, address, object, sizeof *(object))

/* Reads several stretches, of `size` bytes in all, one after another. */
bool process_gather(const struct process *process, const struct iovec *stretches, size_t count,
                    void *bytes, size_t size);

/* A block from g_malloc(), or NULL if any of it is unreadable or it is implausibly large. */
void *process_copy(const struct process *process, uint64_t address, uint64_t size);

/* The contents of a file in the process's /proc folder, or NULL. */
char *process_file(const struct process *process, const char *name, size_t *size);

/* An entry of the auxiliary vector, or 0. */
uint64_t process_auxiliary(const struct process *process, uint64_t type);

/* The name of the thread `tid`, or NULL. */
char *process_thread_name(const struct process *process);

/* The id that the thread `tid` has in its own pid namespace, or 0. */
pid_t process_inner_tid(const struct process *process);

/* Whether the thread `tid` is gone, or only waits to be reaped. */
bool process_thread_has_exited(const struct process *process);

/* Whether no signal would wake it, which is the mark of a wait for storage. */
bool process_thread_sleeps_deeply(const struct process *process);

struct process_stat {
    uint64_t start;     /* on CLOCK_BOOTTIME */
    uint64_t children;  /* the CPU time of those that it has waited for */
    uint64_t in_kernel; /* that of the thread itself, by the kernel's ticks */
    int exit_signal;
    int cpu;                         /* on which it last ran */
    bool has_exited, is_only_forked; /* and has not called exec */
    bool is_kernel_worker;           /* io_uring's, which has no user side */
    pid_t parent;
};

bool process_stat(struct process thread, struct process_stat *stat);

/* Far quicker than listing them. 0 if the process is gone. */
size_t process_thread_count(pid_t pid);

/* Arrays of pid_t, empty if there are none. The children are those of the thread `tid`. */
GArray *process_threads(pid_t pid);
GArray *process_children(const struct process *process);

/* For process_last_id(). */
int process_open_last_id(void);

/* The last id that was given out, so one read says whether anything is new. 0 if it is unknown. */
long process_last_id(int fd);

/* Finds the process that `id` names, or says why it cannot be observed and what to do about it. */
bool process_open(struct process *process, pid_t id, GError **error);

/* The debugger or tracer that holds the thread `tid`, or 0. */
pid_t process_tracer(const struct process *process);

/* Says why a ptrace or a read of its memory was refused. */
void process_explain_refusal(const struct process *process, GError **error);

#define YAMA_SCOPE "/proc/sys/kernel/yama/ptrace_scope"

/* The number in a file such as /proc/sys/kernel/..., or `absent`. */
long kernel_setting(const char *path, long absent);
