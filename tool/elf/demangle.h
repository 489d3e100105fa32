/* From a symbol to the bare name that a person wrote. */
#pragma once

#include <stdbool.h>

/* A JIT's names can pass for C's, so `is_generated` says whether to expect them. */
char *demangle(const char *symbol, bool is_generated);

/* Takes from a name that is not mangled what a runtime has added to it. Accepts NULL. */
char *tidy_name(char *name);
