/* Other tools' formats. Each is one file, and one line in export.c. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

struct export_options {
    bool by_thread;            /* for the formats that have no threads of their own */
    const char *recording_url; /* where a page that is served finds its recording */
};

typedef void export_writer(const Profile *profile, const struct export_options *options, FILE *out);

struct export_format {
    const char *name;
    export_writer *write;
    const char *extensions[5]; /* the usual one first */
    bool is_readable;          /* on a terminal */
};

/* Both are NULL if there is no such format. */
const struct export_format *export_format_named(const char *name);
const struct export_format *export_format_of_path(const char *path);
char *export_format_names(void);

/* Whether the path is NULL, "-", or a link to standard output. */
bool export_is_standard_output(const char *path);

/* Closing takes the NULL of a failure too, and leaves standard output open. */
FILE *export_open(const char *path);
bool export_close(FILE *out, const char *path, GError **error);

export_writer export_folded, export_pprof, export_firefox, export_speedscope, export_html,
    export_svg;
