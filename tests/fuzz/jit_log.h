/* What the targets for jitdumps and perf maps share. */
#pragma once

#include "jit/sources.h"

/* Has the source read a file as it grows, and then asks about the functions that it announced. */
void fuzz_jit_log(const struct source_type *type, const uint8_t *bytes, size_t size);

/* A name in each runtime's way of writing them, ending with NULL. */
extern const char *const announced_names[];
