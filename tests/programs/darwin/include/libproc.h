#pragma once

#include <stdint.h>
#include <sys/stat.h>

#define PROC_PIDTASKINFO 4

struct proc_taskinfo {
    int pti_threadnum;
};

static inline int proc_pidinfo(int pid, int flavor, uint64_t argument, void *buffer, int size)
{
    (void)pid, (void)flavor, (void)argument;
    struct stat tasks;
    if (stat("/proc/self/task", &tasks) != 0)
        return 0;
    *(struct proc_taskinfo *)buffer = (struct proc_taskinfo){tasks.st_nlink - 2};
    return size;
}
