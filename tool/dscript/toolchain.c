#include "dscript/toolchain.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

static bool fail_with_first_error(const char *command, const char *diagnostics, GError **error)
{
    g_auto(GStrv) lines = g_strsplit(diagnostics, "\n", 0);
    for (char **line = lines; *line; line++)
        if (strstr(*line, "error"))
            return FAIL(error, EINVAL, "%s", *line);
    return FAIL(error, EINVAL, "`%s` failed: %s", command, lines[0] ? lines[0] : "it said nothing");
}

bool toolchain_run(const char *command, const char *const *arguments, char **output, GError **error)
{
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(command, NULL, &words, error)) {
        g_prefix_error(error, "cannot run `%s`: ", command);
        return false;
    }
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)words);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_auto(GStrv) argv = g_strv_builder_end(builder);

    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LC_ALL", "C", TRUE);
    g_autofree char *diagnostics = NULL;
    int status;
    if (!g_spawn_sync(NULL, argv, environment, G_SPAWN_SEARCH_PATH | G_SPAWN_LEAVE_DESCRIPTORS_OPEN,
                      NULL, NULL, output, &diagnostics, &status, error))
        return false;
    if (status != 0)
        return fail_with_first_error(command, diagnostics, error);
    fputs(diagnostics, stderr);
    return true;
}

int toolchain_scratch_file(const char *contents, char **path, GError **error)
{
    int fd = memfd_create("unspool-dtrace", 0);
    if (fd >= 0 && dprintf(fd, "%s", contents) >= 0) {
        *path = g_strdup_printf("/proc/self/fd/%d", fd);
        return fd;
    }
    error_set(error, errno, "cannot make a temporary file: %s", g_strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}
