#include "capture/perf/kernel_time.h"

#include <sys/sysinfo.h>

#include "base/rate_limit.h"
#include "capture/thread_watch.h"

#define CLOCK_STALENESS (10 * MILLISECOND) /* it is updated at the kernel's tick */
#define LEAST_TO_MATTER (2 * MILLISECOND)
#define LONGEST_INTERVAL (100 * MILLISECOND) /* between readings of an idle thread */

enum {
    NOISE_SHARE = 200, /* two clocks may differ by one part in this */
    IDLENESS_SHARE = 4,
    MOST_IDLE_READINGS = 100, /* in that interval; a larger crowd takes longer to go round */
};

struct thread {
    GList link;
    GQueue *queue;
    struct thread_watch watch;
    struct schedule seen;
    int64_t unsampled; /* nanoseconds */
    uint64_t ran_at, read_due;
    bool was_paused; /* since the last reading, which makes that time the pauser's business */
};

struct kernel_time {
    struct sink *sink;
    int64_t period;
    uint64_t cpu_count, read_at;
    bool is_in_doubt, has_read;
    GHashTable *threads; /* by tid */
    GQueue active, idle;
    double idle_readings; /* that are due */
    struct rate_limit rate_limit;
};

static void free_thread(void *value)
{
    struct thread *thread = value;
    g_queue_unlink(thread->queue, &thread->link);
    thread_watch_close(&thread->watch);
    g_free(thread);
}

static void move_to_end(struct thread *thread, GQueue *queue)
{
    if (thread->queue)
        g_queue_unlink(thread->queue, &thread->link);
    g_queue_push_tail_link(queue, &thread->link);
    thread->queue = queue;
}

struct kernel_time *kernel_time_new(const struct capture_plan *plan)
{
    struct kernel_time *self = g_new(struct kernel_time, 1);
    *self = (struct kernel_time){plan->sink, (int64_t)(SECOND / plan->frequency), get_nprocs(),
                                 .threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread)};
    return self;
}

void kernel_time_free(struct kernel_time *self)
{
    g_hash_table_unref(self->threads);
    g_free(self);
}

void kernel_time_follow(struct kernel_time *self, struct process id, bool is_new)
{
    struct thread *thread = g_new0(struct thread, 1);
    thread_watch_init(&thread->watch, id);
    if (!is_new)
        thread_watch_schedule(&thread->watch, &thread->seen);
    thread->link.data = thread;
    bool is_in_crowd = self->active.length >= MOST_IDLE_READINGS;
    thread->ran_at = is_in_crowd ? 0 : clock_now();
    move_to_end(thread, is_in_crowd ? &self->idle : &self->active);
    g_hash_table_insert(self->threads, GINT_TO_POINTER(id.tid), thread);
}

void kernel_time_forget(struct kernel_time *self, pid_t tid)
{
    g_hash_table_remove(self->threads, GINT_TO_POINTER(tid));
}

void kernel_time_count(struct kernel_time *self, pid_t tid)
{
    struct thread *thread = g_hash_table_lookup(self->threads, GINT_TO_POINTER(tid));
    if (thread && !thread->was_paused) {
        thread->unsampled -= self->period;
        thread->read_due = 0;
        move_to_end(thread, &self->active);
    }
}

void kernel_time_doubt(struct kernel_time *self)
{
    self->is_in_doubt = true;
}

static void read_clock(struct kernel_time *self, struct thread *thread, uint64_t now)
{
    uint64_t before = thread->seen.running;
    thread_watch_schedule(&thread->watch, &thread->seen);
    uint64_t used = thread->seen.running - MIN(before, thread->seen.running);
    thread->unsampled += thread->was_paused ? 0 : (int64_t)(used - used / NOISE_SHARE);
    thread->was_paused = false;
    thread->ran_at = used ? now : thread->ran_at;
    uint64_t interval = (now - thread->ran_at) / IDLENESS_SHARE;
    thread->read_due = now + interval;
    move_to_end(thread, interval < LONGEST_INTERVAL ? &self->active : &self->idle);
}

void kernel_time_read(struct kernel_time *self)
{
    uint64_t now = clock_now(), elapsed = MIN(now - self->read_at, LONGEST_INTERVAL);
    self->has_read = rate_limit_allows(&self->rate_limit, now);
    if (!self->has_read)
        return;
    self->read_at = now;
    for (guint left = self->active.length; left > 0; left--) {
        struct thread *thread = g_queue_peek_head(&self->active);
        if (now >= thread->read_due)
            read_clock(self, thread, now);
        else
            move_to_end(thread, &self->active);
    }
    self->idle_readings +=
        MIN(self->idle.length, MOST_IDLE_READINGS) * (double)elapsed / LONGEST_INTERVAL;
    for (; self->idle_readings >= 1 && self->idle.length > 0; self->idle_readings--)
        read_clock(self, g_queue_peek_head(&self->idle), now);
    if (self->active.length > MOST_IDLE_READINGS)
        rate_limit_spend(&self->rate_limit, now);
}

/* Each CPU that it has run on may hold most of a period that is still to be sampled. */
static bool matters(const struct kernel_time *self, const struct thread *thread)
{
    int64_t unfinished = (int64_t)MIN(self->cpu_count, thread->seen.turns) * self->period;
    return thread->unsampled >= unfinished + MAX(self->period, (int64_t)LEAST_TO_MATTER);
}

uint64_t kernel_time_settle(struct kernel_time *self, struct ptrace_fallback *fallback)
{
    if (!self->has_read)
        return 0;
    uint64_t labelled = 0, now = clock_now();
    for (const GList *link = self->active.head; link; link = link->next) {
        struct thread *thread = link->data;
        struct process id = thread->watch.thread;
        if (!thread->was_paused && fallback && ptrace_fallback_follows(fallback, id.tid)) {
            thread->was_paused = true;
            thread->read_due = now + LONGEST_INTERVAL;
        }
        if (self->is_in_doubt || thread->was_paused)
            thread->unsampled = 0;
        /* Stolen time gives more samples than the clock does, which must not hide later gaps. */
        thread->unsampled = MAX(thread->unsampled, -(int64_t)CLOCK_STALENESS - self->period);
        if (!matters(self, thread))
            continue;
        uint64_t periods = thread->unsampled / self->period;
        thread->unsampled %= self->period;
        if (fallback && ptrace_fallback_kernel_time(fallback, id, periods))
            continue;
        sink_count_unknown(self->sink, id, self->read_at, periods, OUTCOME_KERNEL_TIME);
        labelled += periods;
    }
    self->is_in_doubt = false;
    return labelled;
}
