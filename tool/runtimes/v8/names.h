/* How JavaScript is named in a recording. */
#pragma once

#include "jit/announced.h"

/* The path of a script whose name is a file's URL, and otherwise a copy of that name. */
char *v8_file_name(const char *script);

/* Functions are told apart by name, so those without one go by where they are. */
char *v8_anonymous_name(const char *file, uint32_t line);

/* The dialect of a perf map or jitdump, for a V8 that cannot be read from its memory. */
void v8_read_name(struct announced *function);
