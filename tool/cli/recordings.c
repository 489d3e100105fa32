#include "cli/recordings.h"

#include "base/text.h"
#include "profile/filter.h"

static Filter filter = FILTER_INIT;

const Option filter_options[] = {
    {NULL, "--process", "PID|NAME", "Keep this process", INTO(filter.processes)},
    {NULL, "--thread", "TID|NAME", "Keep this thread", INTO(filter.threads)},
    {NULL, "--from", "SECONDS", "Start this far into the recording", INTO(filter.from)},
    {NULL, "--to", "SECONDS", "Stop this far into it", INTO(filter.to)},
    {NULL, "--span", "NAME", "Keep what is inside these spans", INTO(filter.spans)},
    {NULL, "--focus", "FUNCTION", "Keep the stacks that hold it", INTO(filter.focus)},
    {NULL, "--hide", "FUNCTION", "Give its time to its callers", INTO(filter.hide)},
    {0},
};

bool cli_check_filters(void)
{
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

Profile *cli_load(const char *path)
{
    g_autoptr(GError) error = NULL;
    Profile *profile = profile_load(path, &error);
    if (!profile) {
        cli_fail(error);
        return NULL;
    }
    if (profile->warning)
        say("warning: %s", profile->warning);
    g_autoptr(GPtrArray) remarks = profile_filter(profile, &filter);
    for (guint i = 0; i < remarks->len; i++)
        say("%s: %s", path, (const char *)remarks->pdata[i]);
    return profile;
}

int cli_view(const struct view_options *options)
{
    Profile *profile = cli_load(options->path);
    if (!profile)
        return EXIT_FAILURE;
    g_autoptr(GError) error = NULL;
    return view(profile, options, &error) ? EXIT_SUCCESS : cli_fail(error);
}
