/* What openat2() does with RESOLVE_IN_ROOT, for where that cannot be had. */
#pragma once

#include <stdbool.h>

/* An O_PATH descriptor of what the path means under the root. Or -1, with errno set. */
int path_walk(int root, const char *path, bool wants_folder);
