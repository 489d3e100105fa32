#include "capture/alloc/watch.h"

#include <errno.h>

#include "base/clock.h"
#include "capture/alloc/watcher.h"
#include "capture/malloc/sampler.h"

#define RETRY_INTERVAL (100 * MILLISECOND) /* an idle thread may have a ring to spare by then */

struct watched_process {
    const struct allocator *allocator; /* NULL until it has started */
    size_t own_count;
    struct slow_path own_paths[MAX_SLOW_PATHS]; /* for which each thread has its own breakpoints */
    uint64_t since, retry_at;
};

struct allocation_watch {
    struct capture_plan plan;
    struct unwinder *unwinder;
    struct watcher *watcher; /* NULL until it is needed */
    GHashTable *processes;   /* by pid */
};

struct allocation_watch *allocation_watch_new(const struct capture_plan *plan,
                                              struct unwinder *unwinder)
{
    struct allocation_watch watch = {*plan, unwinder,
                                     .processes = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return g_memdup2(&watch, sizeof watch);
}

void allocation_watch_free(struct allocation_watch *self)
{
    g_clear_pointer(&self->watcher, watcher_free);
    g_hash_table_unref(self->processes);
    g_free(self);
}

static const char *explain_failure(int failure)
{
    switch (failure) {
    case EACCES:
    case EPERM:
    case ENOSYS:
        return "that needs perf events, which are refused here (see `unspool doctor`)";
    case ENOBUFS:
        return "there is no locked memory left; raise `ulimit -l`";
    case EMFILE:
        return "there are no descriptors left; raise `ulimit -Hn`";
    case ENOSPC:
        return "a debugger or another recorder has the hardware breakpoints";
    default:
        return "that needs hardware breakpoints and Linux 5.13";
    }
}

static bool add_path(struct allocation_watch *self, struct source *source, struct process thread,
                     const struct slow_path *path)
{
    self->watcher = self->watcher ?: watcher_new(self->plan.alloc_interval);
    int failure = watcher_add(self->watcher, thread, path);
    if (failure && failure != ESRCH)
        source_notice(source, "--alloc leaves out %s%s: %s", source->type->allocator->heap,
                      path->tally && failure == ENOBUFS ? " in some threads" : "",
                      explain_failure(failure));
    return failure == 0;
}

static void add_paths(struct allocation_watch *self, struct source *source, struct process thread,
                      struct watched_process *process)
{
    const struct allocator *allocator = source->type->allocator;
    const struct malloc_sampler *mallocs = self->plan.malloc_sampler;
    bool is_launched = self->plan.command->pid != 0;
    struct slow_path paths[MAX_SLOW_PATHS];
    int count = allocator->refusal || (allocator->is_for_attaching && is_launched)
                    ? 0
                    : allocator->find_paths(source, paths);
    if (count == NOT_STARTED)
        return;
    process->allocator = allocator;
    const char *refusal = allocator->launch_refusal ? allocator->launch_refusal(source) : NULL;
    if (allocator->is_for_attaching && is_launched && !refusal)
        return;
    if (count == 0)
        source_notice(source, "--alloc leaves out %s: %s", allocator->heap,
                      refusal ?: allocator->refusal ?: "its allocator is not one that unspool knows");
    else if (!is_launched)
        source_notice(source, "on attach, --alloc does not see %s; launch the program for that",
                      allocator->is_for_attaching ? "what is freed, so nothing is `live`"
                                                  : "what native code takes from malloc");
    for (const struct slow_path *path = paths; path < paths + count; path++) {
        if (path->calls_malloc && malloc_sampler_covers(mallocs, thread.pid))
            continue;
        if (path->tally || allocator->shuns_helpers)
            process->own_paths[process->own_count++] = *path;
        else if (!add_path(self, source, (struct process){thread.pid}, path))
            return;
    }
}

/* A runtime that is loaded later takes the place of the C library. */
static struct watched_process *follow(struct allocation_watch *self, struct source *source,
                                      struct process thread)
{
    struct watched_process *process =
        g_hash_table_lookup(self->processes, GINT_TO_POINTER(thread.pid));
    if (process && process->allocator == source->type->allocator)
        return process;
    if (process && self->watcher)
        watcher_forget(self->watcher, (struct process){thread.pid});
    process = g_memdup2(&(struct watched_process){.since = clock_now()}, sizeof *process);
    g_hash_table_insert(self->processes, GINT_TO_POINTER(thread.pid), process);
    add_paths(self, source, thread, process);
    return process;
}

void allocation_watch_note(struct allocation_watch *self, struct process thread,
                           const struct stack *stack)
{
    struct source *source = unwinder_allocator(self->unwinder, thread.pid);
    if (!source)
        return;
    struct watched_process *process = follow(self, source, thread);
    if (process->own_count == 0 || clock_now() < process->retry_at ||
        (self->watcher && watcher_has_thread(self->watcher, thread.tid)) ||
        (process->allocator->shuns_helpers && !stack_has_language(stack)))
        return;
    for (size_t i = 0; i < process->own_count; i++) {
        if (!add_path(self, source, thread, &process->own_paths[i])) {
            watcher_forget(self->watcher, thread);
            process->retry_at = clock_now() + RETRY_INTERVAL;
            return;
        }
    }
}

void allocation_watch_forget_thread(struct allocation_watch *self, struct process thread)
{
    if (self->watcher && watcher_has_thread(self->watcher, thread.tid))
        watcher_forget(self->watcher, thread);
}

static void count(struct allocation_watch *self, const struct hit *hit, struct stack *stack,
                  struct allocated_object object)
{
    struct process thread = {hit->snapshot.pid, hit->snapshot.tid};
    self->plan.sink->allocated(self->plan.sink,
                               &(struct allocation){hit->snapshot.time, thread, stack,
                                                    (uint64_t)hit->bytes, object.size,
                                                    .type = object.type});
}

static void deliver(struct allocation_watch *self, const struct hit *hit)
{
    const struct snapshot *snapshot = &hit->snapshot;
    if (!snapshot->registers.known) {
        g_autoptr(Stack) unknown = stack_new_unknown(OUTCOME_ALLOCATION_UNSEEN);
        count(self, hit, unknown, (struct allocated_object){0});
        return;
    }
    const struct watched_process *process =
        g_hash_table_lookup(self->processes, GINT_TO_POINTER(snapshot->pid));
    if (!process || snapshot->time < process->since)
        return;
    g_auto(WalkResult) result = self->plan.sink->unwind(self->plan.sink, snapshot, NULL);
    struct source *source = unwinder_allocator(self->unwinder, snapshot->pid);
    const struct allocator *allocator = process->allocator;
    if (!source || source->type->allocator != allocator || !allocator->read_call)
        return;
    uint64_t counters = hit->wants_counters ? allocator->find_counters(source, snapshot) : 0;
    if (counters)
        watcher_set_counters(self->watcher, snapshot->tid, counters);
    struct allocated_object object = {0};
    if (hit->bytes > 0 && allocator->read_call(source, snapshot, result.stack, &object))
        count(self, hit, result.stack, object);
    g_free(object.type);
}

void allocation_watch_deliver(struct allocation_watch *self)
{
    if (!self->watcher)
        return;
    struct watched_hits taken = watcher_take(self->watcher);
    for (guint i = 0; i < taken.hits->len; i++)
        deliver(self, taken.hits->pdata[i]);
    g_ptr_array_unref(taken.hits);
    self->plan.sink->lost(self->plan.sink, LOST_ALLOCATIONS, taken.lost);
    struct watched_process *busy =
        g_hash_table_lookup(self->processes, GINT_TO_POINTER(taken.too_busy));
    if (busy && busy->allocator && busy->allocator->shuns_helpers)
        busy->retry_at = NEVER;
    struct source *source = unwinder_allocator(self->unwinder, taken.too_busy);
    if (source)
        source_notice(
            source, "--alloc leaves out most of %s: it is allocated too often to be watched%s",
            source->type->allocator->heap,
            source->type->allocator->is_for_attaching ? "; launch the program instead" : "");
}

void allocation_watch_forget(struct allocation_watch *self, pid_t pid)
{
    if (self->watcher && g_hash_table_contains(self->processes, GINT_TO_POINTER(pid))) {
        watcher_forget(self->watcher, (struct process){pid});
        allocation_watch_deliver(self);
    }
    g_hash_table_remove(self->processes, GINT_TO_POINTER(pid));
}

void allocation_watch_stop(struct allocation_watch *self)
{
    g_autoptr(GList) pids = g_hash_table_get_keys(self->processes);
    for (const GList *pid = pids; pid; pid = pid->next)
        allocation_watch_forget(self, GPOINTER_TO_INT(pid->data));
}
