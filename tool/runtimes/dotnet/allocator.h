/*
 * A thread allocates from a context of its own, which is refilled with a few kilobytes at a time.
 * That is too often to watch throughout, so it goes by the context's count of bytes. Large objects
 * take another way. The collector is not told an object's type.
 */
#pragma once

#include "code/allocator.h"
#include "runtimes/dotnet/alloc_code.h"

/* The collector must have started. `table` is the one for debuggers. Returns as find_paths does. */
int dotnet_find_slow_paths(const struct source *source, uint64_t table, struct alloc_code *code,
                           struct slow_path *paths);

uint64_t dotnet_allocated_size(const struct source *source, const struct alloc_code *code,
                               const struct registers *registers);
