/* What a suspended task of Julia's is waiting on. */
#pragma once

#include "code/task_list.h"

struct julia_waits {
    const struct process *process;
    struct steady_reader *reader;
    GHashTable *types; /* by address; each is freed with g_free() */
};

/* Whether the value is a Task. */
bool julia_is_task(struct steady_reader *reader, uint64_t value);

/* `words` are the task's registers and the inner end of its stack. No function keeps a root
 * for a queue of the scheduler's. */
void julia_describe_wait(struct julia_waits *waits, uint64_t queue, bool is_rooted,
                         const uint64_t *words, size_t count, struct task *task);
