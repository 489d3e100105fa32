#include "record/events.h"

#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/progress.h"

/*
 * Since Linux 6.12, a thread that asks for short turns gets a busy CPU sooner, though no more of
 * it. A paused thread waits for us, so that is worth asking for. Older kernels ignore it.
 */
static void ask_for_short_turns(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes;
    enum {
        RESET_ON_FORK = 1
    };
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.flags = RESET_ON_FORK;
    attributes.runtime = 200 * MICROSECOND;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void events_open(struct events *events, int exits)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    prctl(PR_SET_TIMERSLACK, MICROSECOND);
    ask_for_short_turns();

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigset_t handled;
    sigemptyset(&handled);
    const int numbers[] = {SIGCHLD, SIGINT, SIGTERM, SIGQUIT, SIGTSTP};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        sigaddset(&handled, numbers[i]);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaddset(&handled, SIGHUP);
    sigset_t before;
    sigprocmask(SIG_BLOCK, &handled, &before);
    *events = (struct events){signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC), before, exits};
}

static void read_signals(struct events *events)
{
    struct signalfd_siginfo received[8];
    ssize_t size = read(events->signals, received, sizeof received);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *received; i++) {
        if (received[i].ssi_signo == SIGTSTP) {
            events->should_suspend = true;
        } else if (received[i].ssi_signo != SIGCHLD) {
            events->ending_signal = (int)received[i].ssi_signo;
            events->was_typed = received[i].ssi_code == SI_KERNEL;
        }
    }
}

void events_close(struct events *events)
{
    read_signals(events); /* one that came as we were ending has had its effect */
    close(events->signals);
    sigprocmask(SIG_SETMASK, &events->blocked_before, NULL);
    signal(SIGPIPE, SIG_DFL);
}

void events_suspend_if_asked(struct events *events)
{
    if (!events->should_suspend)
        return;
    events->should_suspend = false;
    progress_clear();
    raise(SIGSTOP);
}

void events_wait(struct events *events, int fd, uint64_t deadline)
{
    struct pollfd sources[] = {
        {events->signals, POLLIN}, {events->has_exits ? -1 : events->exits, POLLIN}, {fd, POLLIN}};
    uint64_t now = clock_now(), wait = deadline > now ? deadline - now : 0;
    struct timespec timeout = {(time_t)(wait / SECOND), (long)(wait % SECOND)};
    if (ppoll(sources, G_N_ELEMENTS(sources), &timeout, NULL) <= 0)
        return;
    if (sources[0].revents)
        read_signals(events);
    events->has_exits |= sources[1].revents != 0;
}
