#include "capture/alloc/watcher.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/thread.h"
#include "capture/alloc/metered.h"
#include "capture/alloc/steady.h"

#define BRIEF_GLANCE (8 * MICROSECOND)
#define SLEEPING_GLANCE (40 * MICROSECOND) /* after any less, a busy CPU is not given back */
#define MOVE_INTERVAL (20 * MILLISECOND)
#define IDLE_INTERVAL (10 * MILLISECOND)

struct watcher {
    GMutex lock; /* of all but the thread */
    GThread *thread;
    bool has_ended;
    int poller;
    struct hit_queue queue;
    struct steady_breakpoints *steady;
    GHashTable *threads; /* for those that have breakpoints of their own, a tid to its struct
                            watched_thread */
    cpu_set_t allowed_cpus;
    uint64_t next_move;
    pid_t too_busy;
};

struct watched_thread {
    pid_t pid;
    size_t count;
    struct metered_path *paths[MAX_SLOW_PATHS];
};

static void free_thread(void *element)
{
    struct watched_thread *thread = element;
    for (size_t i = 0; i < thread->count; i++)
        metered_path_free(thread->paths[i]);
    g_free(thread);
}

static gboolean is_idle(void *tid G_GNUC_UNUSED, void *element, void *unused G_GNUC_UNUSED)
{
    const struct watched_thread *thread = element;
    for (size_t i = 0; i < thread->count; i++)
        if (!metered_path_is_idle(thread->paths[i]))
            return false;
    return thread->count > 0;
}

/* Returns whether any said yes. */
static bool for_each_path(struct watcher *self, bool (*visit)(struct metered_path *path))
{
    bool any = false;
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, self->threads);
    for (struct watched_thread *thread; g_hash_table_iter_next(&threads, NULL, (void **)&thread);)
        for (size_t i = 0; i < thread->count; i++)
            any |= visit(thread->paths[i]);
    return any;
}

/* Until a deadline, or until a ring wants draining. */
static void wait_unlocked(struct watcher *self, uint64_t deadline, bool heeds_rings)
{
    uint64_t now = clock_now();
    struct timespec timeout = {0, deadline > now ? (long)(deadline - now) : 0};
    struct epoll_event ready[64];
    g_mutex_unlock(&self->lock);
    if (ppoll(&(struct pollfd){self->poller, POLLIN}, heeds_rings, &timeout, NULL) > 0)
        epoll_wait(self->poller, ready, G_N_ELEMENTS(ready), 0);
    g_mutex_lock(&self->lock);
}

static void drain_steady(struct watcher *self)
{
    self->too_busy = steady_breakpoints_drain(self->steady) ?: self->too_busy;
}

/* The briefer the better, but a thread that shares our CPU moves on only while we sleep. */
static void glance(struct watcher *self)
{
    if (!for_each_path(self, metered_path_begin_glance))
        return;
    uint64_t begun = clock_now();
    while (clock_now() < begun + BRIEF_GLANCE)
        continue;
    if (!for_each_path(self, metered_path_end_brief_glance))
        return;
    wait_unlocked(self, clock_now() + SLEEPING_GLANCE, false);
    for_each_path(self, metered_path_end_glance);
}

static void avoid_programs_cpu(struct watcher *self)
{
    if (!for_each_path(self, metered_path_shares_cpu) || clock_now() < self->next_move)
        return;
    self->next_move = clock_now() + MOVE_INTERVAL;
    cpu_set_t others = self->allowed_cpus;
    CPU_CLR(sched_getcpu(), &others);
    g_mutex_unlock(&self->lock);
    sched_setaffinity(0, sizeof others, &others); /* which fails if there are none */
    g_mutex_lock(&self->lock);
    for_each_path(self, metered_path_shares_cpu);
}

static void *run_thread(void *context)
{
    struct watcher *self = context;
    thread_be_prompt();
    sched_getaffinity(0, sizeof self->allowed_cpus, &self->allowed_cpus);
    g_mutex_lock(&self->lock);
    for (uint64_t due = 0; !self->has_ended; wait_unlocked(self, due, true)) {
        if (clock_now() < due) {
            drain_steady(self);
            for_each_path(self, metered_path_drain);
            continue;
        }
        glance(
            self); /* first, since a thread that has just worked gets a busy CPU back less soon */
        drain_steady(self);
        /* At random, so as not to fall into step with the program. */
        double usual = for_each_path(self, metered_path_follow) ? METER_INTERVAL : IDLE_INTERVAL;
        avoid_programs_cpu(self);
        due = clock_now() + (uint64_t)(usual * g_random_double_range(0.5, 1.5));
    }
    g_mutex_unlock(&self->lock);
    return NULL;
}

struct watcher *watcher_new(uint64_t interval)
{
    struct watcher *self = g_new(struct watcher, 1);
    *self = (struct watcher){
        .poller = epoll_create1(EPOLL_CLOEXEC),
        .queue = {g_ptr_array_new_with_free_func(g_free), .interval = interval},
        .threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread),
    };
    self->steady = steady_breakpoints_new(&self->queue, self->poller);
    self->thread = thread_start("allocations", run_thread, self);
    return self;
}

void watcher_free(struct watcher *self)
{
    g_mutex_lock(&self->lock);
    self->has_ended = true;
    g_mutex_unlock(&self->lock);
    g_thread_join(self->thread);
    g_hash_table_unref(self->threads);
    steady_breakpoints_free(self->steady);
    g_ptr_array_unref(self->queue.hits);
    close(self->poller);
    g_free(self);
}

static struct watched_thread *find_thread(struct watcher *self, struct process id)
{
    struct watched_thread *thread = g_hash_table_lookup(self->threads, GINT_TO_POINTER(id.tid));
    if (!thread) {
        thread = g_memdup2(&(struct watched_thread){id.pid}, sizeof *thread);
        g_hash_table_insert(self->threads, GINT_TO_POINTER(id.tid), thread);
    }
    return thread;
}

static int add_metered(struct watcher *self, struct process id, const struct slow_path *path)
{
    int failure;
    struct metered_path *added = metered_path_new(id, path, &self->queue, self->poller, &failure);
    if (failure == ENOBUFS && g_hash_table_foreach_remove(self->threads, is_idle, NULL) > 0)
        added = metered_path_new(id, path, &self->queue, self->poller, &failure);
    if (added) {
        struct watched_thread *thread = find_thread(self, id);
        thread->paths[thread->count++] = added;
    }
    return failure;
}

int watcher_add(struct watcher *self, struct process threads, const struct slow_path *path)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    if (path->tally)
        return add_metered(self, threads, path);
    if (threads.tid)
        find_thread(self, threads);
    return steady_breakpoints_add(self->steady, threads, path);
}

bool watcher_has_thread(struct watcher *self, pid_t tid)
{
    /* Only the caller's thread changes the table. */
    return g_hash_table_contains(self->threads, GINT_TO_POINTER(tid));
}

void watcher_set_counters(struct watcher *self, pid_t tid, uint64_t address)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    struct watched_thread *thread = g_hash_table_lookup(self->threads, GINT_TO_POINTER(tid));
    for (size_t i = 0; thread && i < thread->count; i++)
        metered_path_set_counters(thread->paths[i], address);
}

static gboolean is_of_process(void *tid G_GNUC_UNUSED, void *thread, void *pid)
{
    return ((struct watched_thread *)thread)->pid == GPOINTER_TO_INT(pid);
}

void watcher_forget(struct watcher *self, struct process threads)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    if (threads.tid)
        g_hash_table_remove(self->threads, GINT_TO_POINTER(threads.tid));
    else
        g_hash_table_foreach_remove(self->threads, is_of_process, GINT_TO_POINTER(threads.pid));
    drain_steady(self);
    steady_breakpoints_forget(self->steady, threads);
}

struct watched_hits watcher_take(struct watcher *self)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    drain_steady(self);
    struct watched_hits taken = {self->queue.hits, self->queue.lost, self->too_busy};
    self->queue = (struct hit_queue){g_ptr_array_new_with_free_func(g_free),
                                     .interval = self->queue.interval};
    self->too_busy = 0;
    return taken;
}
