#include "cli/series.h"

#include <errno.h>

#include "base/clock.h"
#include "base/error.h"

#define MIN_SECONDS 0.1
#define MAX_SECONDS 1e9

enum {
    DEFAULT_KEEP = 60,
};

GOptionEntry *series_add_options(Series *series, const GOptionEntry *entries)
{
    const GOptionEntry more[] = {
        {"every", 0, 0, G_OPTION_ARG_DOUBLE, &series->seconds,
         "Begin a new file this often, with the time in its name", "SECONDS"},
        {"keep", 0, 0, G_OPTION_ARG_INT, &series->keep, "Keep only the newest N such files (60)",
         "N"},
    };
    GArray *all = g_array_new(TRUE, FALSE, sizeof *entries);
    for (; entries->long_name; entries++)
        g_array_append_vals(all, entries, 1);
    return (GOptionEntry *)g_array_free(g_array_append_vals(all, more, G_N_ELEMENTS(more)), FALSE);
}

bool series_prepare(Series *series, GError **error)
{
    const Series unset = SERIES_INIT;
    if (series->seconds == unset.seconds)
        return series->keep == unset.keep || FAIL(error, EINVAL, "--keep needs --every SECONDS");

    double seconds = series->seconds;
    if (!(seconds >= MIN_SECONDS && seconds <= MAX_SECONDS))
        return FAIL(error, EINVAL, "--every must be a number of seconds, at least %g", MIN_SECONDS);
    series->period = (uint64_t)(seconds * SECOND) + 1;
    series->keep = series->keep == unset.keep ? DEFAULT_KEEP : series->keep;
    if (series->keep < 1)
        return FAIL(error, EINVAL, "--keep must be at least 1");
    return true;
}
