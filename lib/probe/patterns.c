#include "probe/patterns.h"

#include <stdbool.h>
#include <string.h>

/* After a mismatch it is enough to let the last star take one more character. */
static bool matches(const char *glob, size_t size, const char *text)
{
    const char *end = glob + size, *after_star = NULL, *retry = NULL;
    while (*text) {
        if (glob < end && *glob == '*') {
            after_star = ++glob;
            retry = text;
        } else if (glob < end && (*glob == '?' || *glob == *text)) {
            glob++;
            text++;
        } else if (after_star) {
            glob = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    while (glob < end && *glob == '*')
        glob++;
    return glob == end;
}

uint64_t usp_patterns_match(const char *patterns, const char *provider, const char *name)
{
    uint64_t matched = 0;
    for (unsigned i = 0; *patterns && i < USP_PATTERNS_MAX; i++) {
        size_t size = strcspn(patterns, ","), colon = strcspn(patterns, ":");
        if (colon < size && matches(patterns, colon, provider) &&
            matches(patterns + colon + 1, size - colon - 1, name))
            matched |= UINT64_C(1) << i;
        patterns += size + (patterns[size] == ',');
    }
    return matched;
}
