/* The recorder's ids for the threads of a process in another pid namespace. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct thread_ids;

struct thread_ids *thread_ids_new(pid_t pid, uint64_t inner_pid);
void thread_ids_free(struct thread_ids *ids);

/* Lets the next unknown id cause one more look at /proc. */
void thread_ids_may_have_changed(struct thread_ids *ids);

/* A thread that ended before it was ever looked up gets an id above all real ones. */
uint64_t thread_ids_translate(struct thread_ids *ids, uint64_t inner_tid);
