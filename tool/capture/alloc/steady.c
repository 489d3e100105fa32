#include "capture/alloc/steady.h"

#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/perf/events.h"

/* A thread that takes a path so often is giving a good part of its time to our breakpoint. */
#define BUSY_GAP (50 * MICROSECOND)
#define BUSY_SMALL_GAP (300 * MICROSECOND) /* for calls that tell of little */

enum {
    SMALL_BYTES = 4096,
    MAX_BUSY_HITS = 3000,
    MAX_THREADS = 1 << 16, /* nothing says when one ends */
    RING_BYTES = 4 * HIT_RING_BYTES,
};

struct breakpoint {
    struct process threads;
    struct slow_path path;
    struct perf_events events;
    bool is_too_busy;
};

struct watched_thread {
    uint64_t carried;
    double due;
    struct snapshot last; /* without its stack */
    uint64_t last_event;
    double busy_hits; /* beyond those that it can afford */
};

struct steady_breakpoints {
    struct hit_queue *queue;
    int poller;
    struct perf_events rings; /* their owner, which is opened with the first breakpoint */
    GPtrArray *breakpoints;
    GHashTable *threads; /* by tid */
};

static void close_breakpoint(void *element)
{
    struct breakpoint *breakpoint = element;
    perf_events_close(&breakpoint->events);
    g_free(breakpoint);
}

struct steady_breakpoints *steady_breakpoints_new(struct hit_queue *queue, int poller)
{
    struct steady_breakpoints *self = g_new(struct steady_breakpoints, 1);
    *self = (struct steady_breakpoints){
        queue, poller, .breakpoints = g_ptr_array_new_with_free_func(close_breakpoint),
        .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return self;
}

void steady_breakpoints_free(struct steady_breakpoints *self)
{
    g_ptr_array_unref(self->breakpoints);
    g_hash_table_unref(self->threads);
    if (self->rings.all)
        perf_events_close(&self->rings);
    g_free(self);
}

static bool open_rings(struct steady_breakpoints *self, GError **error)
{
    struct perf_request request = {perf_software_event(PERF_COUNT_SW_DUMMY), getpid(), RING_BYTES};
    request.attributes.inherit = false;
    request.attributes.watermark = true;
    struct perf_events rings;
    if (!perf_events_open(&rings, &request, error))
        return false;
    self->rings = rings;
    epoll_ctl(self->poller, EPOLL_CTL_ADD, rings.poller, &(struct epoll_event){EPOLLIN});
    return true;
}

int steady_breakpoints_add(struct steady_breakpoints *self, struct process threads,
                           const struct slow_path *path)
{
    g_autoptr(GError) error = NULL;
    struct breakpoint breakpoint = {threads, *path};
    struct perf_request request = {breakpoint_attributes(path->address), threads.pid,
                                   .only_tid = threads.tid, .rings_of = &self->rings,
                                   .samples_in_ring = HITS_IN_RING};
    request.attributes.inherit = request.attributes.inherit_thread = !threads.tid;
    if ((!self->rings.all && !open_rings(self, &error)) ||
        !perf_events_open(&breakpoint.events, &request, &error))
        return error->code;
    perf_events_enable(&breakpoint.events, true);
    g_ptr_array_add(self->breakpoints, g_memdup2(&breakpoint, sizeof breakpoint));
    return 0;
}

void steady_breakpoints_forget(struct steady_breakpoints *self, struct process threads)
{
    for (guint i = self->breakpoints->len; i-- > 0;) {
        struct process watched = ((struct breakpoint *)self->breakpoints->pdata[i])->threads;
        if (watched.pid == threads.pid && (!threads.tid || watched.tid == threads.tid))
            g_ptr_array_remove_index_fast(self->breakpoints, i);
    }
}

static struct breakpoint *find_breakpoint(const struct steady_breakpoints *self,
                                          const struct snapshot *snapshot)
{
    for (guint i = 0; i < self->breakpoints->len; i++) {
        struct breakpoint *breakpoint = self->breakpoints->pdata[i];
        if (breakpoint->threads.pid == snapshot->pid &&
            breakpoint->path.address == snapshot->registers.value[REGISTER_PC])
            return breakpoint;
    }
    return NULL;
}

static struct watched_thread *find_thread(struct steady_breakpoints *self, pid_t tid)
{
    struct watched_thread *thread = g_hash_table_lookup(self->threads, GINT_TO_POINTER(tid));
    if (thread)
        return thread;
    if (g_hash_table_size(self->threads) >= MAX_THREADS)
        g_hash_table_remove_all(self->threads);
    thread = g_new0(struct watched_thread, 1);
    g_hash_table_insert(self->threads, GINT_TO_POINTER(tid), thread);
    return thread;
}

/* A thread that starts while we attach can inherit one event and be given another. */
static bool is_duplicate(const struct watched_thread *thread, const struct snapshot *snapshot,
                         uint64_t event)
{
    return event != thread->last_event && snapshot->time - thread->last.time < BUSY_GAP &&
           memcmp(snapshot->registers.value, thread->last.registers.value,
                  sizeof snapshot->registers.value) == 0;
}

/* A long gap counts for little, as the thread may only have been waiting for a CPU. */
static bool is_too_busy(struct watched_thread *thread, uint64_t time, uint64_t bytes)
{
    double gaps =
        (double)(time - thread->last.time) / (bytes < SMALL_BYTES ? BUSY_SMALL_GAP : BUSY_GAP);
    thread->busy_hits = MAX(thread->busy_hits + 1 - MIN(gaps, 10) - gaps / 50, 0);
    return thread->busy_hits > MAX_BUSY_HITS;
}

static void handle_record(void *context, const struct perf_event_header *record,
                          const struct perf_identity *identity, unsigned cpu G_GNUC_UNUSED)
{
    struct steady_breakpoints *self = context;
    if (record->type == PERF_RECORD_LOST)
        self->queue->lost += ((const struct lost_record *)record)->count;
    if (record->type != PERF_RECORD_SAMPLE)
        return;
    struct stack_window window;
    struct snapshot snapshot = perf_copy_snapshot(identity, perf_sample_rest(record), &window);
    struct breakpoint *breakpoint = find_breakpoint(self, &snapshot);
    struct watched_thread *thread = breakpoint ? find_thread(self, snapshot.tid) : NULL;
    if (!thread || is_duplicate(thread, &snapshot, identity->id))
        return;
    uint64_t bytes =
        breakpoint->path.bytes(&(struct slow_call){&breakpoint->path, &snapshot, &thread->carried});
    breakpoint->is_too_busy |= is_too_busy(thread, snapshot.time, bytes);
    thread->last = (struct snapshot){snapshot.time, .registers = snapshot.registers};
    thread->last_event = identity->id;
    double kept = hit_thin((double)bytes, self->queue->interval, &thread->due);
    if (kept > 0)
        hit_queue_add(self->queue, hit_new(&snapshot, kept));
}

pid_t steady_breakpoints_drain(struct steady_breakpoints *self)
{
    if (self->rings.all)
        perf_events_drain(&self->rings, handle_record, self);
    for (guint i = 0; i < self->breakpoints->len; i++) {
        const struct breakpoint *breakpoint = self->breakpoints->pdata[i];
        pid_t pid = breakpoint->threads.pid;
        if (breakpoint->is_too_busy) {
            steady_breakpoints_forget(self,
                                      (struct process){pid}); /* the others alone would mislead */
            return pid;
        }
    }
    return 0;
}
