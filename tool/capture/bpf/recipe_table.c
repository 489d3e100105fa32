#include "capture/bpf/recipe_table.h"

#include <bpf/bpf.h>

#include "base/clock.h"

/* A copy lacks a page now and then, or follows a half-built frame. Pauses are not worth that. */
enum {
    COPIES_FOR_A_MISS = 100,
    MISSES_AT_ONCE = 16,
};

struct entry {
    struct recipe recipe;
    uint64_t changed_at;
    unsigned debt; /* in copies */
};

void recipe_table_init(struct recipe_table *table, int map, const struct recipe *first)
{
    *table = (struct recipe_table){map, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    if (first)
        bpf_map_update_elem(map, &(uint32_t){FIRST_RECIPE}, first, BPF_ANY);
}

void recipe_table_clear(struct recipe_table *table)
{
    g_hash_table_unref(table->processes);
}

void recipe_table_forget(struct recipe_table *table, pid_t pid)
{
    if (g_hash_table_remove(table->processes, GINT_TO_POINTER(pid)))
        bpf_map_delete_elem(table->map, &pid);
}

/* If the map is full, the process stays with the first recipe, and is judged by that. */
static struct entry *supply(struct recipe_table *table, pid_t pid, const struct recipe *recipe)
{
    struct entry *entry = g_hash_table_lookup(table->processes, GINT_TO_POINTER(pid));
    if (entry && recipe_equals(&entry->recipe, recipe))
        return entry;
    bpf_map_update_elem(table->map, &pid, recipe, BPF_ANY);
    entry = g_new(struct entry, 1);
    *entry = (struct entry){*recipe, clock_now()};
    g_hash_table_insert(table->processes, GINT_TO_POINTER(pid), entry);
    return entry;
}

void recipe_table_prepare(struct recipe_table *table, pid_t pid, const struct recipe *recipe)
{
    if (recipe)
        supply(table, pid, recipe);
}

bool recipe_table_update(struct recipe_table *table, const struct copy_record *copy,
                         const struct walk_result *result)
{
    if (!result->recipe) {
        recipe_table_forget(table, (pid_t)copy->pid);
        return false;
    }
    struct entry *entry = supply(table, (pid_t)copy->pid, result->recipe);
    if (copy->header.time <= entry->changed_at)
        return true;
    if (result->stack->outcome != OUTCOME_FRAMES_NOT_COPIED) {
        entry->debt -= entry->debt > 0;
        return true;
    }
    if ((copy->flags & COPY_HEAP_WAS_CUT) || entry->debt >= MISSES_AT_ONCE * COPIES_FOR_A_MISS)
        return false;
    entry->debt += COPIES_FOR_A_MISS;
    return true;
}
