/* As in struct runtime. */
#pragma once

#include <stdbool.h>

char *julia_demangle(const char *symbol, bool is_generated);
void julia_tidy_name(char *name);
