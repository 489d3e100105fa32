#include "spans/probe_patterns.h"

#include <errno.h>

#include "base/error.h"
#include "probe/patterns.h"
#include "trace/handshake.h"

static bool add_pattern(GPtrArray *patterns, const char *text, GError **error)
{
    if (!*text || !g_regex_match_simple("^[\\w.*?-]*(:[\\w.*?-]*)?$", text, G_REGEX_RAW, 0))
        return FAIL(error, EINVAL,
                    "--probe takes PROVIDER:NAME, with * and ? as wildcards, not '%s'", text);
    g_auto(GStrv) parts = g_strsplit(text, ":", 2);
    g_ptr_array_add(patterns, g_strconcat(*parts[0] ? parts[0] : "*", ":",
                                          parts[1] && *parts[1] ? parts[1] : "*", NULL));
    return true;
}

char *probe_patterns_join(char **values, GError **error)
{
    g_autoptr(GPtrArray) patterns = g_ptr_array_new_with_free_func(g_free);
    for (char **value = values; value && *value; value++) {
        g_auto(GStrv) items = g_strsplit(*value, ",", 0);
        if (!items[0] && !add_pattern(patterns, "", error))
            return NULL;
        for (char **item = items; *item; item++)
            if (!add_pattern(patterns, g_strstrip(*item), error))
                return NULL;
    }
    guint count = patterns->len;
    g_ptr_array_add(patterns, NULL);
    g_autofree char *list = g_strjoinv(",", (char **)patterns->pdata);
    if (count <= USP_PATTERNS_MAX && strlen(list) < PROBE_PATTERNS_SIZE)
        return g_steal_pointer(&list);
    error_set(error, E2BIG, "--probe takes up to %d patterns, of %d bytes in all; use wildcards",
              USP_PATTERNS_MAX, PROBE_PATTERNS_SIZE - 1);
    return NULL;
}
