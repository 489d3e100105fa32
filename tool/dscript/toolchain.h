/* Runs one of the build's own tools: its preprocessor or its compiler. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * Runs `command`, which is split as a shell would, with the further `arguments`. Keeps its
 * standard output, if asked. A failure is the first error that the tool printed.
 */
bool toolchain_run(const char *command, const char *const *arguments, char **output,
                   GError **error);

/* A file without a name, which a command can open as `*path`. Returns -1 on failure. */
int toolchain_scratch_file(const char *contents, char **path, GError **error);
