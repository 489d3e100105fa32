#include "cli/series.h"

#include <errno.h>

#include "base/clock.h"
#include "base/error.h"

#define NO_SECONDS (-G_MAXDOUBLE)
#define NO_COUNT G_MININT
#define MIN_SECONDS 0.1
#define DEFAULT_KEEP 60
#define DEFAULT_PUSH_SECONDS 10

static double seconds = NO_SECONDS;
static int keep = NO_COUNT;
static struct push_options push;

const Option series_options[] = {
    {NULL, "--every", "SECONDS", "Begin a new file this often, named by the time", INTO(seconds)},
    {NULL, "--keep", "N", "Keep only the newest N such files (" G_STRINGIFY(DEFAULT_KEEP) ")",
     INTO(keep)},
    {NULL, "--push", "URL",
     "Send to Grafana Pyroscope (implies --every " G_STRINGIFY(DEFAULT_PUSH_SECONDS) ")",
     INTO(push.url)},
    {NULL, "--label", "NAME=VALUE", "Label what is sent; may be repeated", INTO(push.labels)},
    {NULL, "--push-auth", "FILE", "USER:PASSWORD or a token, if not in $" AUTH_VARIABLE,
     INTO(push.auth_file)},
    {NULL, "--push-tenant", "ID", "Send as this tenant", INTO(push.tenant)},
    {0},
};

bool series_prepare(struct archive_options *files, GError **error)
{
    if (!push.url && (push.labels || push.auth_file || push.tenant))
        return FAIL(error, EINVAL, "--label, --push-auth and --push-tenant need --push URL");
    if (!push.url && seconds == NO_SECONDS)
        return keep == NO_COUNT || FAIL(error, EINVAL, "--keep needs --every SECONDS");

    seconds = seconds == NO_SECONDS ? DEFAULT_PUSH_SECONDS : seconds;
    files->counts_earlier = keep > 0;
    keep = keep == NO_COUNT ? DEFAULT_KEEP : keep;
    if (!(seconds >= MIN_SECONDS && seconds <= MAX_SECONDS))
        return FAIL(error, EINVAL, "--every must be a number of seconds, at least %g", MIN_SECONDS);
    if (keep < (push.url ? 0 : 1))
        return FAIL(error, EINVAL, "--keep must be at least 1, or 0 with --push");
    files->period = (uint64_t)(seconds * SECOND) + 1;
    files->keep = keep;
    return !push.url || (files->pusher = pusher_new(&push, error));
}
