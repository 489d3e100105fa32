/*
 * Stopping the program for as long as it takes to read every task would disturb it, so it runs on.
 * Each task counts only if all the words that led to its frames are the same when read again.
 *
 * Once is not enough: a task can run while its stack is read and be back in the same wait whenever
 * its record is, which would join the frames of two moments. No other task stands in such a place,
 * so the first of each group is read again many times, and the rest, which may be a million, once.
 */
#include "code/task_list.h"

#include "base/clock.h"
#include "base/text.h"
#include "code/code_map.h"

#define TIME_LIMIT (60 * SECOND)
#define MOMENT (100 * MILLISECOND) /* for which code that has been checked is trusted */

enum {
    ATTEMPTS = 16,
    READINGS_OF_FIRST = 32,
    MAX_KEPT_BYTES = 256 << 20,
};

struct task_list {
    struct code_map *map;
    struct process process;
    const GArray *threads;
    struct steady_reader *reader;
    struct stack_table *stacks;
    GArray *groups;
    GHashTable *places; /* a copy of a struct task_group to its index */
    size_t kept_bytes;
    uint64_t time, deadline;
    bool is_cut;
    struct walk walk;
};

static bool stacks_match(const struct stack *one, const struct stack *other)
{
    return one == other ||
           (one && other && one->depth == other->depth &&
            memcmp(one->frames, other->frames, one->depth * sizeof *one->frames) == 0);
}

static guint hash_group(const void *key)
{
    const struct task_group *group = key;
    return g_str_hash(group->state) ^ (group->stack ? group->stack->hash : 0);
}

static gboolean groups_equal(const void *left, const void *right)
{
    const struct task_group *one = left, *other = right;
    return one->noun == other->noun && g_str_equal(one->state, other->state) &&
           stacks_match(one->stack, other->stack);
}

static void clear_group(void *element)
{
    struct task_group *group = element;
    g_free(group->state);
    for (int i = 0; i < NAMED_TASKS; i++)
        g_free(group->names[i]);
    stack_replace(&group->stack, NULL);
}

struct steady_reader *task_list_reader(const struct task_list *list)
{
    return list->reader;
}

struct code *task_list_library(const struct task_list *list, const char *part)
{
    for (struct range left = {0, UINT64_MAX};;) {
        struct code *code = range_map_first(&list->map->space.mappings, left.start, left.end);
        if (!code || (code->module->kind == FRAME_NATIVE && strstr(code->module->path, part)))
            return code;
        left.start = g_array_index(code->ranges, struct range, code->ranges->len - 1).end;
    }
}

static void forget_frames(struct task_list *list)
{
    list->walk.depth = 0;
    list->walk.outcome = OUTCOME_OK;
    process_context_end_walk(&list->map->space.context);
}

/* NULL if the task has no frames. */
static struct stack *intern(struct task_list *list)
{
    struct walk *walk = &list->walk;
    walk->task = 0;
    walk->inferred = false;
    return walk->depth > 0 || walk->outcome != OUTCOME_OK
               ? stack_table_intern(list->stacks, walk, NULL)
               : NULL;
}

void task_list_unwind(struct task_list *list, const struct registers *registers, bool has_called,
                      struct stack_window *stack)
{
    struct snapshot snapshot = {list->time, list->process.pid,       list->process.tid, *registers,
                                stack,      .has_called = has_called};
    code_map_walk(list->map, &snapshot, &list->walk);
}

/* The thread's registers are from some time ago, and hold only if they lead to the same frames. */
void task_list_unwind_thread(struct task_list *list, struct range stack)
{
    for (guint i = 0; i < list->threads->len; i++) {
        const struct seen_thread *thread = &g_array_index(list->threads, struct seen_thread, i);
        if (!range_holds(stack, thread->registers.value[REGISTER_SP]))
            continue;
        task_list_unwind(list, &thread->registers, false,
                         steady_stack(list->reader, (struct range){0, UINT64_MAX}, 0));
        g_autoptr(Stack) now = intern(list);
        if (stacks_match(now, thread->stack))
            return;
    }
    forget_frames(list);
}

static struct task_group *find_group(const struct task_list *list, const struct task_group *key)
{
    void *index;
    return g_hash_table_lookup_extended(list->places, key, NULL, &index)
               ? &g_array_index(list->groups, struct task_group, GPOINTER_TO_UINT(index))
               : NULL;
}

static struct task_group *add_group(struct task_list *list, const struct task_group *key)
{
    struct task_group group = {key->noun, g_strdup(key->state),
                               .stack = key->stack ? stack_ref(key->stack) : NULL};
    list->kept_bytes += sizeof group + MAX_TASK_TEXT + (key->stack ? stack_size(key->stack) : 0);
    g_hash_table_insert(list->places, g_memdup2(&group, sizeof group),
                        GUINT_TO_POINTER(list->groups->len));
    g_array_append_val(list->groups, group);
    return &g_array_index(list->groups, struct task_group, list->groups->len - 1);
}

static void count_task(struct task_list *list, const struct task_group *key,
                       const struct task *task)
{
    struct task_group *group = find_group(list, key) ?: add_group(list, key);
    if (group->count < NAMED_TASKS) {
        g_autofree char *name =
            g_strjoin(": ", task->name, *task->detail ? task->detail : NULL, NULL);
        group->names[group->count] = text_printable(name, -1);
    }
    group->count++;
}

bool task_list_add(struct task_list *list, const struct task_kind *kind, void *context,
                   uint64_t address)
{
    uint64_t now = clock_now();
    list->is_cut |= now > list->deadline || list->kept_bytes > MAX_KEPT_BYTES;
    if (list->is_cut)
        return false;
    if (now - list->time > MOMENT)
        list->time = now;
    struct task task = {.walk = &list->walk};
    bool exists = false;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        *task.state = *task.detail = '\0';
        forget_frames(list);
        steady_begin(list->reader);
        exists = kind->read(context, address, &task);
        g_autoptr(Stack) stack = exists ? intern(list) : NULL;
        struct task_group key = {kind->noun, task.state, .stack = stack};
        if (!steady_holds(list->reader, stack && !find_group(list, &key) ? READINGS_OF_FIRST : 1))
            continue;
        if (exists)
            count_task(list, &key, &task);
        return exists;
    }
    *task.detail = '\0';
    if (exists)
        count_task(list, &(struct task_group){kind->noun, "changing too fast to be read"}, &task);
    return exists;
}

static int compare_addresses(const void *left, const void *right)
{
    uint64_t one = *(const uint64_t *)left, other = *(const uint64_t *)right;
    return (one > other) - (one < other);
}

void task_addresses_sort(GArray *addresses)
{
    g_array_sort(addresses, compare_addresses);
}

void task_list_add_all(struct task_list *list, const struct task_kind *kind, void *context,
                       GArray *addresses)
{
    task_addresses_sort(addresses);
    const uint64_t *each = (const uint64_t *)addresses->data;
    for (guint i = 0; i < addresses->len; i++)
        if (i == 0 || each[i] != each[i - 1])
            task_list_add(list, kind, context, each[i]);
}

static void ask_sources(struct task_list *list)
{
    struct source_set *set = &list->map->space.sources;
    /* A walk may open others, and must close none. */
    g_autoptr(GPtrArray) sources = g_ptr_array_new();
    g_ptr_array_extend(sources, set->open, NULL, NULL);
    set->is_held = true;
    for (guint i = 0; i < sources->len; i++) {
        struct source *source = sources->pdata[i];
        if (source->type->list_tasks)
            source->type->list_tasks(source, list);
    }
    set->is_held = false;
}

GArray *task_list_gather(struct code_map *map, const GArray *threads)
{
    struct process_context *context = &map->space.context;
    g_autofree struct task_list *list = g_new0(struct task_list, 1);
    list->map = map;
    list->process = context->process;
    list->threads = threads;
    list->reader = steady_new(list->process);
    list->stacks = stack_table_new();
    list->groups = g_array_new(FALSE, FALSE, sizeof(struct task_group));
    g_array_set_clear_func(list->groups, clear_group);
    list->places = g_hash_table_new_full(hash_group, groups_equal, g_free, NULL);
    list->deadline = clock_now() + TIME_LIMIT;
    ask_sources(list);
    if (list->is_cut)
        g_ptr_array_add(context->notices,
                        g_strdup("there are too many tasks to read, and some are left out"));

    g_hash_table_unref(list->places);
    stack_table_free(list->stacks);
    steady_free(list->reader);
    for (guint i = 0; i < list->groups->len; i++) {
        char **state = &g_array_index(list->groups, struct task_group, i).state;
        g_autofree char *raw = *state;
        *state = text_printable(raw, -1);
    }
    return list->groups;
}
