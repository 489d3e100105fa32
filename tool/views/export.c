#include "views/export.h"

#include <errno.h>
#include <unistd.h>

#include "base/error.h"
#include "base/same_file.h"
#include "base/table.h"

/* The first format that has a file's extension is taken. */
static const struct export_format formats[] = {
    {"folded", export_folded, {".folded", ".collapsed", ".txt"}, .is_readable = true},
    {"pprof", export_pprof, {".pb.gz", ".pprof", ".pprof.gz", ".pb", ".prof"}},
    {"speedscope", export_speedscope, {".speedscope.json", ".speedscope"}},
    {"firefox", export_firefox, {".json"}},
    {"html", export_html, {".html", ".htm"}},
    {"svg", export_svg, {".svg"}},
};

const struct export_format *export_format_named(const char *name)
{
    return TABLE_FIND(formats, name);
}

const struct export_format *export_format_of_path(const char *path)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        for (size_t k = 0; k < G_N_ELEMENTS(formats[i].extensions); k++)
            if (formats[i].extensions[k] && g_str_has_suffix(lower, formats[i].extensions[k]))
                return &formats[i];
    return NULL;
}

char *export_format_names(void)
{
    return TABLE_NAMES(formats);
}

/* Opening /dev/stdout anew would empty a file that is being appended to. */
bool export_is_standard_output(const char *path)
{
    struct stat file;
    return !path || g_str_equal(path, "-") ||
           (g_file_test(path, G_FILE_TEST_IS_SYMLINK) && stat(path, &file) == 0 &&
            fd_is_file(STDOUT_FILENO, &file));
}

FILE *export_open(const char *path)
{
    return export_is_standard_output(path) ? stdout : fopen(path, "we");
}

bool export_close(FILE *out, const char *path, GError **error)
{
    if (out == stdout || (out && !(ferror(out) | fclose(out))))
        return true;
    return FAIL(error, errno, "cannot write %s: %s; choose another place with -o", path,
                g_strerror(errno));
}
