/* Keeps the sampler supplied with each process's recipe, and knows whether that is serving. */
#pragma once

#include "capture/bpf/records.h"
#include "capture/sink.h"

struct recipe_table {
    int map;               /* not its own */
    GHashTable *processes; /* by pid */
};

/* `first` is for the processes that have no recipe of their own. It may be NULL. */
void recipe_table_init(struct recipe_table *table, int map, const struct recipe *first);
void recipe_table_clear(struct recipe_table *table);

/* Ahead of any copy, for a process and for the children that it forks. `recipe` may be NULL. */
void recipe_table_prepare(struct recipe_table *table, pid_t pid, const struct recipe *recipe);

/* Takes note of a copy's walk. False if the process's copies will go on lacking frames. */
bool recipe_table_update(struct recipe_table *table, const struct copy_record *copy,
                         const struct walk_result *result);

/* For a process that has ended, or called exec. */
void recipe_table_forget(struct recipe_table *table, pid_t pid);
