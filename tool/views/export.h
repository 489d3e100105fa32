/* Other tools' formats. Each is one file, and one line in export.c. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

struct export_options {
    bool by_thread;
};

struct export_format {
    const char *name;
    void (*write)(const Profile *profile, const struct export_options *options, FILE *out);
};

/* NULL if there is none of that name. */
const struct export_format *export_format_named(const char *name);
char *export_format_names(void);

/* To standard output if `path` is NULL. */
bool export_profile(const Profile *profile, const struct export_format *format,
                    const struct export_options *options, const char *path, GError **error);

void export_folded(const Profile *profile, const struct export_options *options, FILE *out);
