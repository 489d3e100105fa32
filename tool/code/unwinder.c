#include "code/unwinder.h"

#include "base/clock.h"
#include "code/code_map.h"
#include "code/task_list.h"
#include "supervisor/repair.h"

struct unwinder {
    const struct source_type *const *sources;
    struct mapped_files *files;
    struct stack_table *stacks;
    GHashTable *maps; /* by pid */
    GQueue notices;
    GArray *threads; /* of struct seen_thread */
    bool keeps_threads;
    struct walk walk;
};

static void clear_thread(void *thread)
{
    stack_unref(((struct seen_thread *)thread)->stack);
}

struct unwinder *unwinder_new(const struct source_type *const *sources)
{
    struct unwinder *self = g_new0(struct unwinder, 1);
    self->sources = sources;
    self->files = mapped_files_new();
    self->stacks = stack_table_new();
    self->maps = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)code_map_free);
    self->threads = g_array_new(FALSE, FALSE, sizeof(struct seen_thread));
    g_array_set_clear_func(self->threads, clear_thread);
    return self;
}

void unwinder_free(struct unwinder *self)
{
    g_array_unref(self->threads);
    g_hash_table_unref(self->maps);
    stack_table_free(self->stacks);
    mapped_files_free(self->files);
    g_queue_clear_full(&self->notices, g_free);
    g_free(self);
}

static struct code_map *map_of(struct unwinder *self, struct process thread)
{
    struct code_map *map = g_hash_table_lookup(self->maps, GINT_TO_POINTER(thread.pid));
    if (!map) {
        map = code_map_new(thread, self->files, self->sources);
        g_hash_table_insert(self->maps, GINT_TO_POINTER(thread.pid), map);
    }
    return map;
}

void unwinder_forget(struct unwinder *self, pid_t pid)
{
    g_hash_table_remove(self->maps, GINT_TO_POINTER(pid));
}

static uint64_t span_of(const struct walk *walk)
{
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (size_t i = 0; i < walk->depth; i++) {
        lowest = MIN(lowest, walk->frames[i].sp);
        highest = MAX(highest, walk->frames[i].sp);
    }
    return walk->depth ? highest - lowest : 0;
}

static void collect_notices(struct unwinder *self, const struct code_map *map)
{
    for (GPtrArray *notices = map->space.context.notices; notices->len > 0;)
        g_queue_push_tail(&self->notices, g_ptr_array_steal_index(notices, 0));
}

struct walk_result unwinder_unwind(struct unwinder *self, const struct snapshot *snapshot,
                                   const struct kernel_stack *kernel)
{
    struct process thread = {snapshot->pid, snapshot->tid};
    bool is_live = snapshot_is_live(snapshot);
    if (is_live && snapshot->registers.known &&
        code_map_is_outdated(map_of(self, thread), thread.tid))
        unwinder_forget(self, thread.pid);
    struct code_map *map = map_of(self, thread);
    struct snapshot own = *snapshot;
    repair_snapshot(&own);
    code_map_walk(map, &own, &self->walk);
    collect_notices(self, map);
    struct stack *stack = stack_table_intern(self->stacks, &self->walk, kernel);
    if (self->keeps_threads)
        g_array_append_val(self->threads, ((struct seen_thread){own.registers, stack_ref(stack)}));
    return (struct walk_result){
        .stack = stack,
        .lacked_register = self->walk.lacked_register,
        .needs_pause = self->walk.needs_pause,
        .has_generated_code = map->space.sources.has_generated_code,
        .has_fleeting_code = source_set_has_fleeting_code(&map->space.sources),
        .span = is_live ? span_of(&self->walk) : 0,
        .wanted = code_versions_wanted(&map->versions),
        .recipe = source_set_recipe(&map->space.sources),
    };
}

char *unwinder_name_thread(struct unwinder *self, const struct thread_clues *clues)
{
    struct code_map *map = g_hash_table_lookup(self->maps, GINT_TO_POINTER(clues->thread.pid));
    return map ? source_set_name_thread(&map->space.sources, clues) : NULL;
}

void unwinder_keep_threads(struct unwinder *self)
{
    self->keeps_threads = true;
}

GArray *unwinder_list_tasks(struct unwinder *self, struct process process)
{
    struct code_map *map = map_of(self, process);
    map->space.context.process = process;
    GArray *groups = task_list_gather(map, self->threads);
    collect_notices(self, map);
    return groups;
}

uint64_t unwinder_heap_size(struct unwinder *self, pid_t pid)
{
    struct code_map *map = g_hash_table_lookup(self->maps, GINT_TO_POINTER(pid));
    return map ? source_set_heap_size(&map->space.sources) : 0;
}

struct source *unwinder_allocator(struct unwinder *self, pid_t pid)
{
    struct code_map *map = g_hash_table_lookup(self->maps, GINT_TO_POINTER(pid));
    for (guint i = 0; map && i < map->space.sources.open->len; i++) {
        struct source *source = source_set_at(&map->space.sources, i);
        if (source->type->allocator)
            return source;
    }
    return NULL;
}

char *unwinder_take_notice(struct unwinder *self)
{
    return g_queue_pop_head(&self->notices);
}

void unwinder_prepare(struct unwinder *self, struct process process)
{
    code_map_prepare(map_of(self, process));
}

const struct recipe *unwinder_recipe(struct unwinder *self, pid_t pid)
{
    struct code_map *map = g_hash_table_lookup(self->maps, GINT_TO_POINTER(pid));
    return map ? source_set_recipe(&map->space.sources) : NULL;
}

void unwinder_forked(struct unwinder *self, struct process child, pid_t parent)
{
    const struct code_map *original = g_hash_table_lookup(self->maps, GINT_TO_POINTER(parent));
    unwinder_forget(self, child.pid); /* in case the id is one that we knew */
    if (original)
        address_space_inherit(&map_of(self, child)->space, &original->space);
}

void unwinder_mapped(struct unwinder *self, struct process thread, const struct mapping *mapping,
                     uint64_t time)
{
    struct address_space *space = &map_of(self, thread)->space;
    space->context.process = thread;
    address_space_map(space, mapping, time);
}

void unwinder_missed_mappings(struct unwinder *self, struct process thread)
{
    address_space_read(&map_of(self, thread)->space, clock_now());
}
