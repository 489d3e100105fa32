/*
 * For a runtime whose frames are not read on the architecture that is built for. If its folder has
 * an unported_ARCHITECTURE.c, only that and its terms are built there. Its native code is still
 * unwound by tables, stacks are cut in the code that it generates, and the user is told.
 */
#pragma once

#include "code/allocator.h"
#include "runtimes/runtime.h"

#define NOT_PORTED \
    "is not read on arm64, so stacks lack your functions, and are cut in generated code"

/* Whether the library has that in its file's name, and defines the symbol. If so, gives notice. */
bool unported_open(struct source *source, const struct runtime *runtime, const char *file,
                   const char *symbol);

bool unported_unwind(struct source *source, struct code_site *site,
                     const struct code_reader *reader);

extern const struct allocator unported_allocator;

#define UNPORTED_SOURCE(opener)                                                              \
    &(const struct source_type)                                                              \
    {                                                                                        \
        .size = sizeof(struct source), .rank = RANK_OWN_RULES, .open = (opener),             \
        .unwind = unported_unwind, .allocator = &unported_allocator, .is_interpreter = true, \
    }
