#include "record/launched.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "runtimes/runtime.h"

bool launch_prepare(struct launch *launch, char **words, GStrv environment, bool sets_up,
                    GError **error)
{
    FOR_EACH_RUNTIME (runtime)
        if (words && sets_up && runtime->add_option && !launch->server_words &&
            (launch->server_words = runtime->add_option(words)))
            launch->server = runtime;
    bool is_ready = supervisor_start(&launch->supervisor, &launch->command,
                                     launch->server_words ?: words, environment, error);
    g_strfreev(environment);
    return is_ready;
}

void launch_clear(struct launch *launch)
{
    supervisor_end(&launch->supervisor);
    g_strfreev(launch->server_words);
}

/* The other end must see the command close a pipe, as it would if we were not there. */
static void drop_inherited_pipes(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
        int fd = (int)g_ascii_strtoll(name, NULL, 10);
        struct stat file;
        if (fd != STDERR_FILENO && fcntl(fd, F_GETFD) == 0 && fstat(fd, &file) == 0 &&
            (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode)))
            dup2(null, fd);
    }
    close(null);
}

bool launch_release(struct launch *launch, GError **error)
{
    if (!launch->command.pid)
        return true;
    drop_inherited_pipes();
    return command_release(&launch->command, error);
}

static bool is_running(const struct launch *launch)
{
    return launch->command.pid && !launch->command.has_exited;
}

bool launch_end(struct launch *launch, struct event_loop *events, bool time_is_up)
{
    launch->ending_signal = events->ending_signal;
    events->ending_signal = 0;
    supervisor_poll(&launch->supervisor);
    if (!is_running(launch) || launch->ending_signal || !time_is_up)
        return false;
    launch->was_timed_out = kill(launch->command.pid, SIGTERM) == 0;
    return launch->was_timed_out;
}

void launch_wait(struct launch *launch, struct event_loop *events, uint64_t deadline)
{
    while (is_running(launch) && clock_now() < deadline) {
        event_loop_wait(events, -1, MIN(deadline, clock_now() + SECOND));
        event_loop_suspend_if_asked(events);
    }
    events->ending_signal = 0;
}

void launch_report(struct launch *launch, struct stats *stats)
{
    if (launch->ending_signal && is_running(launch))
        stats_notice(stats, "SIG%s ended the recording; %s is still running",
                     sigabbrev_np(launch->ending_signal), launch->command.name);
    if (launch->server_words)
        stats_notice(stats, "added %s for %s (--no-setup adds nothing)", launch->server->option,
                     launch->server->name);
}

/* A shell ends its loop or script only if Ctrl-C has killed its child, not if that has exited. */
static void die_of_interrupt(void)
{
    signal(SIGINT, SIG_DFL);
    raise(SIGINT);
}

int launch_status(const struct launch *launch, const struct event_loop *events)
{
    if (launch->command.killed_by == SIGINT && events->was_interrupted)
        atexit(die_of_interrupt);
    int status = launch->command.status;
    return launch->was_timed_out && status == 128 + SIGTERM ? 0 : status;
}
