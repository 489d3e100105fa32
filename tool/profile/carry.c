/*
 * Each file numbers things afresh, so a block brings its stack with it. Only what live blocks use
 * is copied, and equal things once, so a period's size does not depend on how many came before.
 */
#include "profile/carry.h"

#include <errno.h>
#include <signal.h>

#include "profile/measure.h"

#define LEFT_BEHIND UINT32_MAX

struct carrier {
    Profile *to;
    const Profile *from;
    GHashTable *spared_pids;

    /* For each index in `from`, that in `to` plus one; or 0 if it has not been copied. */
    uint32_t *modules, *functions, *frames, *stacks, *threads;

    GHashTable *by_qualified_name; /* the functions of `to`, likewise */
    GHashTable *names;             /* that they go by */
    GHashTable *copies;            /* an array of `to` and a key, likewise */
};

static const char *carry_text(const struct carrier *self, const char *text)
{
    return text ? profile_string(self->to, text, strlen(text)) : NULL;
}

/* The index plus one of the element with that key, which is added if it is new. */
static uint32_t add_once(const struct carrier *self, GArray *array, const void *element,
                         const void *key, size_t size)
{
    GByteArray *bytes = g_byte_array_append(g_byte_array_new(), (void *)&array, sizeof(void *));
    g_autoptr(GBytes) whole = g_byte_array_free_to_bytes(g_byte_array_append(bytes, key, size));
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(self->copies, whole));
    if (!number) {
        number = g_array_append_vals(array, element, 1)->len;
        g_hash_table_insert(self->copies, g_steal_pointer(&whole), GUINT_TO_POINTER(number));
    }
    return number;
}

static uint32_t carry_module(const struct carrier *self, uint32_t index)
{
    if (!self->modules[index]) {
        const struct profile_module *old = PROFILE_AT(self->from, modules, profile_module, index);
        struct profile_module module = {carry_text(self, old->path),
                                        carry_text(self, old->build_id)};
        self->modules[index] = add_once(self, self->to->modules, &module, &module, sizeof module);
    }
    return self->modules[index] - 1;
}

static uint32_t carry_function(const struct carrier *self, uint32_t index)
{
    if (self->functions[index])
        return self->functions[index] - 1;
    struct function function = *PROFILE_AT(self->from, functions, function, index);
    function.qualified_name = carry_text(self, function.qualified_name);
    function.file = carry_text(self, function.file);
    uint32_t *number = &self->functions[index];
    *number =
        GPOINTER_TO_UINT(g_hash_table_lookup(self->by_qualified_name, function.qualified_name));
    const char *file =
        *number ? PROFILE_AT(self->to, functions, function, *number - 1)->file : NULL;
    if (*number && (!file || !function.file || file == function.file))
        return *number - 1;

    bool is_part = function.container != index;
    function.container =
        is_part ? carry_function(self, function.container) : self->to->functions->len;
    function.whole = function.container;
    function.module = carry_module(self, function.module);
    function.bare_name = carry_text(self, function.bare_name);
    function.name = carry_text(self, function.name);
    if (!g_hash_table_add(self->names, (void *)function.name))
        function.name = function.qualified_name;
    *number = g_array_append_val(self->to->functions, function)->len;
    return *number - 1;
}

static uint32_t carry_frame(const struct carrier *self, uint32_t index, uint32_t caller)
{
    if (!self->frames[index]) {
        struct frame frame = *PROFILE_AT(self->from, frames, frame, index);
        frame.function = carry_function(self, frame.function);
        frame.module = carry_module(self, frame.module);
        frame.file = carry_text(self, frame.file);
        frame.method = carry_text(self, frame.method);
        uint64_t key[] = {frame.function,
                          frame.module,
                          frame.address,
                          (size_t)frame.file,
                          frame.line,
                          (size_t)frame.method,
                          frame.kind << 8 | frame.tier,
                          frame.inlined ? caller : UINT64_MAX};
        self->frames[index] = add_once(self, self->to->frames, &frame, key, sizeof key);
    }
    return self->frames[index] - 1;
}

static uint32_t carry_stack(const struct carrier *self, uint32_t index)
{
    if (!self->stacks[index]) {
        struct profile_stack stack = *PROFILE_AT(self->from, stacks, profile_stack, index);
        g_autofree uint32_t *key = g_new(uint32_t, stack.depth + 1);
        key[0] = stack.activity << 1 | stack.inferred;
        for (uint32_t depth = 0; depth < stack.depth; depth++)
            key[depth + 1] = carry_frame(self, stack.frames[depth], key[depth]);
        stack.frames = NULL;
        stack.incomplete = carry_text(self, stack.incomplete);
        self->stacks[index] =
            add_once(self, self->to->stacks, &stack, key, (stack.depth + 1) * sizeof *key);
        struct profile_stack *copy =
            PROFILE_AT(self->to, stacks, profile_stack, self->stacks[index] - 1);
        copy->frames = copy->frames ?: g_memdup2(key + 1, stack.depth * sizeof *key);
    }
    return self->stacks[index] - 1;
}

static bool has_ended(uint64_t pid)
{
    return pid == 0 || pid > INT_MAX || (kill((pid_t)pid, 0) != 0 && errno == ESRCH);
}

/* False if its process has ended. */
static bool carry_thread(const struct carrier *self, uint32_t *index)
{
    uint32_t *number = &self->threads[*index];
    if (!*number) {
        struct thread thread = *PROFILE_AT(self->from, threads, thread, *index);
        thread.name = carry_text(self, thread.name);
        thread.process_name = carry_text(self, thread.process_name);
        *number = !g_hash_table_contains(self->spared_pids, GSIZE_TO_POINTER(thread.pid)) &&
                          has_ended(thread.pid)
                      ? LEFT_BEHIND
                      : add_once(self, self->to->threads, &thread, &thread, sizeof thread);
    }
    *index = *number - 1;
    return *number != LEFT_BEHIND;
}

static void carry_allocations(const struct carrier *self)
{
    g_autoptr(GArray) carried = g_array_new(FALSE, FALSE, sizeof(struct profile_allocation));
    for (guint i = 0; i < self->from->allocations->len; i++) {
        struct profile_allocation allocation =
            *PROFILE_AT(self->from, allocations, profile_allocation, i);
        if (!allocation_counts_as(&allocation, MEASURE_LIVE) ||
            profile_find_release(self->to, allocation.block) ||
            !carry_thread(self, &allocation.sample.thread))
            continue;
        allocation.sample.time = self->to->start_time;
        allocation.sample.stack = carry_stack(self, allocation.sample.stack);
        allocation.type = carry_text(self, allocation.type);
        allocation.is_carried = true;
        g_array_append_val(carried, allocation);
    }
    g_array_prepend_vals(self->to->allocations, carried->data, carried->len);
}

void profile_carry_blocks(Profile *period, const Profile *before, uint64_t spared_pid)
{
    if (!before || !before->has_blocks)
        return;
    period->has_allocations = period->has_blocks = true;
    if (before->warning || period->start_time > before->end_time)
        return;
    g_autofree uint32_t *modules = g_new0(uint32_t, before->modules->len);
    g_autofree uint32_t *functions = g_new0(uint32_t, before->functions->len);
    g_autofree uint32_t *frames = g_new0(uint32_t, before->frames->len);
    g_autofree uint32_t *stacks = g_new0(uint32_t, before->stacks->len);
    g_autofree uint32_t *threads = g_new0(uint32_t, before->threads->len);
    g_autoptr(GHashTable) by_qualified_name = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) copies =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    for (guint i = 0; i < period->functions->len; i++) {
        const struct function *function = PROFILE_AT(period, functions, function, i);
        g_hash_table_insert(by_qualified_name, (void *)function->qualified_name,
                            GUINT_TO_POINTER(i + 1));
        g_hash_table_add(names, (void *)function->name);
    }
    g_autoptr(GHashTable) spared_pids = g_hash_table_new(NULL, NULL);
    g_hash_table_add(spared_pids, GSIZE_TO_POINTER(spared_pid));
    for (guint i = 0; i < period->threads->len; i++)
        g_hash_table_add(spared_pids,
                         GSIZE_TO_POINTER(PROFILE_AT(period, threads, thread, i)->pid));
    carry_allocations(&(struct carrier){period, before, spared_pids, modules, functions, frames,
                                        stacks, threads, by_qualified_name, names, copies});
}
