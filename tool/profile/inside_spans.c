/*
 * A span holds what happens in its scope: its task if it follows one, or else its thread, or its
 * whole process if it is async. An event that names no task, such as a probe or a C library's span,
 * may be any task's, so for those every span has its thread or process as its scope.
 */
#include "profile/inside_spans.h"

#include "profile/tasks.h"

struct scope {
    enum scope_kind {
        SCOPE_THREAD,
        SCOPE_PROCESS,
        SCOPE_TASK,
        SCOPE_TASKS_THREAD, /* these two are those of spans that follow a task */
        SCOPE_TASKS_PROCESS,
    } kind;
    uint64_t owner; /* the index of a thread, or a pid */
    uint64_t task;
};

struct inside_spans {
    const Profile *profile;
    GHashTable *intervals; /* a scope to an array of them, in order and apart */
};

static guint hash_scope(const void *key)
{
    const struct scope *scope = key;
    return (scope->owner * 31 + (scope->task ^ scope->task >> 32)) * 31 + scope->kind;
}

static gboolean scopes_equal(const void *left, const void *right)
{
    const struct scope *one = left, *other = right;
    return one->kind == other->kind && one->owner == other->owner && one->task == other->task;
}

static struct scope scope_of(const struct inside_spans *self, enum scope_kind kind, uint32_t thread,
                             uint64_t task)
{
    bool is_one_thread = kind == SCOPE_THREAD || kind == SCOPE_TASKS_THREAD ||
                         (kind == SCOPE_TASK && task == THREADS_OWN_TASK);
    return (struct scope){
        kind, is_one_thread ? thread : PROFILE_AT(self->profile, threads, thread, thread)->pid,
        kind == SCOPE_TASK ? task : NO_TASK};
}

static void cover(struct inside_spans *self, enum scope_kind kind, const struct span *span)
{
    struct scope scope = scope_of(self, kind, span->thread, span->task);
    struct interval next = {span->start, span->end};
    GArray *intervals = g_hash_table_lookup(self->intervals, &scope);
    if (!intervals)
        g_hash_table_insert(self->intervals, g_memdup2(&scope, sizeof scope),
                            intervals = g_array_new(FALSE, FALSE, sizeof next));
    struct interval *last =
        intervals->len ? &g_array_index(intervals, struct interval, intervals->len - 1) : NULL;
    if (last && next.start <= last->end)
        last->end = MAX(last->end, next.end);
    else
        g_array_append_val(intervals, next);
}

struct inside_spans *inside_spans_new(const Profile *profile, GHashTable *names)
{
    struct inside_spans *self = g_new(struct inside_spans, 1);
    *self = (struct inside_spans){profile, g_hash_table_new_full(hash_scope, scopes_equal, g_free,
                                                                 (GDestroyNotify)g_array_unref)};
    for (guint i = 0; i < profile->spans->len; i++) {
        const struct span *span = PROFILE_AT(profile, spans, span, i);
        if (!g_hash_table_contains(names, span->name))
            continue;
        if (span->follows_task) {
            cover(self, SCOPE_TASK, span);
            cover(self, span->is_async ? SCOPE_TASKS_PROCESS : SCOPE_TASKS_THREAD, span);
        } else {
            cover(self, span->is_async ? SCOPE_PROCESS : SCOPE_THREAD, span);
        }
    }
    return self;
}

void inside_spans_free(struct inside_spans *self)
{
    g_hash_table_unref(self->intervals);
    g_free(self);
}

static int compare_to_interval(const void *key, const void *element)
{
    const struct interval *inner = key, *outer = element;
    return inner->start < outer->start ? -1 : inner->end > outer->end;
}

static bool is_covered(const struct inside_spans *self, enum scope_kind kind, uint32_t thread,
                       uint64_t task, struct interval when)
{
    struct scope scope = scope_of(self, kind, thread, task);
    const GArray *intervals = g_hash_table_lookup(self->intervals, &scope);
    return intervals &&
           bsearch(&when, intervals->data, intervals->len, sizeof when, compare_to_interval);
}

static bool holds(const struct inside_spans *self, uint32_t thread, uint64_t task,
                  struct interval when)
{
    if (is_covered(self, SCOPE_THREAD, thread, task, when) ||
        is_covered(self, SCOPE_PROCESS, thread, task, when))
        return true;
    if (task)
        return is_covered(self, SCOPE_TASK, thread, task, when);
    return is_covered(self, SCOPE_TASKS_THREAD, thread, task, when) ||
           is_covered(self, SCOPE_TASKS_PROCESS, thread, task, when);
}

bool inside_spans_has_sample(const struct inside_spans *self, const struct profile_sample *sample)
{
    return holds(self, sample->thread, sample->task ? sample->task : THREADS_OWN_TASK,
                 (struct interval){sample->time, sample->time});
}

bool inside_spans_has_span(const struct inside_spans *self, const struct span *span)
{
    return holds(self, span->thread, span->task, (struct interval){span->start, span->end});
}

bool inside_spans_has_instant(const struct inside_spans *self, const struct instant *instant)
{
    return holds(self, instant->thread, instant->task,
                 (struct interval){instant->time, instant->time});
}
