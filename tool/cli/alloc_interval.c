#include "cli/alloc_interval.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "capture/engine.h"

enum {
    MAX_INTERVAL = 1 << 30,
};

bool parse_alloc_interval(const char *text, uint64_t *interval, GError **error)
{
    static const char units[] = "KMG";
    *interval = text ? USUAL_ALLOC_INTERVAL : 0;
    if (!text || !*text)
        return true;
    g_auto(GStrv) parts =
        g_regex_split_simple("^([0-9.]+) ?([KMG]?)(?:i?B)?$", text, G_REGEX_CASELESS, 0);
    char *end = NULL;
    double bytes = g_strv_length(parts) == 4 ? g_ascii_strtod(parts[1], &end) : 0;
    if (end && parts[2][0])
        bytes = ldexp(bytes, 10 * (int)(strchr(units, g_ascii_toupper(parts[2][0])) - units + 1));
    if (!end || *end || bytes < 1 || bytes > MAX_INTERVAL)
        return FAIL(error, 0, "--alloc takes a size from 1 to 1G, such as 4096 or 64K, not `%s`",
                    text);
    *interval = (uint64_t)bytes;
    return true;
}
