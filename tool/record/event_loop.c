#include "record/event_loop.h"

#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "record/progress.h"

static bool ends_recording(int number)
{
    struct sigaction action;
    if (number == SIGHUP) /* unless it is ignored, as under nohup */
        return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler != SIG_IGN;
    return number == SIGINT || number == SIGTERM || number == SIGQUIT;
}

/* With a command, all are for that. A fault of our own is delivered even though it is blocked. */
static sigset_t choose_signals(bool has_command)
{
    sigset_t handled;
    sigemptyset(&handled);
    for (int number = 1; number < NSIG; number++)
        if (has_command ? number != SIGBUS : ends_recording(number) || number == SIGTSTP)
            sigaddset(&handled, number);
    return handled;
}

void event_loop_open(struct event_loop *events, int exits, struct supervisor *supervisor)
{
    thread_be_prompt();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigset_t handled = choose_signals(supervisor->command->pid), before;
    sigprocmask(SIG_BLOCK, &handled, &before);
    *events = (struct event_loop){signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC), before,
                                  supervisor, exits, -1};
}

static void read_signals(struct event_loop *events)
{
    for (struct signalfd_siginfo received; read(events->signals, &received, sizeof received) > 0;) {
        int number = (int)received.ssi_signo;
        if (number != SIGCHLD || received.ssi_code <= 0)
            supervisor_relay(events->supervisor, &received);
        if (ends_recording(number))
            events->ending_signal = number;
        events->was_interrupted |= number == SIGINT;
        events->should_suspend |= number == SIGTSTP && !events->supervisor->command->pid;
    }
}

void event_loop_close(struct event_loop *events)
{
    read_signals(events); /* one that came as we were ending has had its effect */
    close(events->signals);
    sigprocmask(SIG_SETMASK, &events->blocked_before, NULL);
    signal(SIGPIPE, SIG_DFL);
    thread_be_fair();
}

void event_loop_suspend_if_asked(struct event_loop *events)
{
    if (!events->should_suspend)
        return;
    events->should_suspend = false;
    progress_clear();
    if (events->supervisor->command->pid)
        supervisor_mirror_stop(events->supervisor);
    else
        raise(SIGSTOP);
}

void event_loop_wait(struct event_loop *events, int fd, uint64_t deadline)
{
    struct supervisor *supervisor = events->supervisor;
    struct pollfd sources[] = {{events->signals, POLLIN},
                               {events->has_exits ? -1 : events->exits, POLLIN},
                               {supervisor->socket, POLLIN},
                               {fd, POLLIN},
                               {events->callers, POLLIN}};
    uint64_t now = clock_now(), wait = deadline > now ? deadline - now : 0;
    struct timespec timeout = {(time_t)(wait / SECOND), (long)(wait % SECOND)};
    ppoll(sources, G_N_ELEMENTS(sources), &timeout, NULL);
    if (sources[0].revents)
        read_signals(events);
    events->has_exits |= sources[1].revents != 0;
    if (sources[2].revents || supervisor->socket < 0)
        supervisor_poll(supervisor);
    events->should_suspend |= supervisor_has_stop_to_mirror(supervisor);
}
