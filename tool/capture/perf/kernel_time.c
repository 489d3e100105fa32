#include "capture/perf/kernel_time.h"

#include <sys/sysinfo.h>

#include "base/clock.h"
#include "capture/thread_watch.h"

#define CLOCK_STALENESS (10 * MILLISECOND) /* it is updated at the kernel's tick */
#define LEAST_TO_MATTER (2 * MILLISECOND)
#define LONGEST_INTERVAL (100 * MILLISECOND) /* between readings of an idle thread */

enum {
    NOISE_SHARE = 200, /* two clocks may differ by one part in this */
    IDLENESS_SHARE = 4,
};

struct thread {
    struct thread_watch watch;
    struct schedule seen;
    int64_t unsampled; /* nanoseconds */
    uint64_t ran_at, read_due;
};

struct kernel_time {
    struct sink *sink;
    int64_t period;
    uint64_t cpu_count, read_at;
    bool is_in_doubt;
    GHashTable *threads; /* by tid */
};

static void free_thread(void *thread)
{
    thread_watch_close(&((struct thread *)thread)->watch);
    g_free(thread);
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
    thread->ran_at = clock_now();
    g_hash_table_insert(self->threads, GINT_TO_POINTER(id.tid), thread);
}

void kernel_time_forget(struct kernel_time *self, pid_t tid)
{
    g_hash_table_remove(self->threads, GINT_TO_POINTER(tid));
}

void kernel_time_count(struct kernel_time *self, pid_t tid)
{
    struct thread *thread = g_hash_table_lookup(self->threads, GINT_TO_POINTER(tid));
    if (thread) {
        thread->unsampled -= self->period;
        thread->read_due = 0;
    }
}

void kernel_time_doubt(struct kernel_time *self)
{
    self->is_in_doubt = true;
}

void kernel_time_read(struct kernel_time *self)
{
    uint64_t now = self->read_at = clock_now();
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, self->threads);
    for (void *value; g_hash_table_iter_next(&threads, NULL, &value);) {
        struct thread *thread = value;
        uint64_t before = thread->seen.running;
        if (now < thread->read_due || !thread_watch_schedule(&thread->watch, &thread->seen))
            continue;
        uint64_t used = thread->seen.running - MIN(before, thread->seen.running);
        thread->unsampled += (int64_t)(used - used / NOISE_SHARE);
        thread->ran_at = used ? now : thread->ran_at;
        thread->read_due = now + MIN((now - thread->ran_at) / IDLENESS_SHARE, LONGEST_INTERVAL);
    }
}

/* Each CPU that it has run on may hold most of a period that is still to be sampled. */
static bool matters(const struct kernel_time *self, const struct thread *thread)
{
    int64_t unfinished = (int64_t)MIN(self->cpu_count, thread->seen.turns) * self->period;
    return thread->unsampled >= unfinished + MAX(self->period, (int64_t)LEAST_TO_MATTER);
}

uint64_t kernel_time_settle(struct kernel_time *self, struct ptrace_fallback *fallback)
{
    uint64_t labelled = 0, now = clock_now();
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, self->threads);
    for (void *value; g_hash_table_iter_next(&threads, NULL, &value);) {
        struct thread *thread = value;
        struct process id = thread->watch.thread;
        if (self->is_in_doubt || (fallback && ptrace_fallback_covers(fallback, id.tid, now)))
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
