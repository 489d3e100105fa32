#include "record/launch.h"

#include "base/clock.h"
#include "base/text.h"
#include "runtimes/postgresql.h"

bool launch_prepare(struct launch *launch, char **words, GStrv environment, bool sets_up,
                    GError **error)
{
    if (sets_up) {
        launch->setup = setup_new(&environment, words);
        launch->server_words = postgresql_set_up(words);
    }
    bool is_ready =
        command_prepare(&launch->command, launch->server_words ?: words, environment, error);
    g_strfreev(environment);
    return is_ready;
}

void launch_clear(struct launch *launch)
{
    setup_finish(launch->setup);
    g_strfreev(launch->server_words);
}

void launch_reap(struct launch *launch)
{
    siginfo_t ignored;
    command_reap(&launch->command, &ignored);
}

static bool is_running(const struct launch *launch)
{
    return launch->command.pid && !launch->command.has_exited;
}

/* A signal that was meant for us alone is the command's to act on. */
static void pass_signal_on(struct launch *launch, struct events *events)
{
    launch_reap(launch);
    if (events->ending_signal && !events->was_typed && is_running(launch))
        kill(launch->command.pid, events->ending_signal);
    events->ending_signal = 0;
}

void launch_end(struct launch *launch, struct events *events, bool time_is_up)
{
    bool was_signalled = events->ending_signal;
    pass_signal_on(launch, events);
    if (!is_running(launch) || was_signalled || !time_is_up)
        return;
    say("the time is up; ending %s with SIGTERM", launch->command.name);
    launch->was_timed_out = kill(launch->command.pid, SIGTERM) == 0;
}

void launch_wait(struct launch *launch, struct events *events, uint64_t deadline)
{
    pass_signal_on(launch, events);
    while (is_running(launch) && clock_now() < deadline) {
        events_wait(events, -1, MIN(deadline, clock_now() + SECOND));
        events_suspend_if_asked(events);
        pass_signal_on(launch, events);
    }
}

void launch_report(struct launch *launch, struct tally *tally)
{
    setup_report(launch->setup, tally);
    if (launch->server_words)
        tally_notice(tally, POSTGRESQL_NOTICE);
}

int launch_status(const struct launch *launch)
{
    int status = launch->command.status;
    return launch->was_timed_out && status == 128 + SIGTERM ? 0 : status;
}
