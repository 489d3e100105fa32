#include "supervisor/self_tracing.h"

#include <signal.h>

#include "base/clock.h"

#define YOUTH (100 * MILLISECOND)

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

bool may_trace_itself(struct process thread)
{
    return (thread.tid != thread.pid && has_helper((struct process){thread.pid, thread.pid})) ||
           has_helper(thread);
}
