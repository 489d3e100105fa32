/* What code was at an address, at a time, in one process; and so the stack of a snapshot. */
#pragma once

#include "code/code_versions.h"
#include "code/site_resolver.h"
#include "unwind/walk.h"

struct code_map {
    struct address_space space;
    struct code_versions versions;
    uint64_t polled_at;
    uint64_t mark_address; /* of bytes that the kernel draws at random for each exec */
    uint8_t mark[16];
    uint64_t stack_ends[64]; /* of the last whole walks, by thread; a guess at how much to read */
};

struct code_map *code_map_new(struct process process, struct mapped_files *files,
                              const struct source_type *const *sources);
void code_map_free(struct code_map *map);

/* Does now the slow work that the first sample of a running process would otherwise wait for. */
void code_map_prepare(struct code_map *map);

/* Whether the process has called exec since this was first asked. */
bool code_map_is_outdated(struct code_map *map, pid_t tid);

/* Walks the stack, whose sites are struct code_site. */
void code_map_walk(struct code_map *map, const struct snapshot *snapshot, struct walk *walk);
