#include "views/export.h"

#include <errno.h>

#include "base/error.h"

static const struct export_format formats[] = {
    {"folded", export_folded},
};

const struct export_format *export_format_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_strcmp0(formats[i].name, name) == 0)
            return &formats[i];
    return NULL;
}

char *export_format_names(void)
{
    GString *names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        g_string_append_printf(names, "%s%s", i ? "|" : "", formats[i].name);
    return g_string_free(names, FALSE);
}

bool export_profile(const Profile *profile, const struct export_format *format,
                    const struct export_options *options, const char *path, GError **error)
{
    FILE *out = path ? fopen(path, "we") : stdout;
    if (out)
        format->write(profile, options, out);
    if (out == stdout || (out && !(ferror(out) | fclose(out))))
        return true;
    return FAIL(error, errno, "cannot write %s: %s; choose another place with -o", path,
                g_strerror(errno));
}
