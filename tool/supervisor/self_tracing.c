#include "supervisor/self_tracing.h"

#include <signal.h>

#include "base/clock.h"

#define YOUTH (100 * MILLISECOND)

enum {
    MAX_TRIES = 4
};

/* Workers are forked too, and never exec, but those signal their exit and live on. */
static bool has_helper(struct process thread)
{
    g_autoptr(GArray) children = process_children(&thread);
    struct process_stat child;
    pid_t last = children->len ? g_array_index(children, pid_t, children->len - 1) : 0;
    if (!last || !process_stat((struct process){last, last}, &child))
        return false;
    return child.is_only_forked && !child.has_exited &&
           (child.exit_signal != SIGCHLD || clock_read(CLOCK_BOOTTIME) < child.start + YOUTH);
}

/* If we lost the CPU while looking, the thread ran on and the answer is stale. */
bool may_trace_itself(struct process thread)
{
    static uint64_t usual = MILLISECOND;
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        uint64_t start = clock_now();
        if ((thread.tid != thread.pid && has_helper((struct process){thread.pid, thread.pid})) ||
            has_helper(thread))
            return true;
        uint64_t taken = clock_now() - start, allowed = 3 * usual;
        usual = taken < usual ? taken : usual + MIN(taken - usual, usual) / 4;
        if (taken <= allowed)
            return false;
    }
    return true;
}
