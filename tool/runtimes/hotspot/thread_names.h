/* The whole names of Java threads, of which the JVM gives the kernel only the start. */
#pragma once

#include "base/rate_limit.h"
#include "runtimes/hotspot/heap.h"

struct thread_names {
    const struct hotspot_vm *vm;
    GArray *stacks; /* whose each was, when the list of threads was last read */
    struct rate_limit listings;
    struct java_heap heap;
    bool is_readable;
    int32_t name, java_thread; /* offsets in a Thread; 0 until they are known */
};

void thread_names_init(struct thread_names *names, const struct hotspot_vm *vm);
void thread_names_clear(struct thread_names *names);

/* The name of the thread whose stack holds `sp`, if the kernel's is that one cut short; or NULL. */
char *thread_names_find(struct thread_names *names, uint64_t sp, const char *kernel_name);
