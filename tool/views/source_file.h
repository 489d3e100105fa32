/* Finds and reads the source files that a recording names but does not hold. */
#pragma once

#include "profile/profile.h"

/* Where the file is on this machine, or NULL. `folders` are the user's, and may be NULL. */
char *source_file_find(const Profile *profile, const char *recorded, char **folders);

/* Its lines, printable and without tabs; or NULL. */
GPtrArray *source_file_read(const char *path);
