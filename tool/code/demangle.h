/* From a symbol to the bare name that a person wrote. */
#pragma once

#include <stdbool.h>

/* Julia's names can pass for C's, so `maybe_julia` says whether to expect them. */
char *demangle(const char *symbol, bool maybe_julia);
