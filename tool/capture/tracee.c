#include "capture/tracee.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/*
 * Attaching waits for an exec in that process to finish; the exec waits for its other threads to be
 * reaped; and those that we have attached, only we can reap. A timer's signal breaks the circle.
 */
static GHashTable *volatile awaited_while_attaching;

static void reap_awaited(int signal_number G_GNUC_UNUSED)
{
    if (!awaited_while_attaching)
        return;
    int saved = errno;
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, awaited_while_attaching);
    for (void *key; g_hash_table_iter_next(&threads, &key, NULL);) {
        pid_t tid = GPOINTER_TO_INT(key);
        bool is_main_thread = tgkill(tid, tid, 0) == 0 || errno != ESRCH;
        siginfo_t state = {0};
        if (!is_main_thread &&
            waitid(P_PID, tid, &state, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 && state.si_pid &&
            state.si_code != CLD_TRAPPED)
            waitpid(tid, NULL, WNOHANG | __WALL);
    }
    errno = saved;
}

static void *start_timer(void *unused)
{
    const struct timeval interval = {.tv_usec = 100000};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = reap_awaited, .sa_flags = SA_RESTART},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
    return unused;
}

bool tracee_is_possible(void)
{
    return ptrace(PTRACE_CONT, getpid(), NULL, NULL) != 0 && errno == ESRCH;
}

bool tracee_interrupt(struct process thread, GHashTable *awaited)
{
    static GOnce started = G_ONCE_INIT;
    g_once(&started, start_timer, NULL);

    awaited_while_attaching = awaited;
    bool attached = ptrace(PTRACE_SEIZE, thread.tid, NULL, NULL) == 0;
    awaited_while_attaching = NULL;
    /*
     * Around an exec, a thread takes its process's id and a request can be lost. So one that cannot
     * be attached may be ours already, and one that has just been attached may have another id.
     */
    if (ptrace(PTRACE_INTERRUPT, thread.tid, NULL, NULL) == 0)
        return true;
    return attached && ptrace(PTRACE_INTERRUPT, thread.pid, NULL, NULL) == 0;
}

void tracee_release(const siginfo_t *stop)
{
    bool is_signal = stop->si_status >> 8 == 0;
    ptrace(PTRACE_DETACH, stop->si_pid, NULL, is_signal ? (long)stop->si_status : 0L);
}
