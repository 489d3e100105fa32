#include "cli/series.h"

#include <errno.h>

#include "base/clock.h"
#include "base/error.h"

#define MIN_SECONDS 0.1
#define MAX_SECONDS 1e9

enum {
    DEFAULT_KEEP = 60,
    DEFAULT_PUSH_SECONDS = 10,
};

void series_clear(Series *series)
{
    g_clear_pointer(&series->pusher, pusher_free);
    g_free(series->push.url);
    g_strfreev(series->push.labels);
    g_free(series->push.tenant);
    g_free(series->push.auth_file);
}

GOptionEntry *series_add_options(Series *series, const GOptionEntry *entries)
{
    struct push_options *push = &series->push;
    const GOptionEntry more[] = {
        {"every", 0, 0, G_OPTION_ARG_DOUBLE, &series->seconds,
         "Begin a new file this often, with the time in its name", "SECONDS"},
        {"keep", 0, 0, G_OPTION_ARG_INT, &series->keep, "Keep only the newest N such files (60)",
         "N"},
        {"push", 0, 0, G_OPTION_ARG_FILENAME, &push->url,
         "Send each period to Grafana Pyroscope (implies --every 10)", "URL"},
        {"label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &push->labels,
         "Label what is sent, as in service_name=shop; may be repeated", "NAME=VALUE"},
        {"push-auth", 0, 0, G_OPTION_ARG_FILENAME, &push->auth_file,
         "Read USER:PASSWORD or a token from here, not from $" AUTH_VARIABLE, "FILE"},
        {"push-tenant", 0, 0, G_OPTION_ARG_FILENAME, &push->tenant, "Send as this tenant", "ID"},
    };
    GArray *all = g_array_new(TRUE, FALSE, sizeof *entries);
    for (; entries->long_name; entries++)
        g_array_append_vals(all, entries, 1);
    return (GOptionEntry *)g_array_free(g_array_append_vals(all, more, G_N_ELEMENTS(more)), FALSE);
}

bool series_prepare(Series *series, GError **error)
{
    const Series unset = SERIES_INIT;
    const struct push_options *push = &series->push;
    if (!push->url && (push->labels || push->auth_file || push->tenant))
        return FAIL(error, EINVAL, "--label, --push-auth and --push-tenant need --push URL");
    if (!push->url && series->seconds == unset.seconds)
        return series->keep == unset.keep || FAIL(error, EINVAL, "--keep needs --every SECONDS");

    double seconds = series->seconds == unset.seconds ? DEFAULT_PUSH_SECONDS : series->seconds;
    if (!(seconds >= MIN_SECONDS && seconds <= MAX_SECONDS))
        return FAIL(error, EINVAL, "--every must be a number of seconds, at least %g", MIN_SECONDS);
    series->period = (uint64_t)(seconds * SECOND) + 1;
    series->keep = series->keep == unset.keep ? DEFAULT_KEEP : series->keep;
    if (series->keep < (push->url ? 0 : 1))
        return FAIL(error, EINVAL, "--keep must be at least 1, or 0 with --push");
    return !push->url || (series->pusher = pusher_new(push, error));
}
