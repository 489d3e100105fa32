#include "record/progress.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/profile.h"

static bool is_showing;

/* The cursor goes back to the start, so that what the command prints covers the line. */
void progress_say(const char *text)
{
    if (!can_redraw_line())
        return;
    fprintf(stderr, "\0337\033[Kunspool: %s\0338", text);
    is_showing = true;
}

void progress_show(const struct stats *stats, uint64_t elapsed)
{
    g_autofree char *line =
        g_strdup_printf("%.1f s, %" PRIu64 " samples, %.1f%% whole", (double)elapsed / SECOND,
                        stats->samples, percent_down(stats->outcomes[OUTCOME_OK], stats->samples));
    progress_say(line);
}

void progress_clear(void)
{
    if (is_showing)
        fputs("\033[K", stderr);
    is_showing = false;
}

static const char *advice_on_pausing(const struct engine *engine)
{
    if (engine->could_not_pause)
        return " (pausing avoids that, but a debugger holds the program or ptrace is refused)";
    return strstr(engine->name, "pause") ? "" : " (--engine pause avoids that)";
}

static void explain_incomplete(const struct stats *stats, const struct engine *engine)
{
    enum outcome worst = OUTCOME_OK + 1;
    for (enum outcome outcome = worst; outcome < OUTCOME_COUNT; outcome++)
        if (stats->outcomes[outcome] > stats->outcomes[worst])
            worst = outcome;
    uint64_t incomplete = stats->samples - stats->outcomes[OUTCOME_OK];
    const char *advice = incomplete * 100 <= stats->samples ? ""
                         : outcome_needs_pause(worst)       ? advice_on_pausing(engine)
                         : worst == OUTCOME_THREAD_ENDED    ? " (a higher -F misses less)"
                                                            : "";
    if (incomplete)
        say("%" PRIu64 " incomplete; main reason: %s%s", incomplete, outcome_reason(worst), advice);
}

void progress_summarize(const struct stats *stats, uint64_t elapsed, const struct engine *engine,
                        bool wall, const char *path)
{
    progress_clear();
    if (engine->remark)
        say("%s", engine->remark);
    for (guint i = 0; i < stats->notices->len; i++)
        say("%s", (const char *)stats->notices->pdata[i]);
    if (stats->samples == 0)
        say("no samples in %.1f s (%s engine)%s", (double)elapsed / SECOND, engine->name,
            wall ? "" : ": the program hardly used the CPU; --wall samples blocked threads too");
    else
        say("%" PRIu64 " samples in %.1f s (%s engine), %.1f%% whole", stats->samples,
            (double)elapsed / SECOND, engine->name,
            percent_down(stats->outcomes[OUTCOME_OK], stats->samples));
    explain_incomplete(stats, engine);
    g_autofree char *allocated = g_format_size(stats->allocated_bytes);
    if (stats->allocations)
        say("%" PRIu64 " allocation samples, for about %s; `--measure allocated` shows them",
            stats->allocations, allocated);

    for (enum loss_type type = 0; type < LOSS_TYPE_COUNT; type++)
        if (stats->lost[type])
            say("%" PRIu64 " lost: %s", stats->lost[type], loss_reason(type));

    if (!path)
        return;
    g_autofree char *quoted =
        strpbrk(path, " \t'\"\\$&;|<>()*?") ? g_shell_quote(path) : g_strdup(path);
    bool is_default = strcmp(path, DEFAULT_RECORDING) == 0;
    say("wrote %s; next, run `unspool report%s%s`", path, is_default ? "" : " ",
        is_default ? "" : quoted);
}
