#include "cli/recordings.h"

#include "base/text.h"
#include "profile/filter.h"
#include "profile/measure.h"

static Filter filter = FILTER_INIT;
static char *measure = "time";

const Option filter_options[] = {
    {NULL, "--measure", MEASURE_CHOICES, "What to count (time)", INTO(measure)},
    {NULL, "--process", "PID|NAME", "Keep this process", INTO(filter.processes)},
    {NULL, "--thread", "TID|NAME", "Keep this thread", INTO(filter.threads)},
    {NULL, "--from", "SECONDS", "Start this far into the recording", INTO(filter.from)},
    {NULL, "--to", "SECONDS", "Stop this far into it", INTO(filter.to)},
    {NULL, "--span", "NAME", "Keep what is inside these spans", INTO(filter.spans)},
    {NULL, "--activity", "NAME", "Keep code, gc, compile, dispatch, kernel, wait",
     INTO(filter.activities)},
    {NULL, "--focus", "FUNCTION", "Keep the stacks that hold it", INTO(filter.focus)},
    {NULL, "--hide", "FUNCTION", "Give its time to its callers", INTO(filter.hide)},
    {NULL, "--own", "PATH", "Take the code under it as yours", INTO(filter.own)},
    {NULL, "--own-only", NULL, "Give all other code's time to yours", SETS(filter.own_only)},
    {0},
};

static bool is_activity(const char *name)
{
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        if (g_str_equal(name, activity_name(activity)))
            return true;
    cli_misuse("--activity must be code, gc, compile, dispatch, kernel or wait, not '%s'", name);
    return false;
}

bool cli_parse_measure(const char *name, enum measure *parsed)
{
    *parsed = measure_named(name);
    if (*parsed == MEASURE_COUNT)
        cli_misuse("--measure must be time, allocated or live, not '%s'", name);
    return *parsed != MEASURE_COUNT;
}

bool cli_check_filters(void)
{
    if (!cli_parse_measure(measure, &filter.measure))
        return false;
    for (char **name = filter.activities; name && *name; name++)
        if (!is_activity(*name))
            return false;
    bool is_range = filter.from >= 0 && filter.to > filter.from;
    if (!is_range)
        cli_misuse("--from must be 0 or more seconds, and --to later than that");
    return is_range;
}

const char *cli_recording(int count, char **operands)
{
    if (count > 1)
        cli_misuse("give one recording, not both %s and %s", operands[0], operands[1]);
    else if (cli_check_filters())
        return count ? operands[0] : DEFAULT_RECORDING;
    return NULL;
}

static bool check_measure(const Profile *profile, const char *path)
{
    if (profile_has_measure(profile, filter.measure))
        return true;
    if (profile->has_allocations)
        say("%s has only allocations that a collector frees, and `--measure live` is for native "
            "memory; use `--measure allocated`",
            path);
    else
        say("%s has no allocation samples; record them with `unspool record --alloc`", path);
    return false;
}

Profile *cli_load(const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Profile) profile = profile_load(path, &error);
    if (!profile) {
        cli_fail(error);
        return NULL;
    }
    if (profile->warning)
        say("warning: %s", profile->warning);
    if (!check_measure(profile, path))
        return NULL;
    g_autoptr(GPtrArray) remarks = profile_filter(profile, &filter);
    for (guint i = 0; i < remarks->len; i++)
        say("%s: %s", path, (const char *)remarks->pdata[i]);
    return g_steal_pointer(&profile);
}

int cli_view(const struct view_options *options)
{
    Profile *profile = cli_load(options->path);
    if (!profile)
        return EXIT_FAILURE;
    g_autoptr(GError) error = NULL;
    return view(profile, options, &error) ? EXIT_SUCCESS : cli_fail(error);
}
