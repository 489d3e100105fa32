/* The pause engine: finds threads and children in /proc, and has a pauser follow them. */
#include <errno.h>
#include <unistd.h>

#include "base/error.h"
#include "base/rate_limit.h"
#include "capture/cpu_account.h"
#include "capture/ptrace/pauser.h"
#include "capture/thread_watch.h"

#define SCAN_INTERVAL (100 * MILLISECOND)
#define TIME_TO_STIR (20 * MILLISECOND) /* within which a sleeper is seen to have woken */

enum {
    FEW_THREADS = 64,     /* of which all are asked for their children at each scan */
    FULL_SCAN_SHARE = 400 /* otherwise, that takes one part in this of the time */
};

struct pause_engine {
    struct engine engine;
    struct capture_plan plan;
    struct pauser *pauser;
    struct cpu_account *account;
    GHashTable *processes; /* a pid to how many of its threads are followed */
    GHashTable *stirred;   /* a tid to its pid, if it has run or ended since the last scan */
    unsigned thread_count;
    GHashTable *strangers; /* the children that an attached process had already */

    int loadavg;
    long last_pid;
    unsigned scans_due;
    uint64_t new_id_at, scanned_at, full_scan_due;
    struct rate_limit rate_limit;
};

static unsigned followed_in(const struct pause_engine *self, pid_t pid)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(self->processes, GINT_TO_POINTER(pid)));
}

static void count_threads(struct pause_engine *self, pid_t pid, int change)
{
    self->thread_count += change;
    if (change > 0 || followed_in(self, pid) > 0)
        g_hash_table_insert(self->processes, GINT_TO_POINTER(pid),
                            GUINT_TO_POINTER(followed_in(self, pid) + change));
}

static void add_children(struct pause_engine *self, struct process thread, GQueue *unscanned,
                         bool are_new)
{
    g_autoptr(GArray) children = process_children(&thread);
    for (guint i = 0; i < children->len; i++) {
        void *child = GINT_TO_POINTER(g_array_index(children, pid_t, i));
        if (!are_new)
            g_hash_table_add(self->strangers, child);
        if (!g_hash_table_contains(self->strangers, child) &&
            !g_hash_table_contains(self->processes, child)) {
            g_hash_table_insert(self->processes, child, NULL);
            g_queue_push_tail(unscanned, child);
            cpu_account_follow(self->account, GPOINTER_TO_INT(child), true);
        }
    }
}

/* `are_new` says whether the threads and children that it finds have begun since we did. */
static void scan_process(struct pause_engine *self, pid_t pid, GQueue *unscanned, bool are_new,
                         bool asks_all)
{
    g_autoptr(GArray) threads = process_threads(pid);
    if (threads->len == 0)
        g_hash_table_remove(self->processes, GINT_TO_POINTER(pid));
    /* First, since a thread's time counts from then on. */
    g_autofree bool *are_unknown = g_new(bool, threads->len);
    for (guint i = 0; i < threads->len; i++)
        are_unknown[i] = pauser_follow(
            self->pauser, (struct process){pid, g_array_index(threads, pid_t, i)}, are_new);
    for (guint i = 0; i < threads->len; i++) {
        struct process thread = {pid, g_array_index(threads, pid_t, i)};
        if (are_unknown[i]) {
            count_threads(self, pid, 1);
            self->plan.sink->thread_started(self->plan.sink, thread, 0);
        }
        if (are_unknown[i] || asks_all)
            add_children(self, thread, unscanned, are_new);
    }
}

static void scan_processes(struct pause_engine *self, GQueue *unscanned, bool are_new)
{
    for (pid_t pid; (pid = GPOINTER_TO_INT(g_queue_pop_head(unscanned)));)
        scan_process(self, pid, unscanned, are_new, true);
}

static bool has_other_threads(const struct pause_engine *self, pid_t pid)
{
    size_t count = process_thread_count(pid);
    return count == 0 || count != followed_in(self, pid);
}

/* Only a thread that has run can have started another. */
static void scan_stirred(struct pause_engine *self, GQueue *unscanned)
{
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
    GHashTableIter stirred;
    g_hash_table_iter_init(&stirred, self->stirred);
    for (void *tid, *pid; g_hash_table_iter_next(&stirred, &tid, &pid);) {
        struct process thread = {GPOINTER_TO_INT(pid), GPOINTER_TO_INT(tid)};
        if (!g_hash_table_contains(self->processes, pid))
            continue;
        if (g_hash_table_add(counted, pid) && has_other_threads(self, thread.pid))
            scan_process(self, thread.pid, unscanned, true, false);
        add_children(self, thread, unscanned, true);
    }
}

static void put_off_full_scan(struct pause_engine *self, uint64_t cpu_time_before)
{
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time_before;
    self->full_scan_due = MAX(self->full_scan_due, clock_now()) + cost * FULL_SCAN_SHARE;
}

/* An orphan may be given to a thread that sleeps, so now and then every thread is asked. */
static void scan(struct pause_engine *self, uint64_t now)
{
    GQueue unscanned = G_QUEUE_INIT;
    bool is_many = self->thread_count > FEW_THREADS,
         is_full = !is_many || now > self->full_scan_due;
    uint64_t cpu_time = is_many && is_full ? clock_read(CLOCK_THREAD_CPUTIME_ID) : 0;
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, self->processes);
    for (void *pid; is_full && g_hash_table_iter_next(&processes, &pid, NULL);)
        g_queue_push_tail(&unscanned, pid);
    if (!is_full)
        scan_stirred(self, &unscanned);
    g_hash_table_remove_all(self->stirred);
    /* A launched command's orphans become its children. */
    pid_t supervisor = self->plan.supervisor->pid;
    if (self->plan.command->pid)
        add_children(self, (struct process){supervisor, supervisor}, &unscanned, true);
    scan_processes(self, &unscanned, true);
    if (cpu_time)
        put_off_full_scan(self, cpu_time);
}

static void scan_if_due(struct pause_engine *self, uint64_t now)
{
    long last_pid = process_last_id(self->loadavg);
    /* Twice, because an id is given out a little before its thread is listed. */
    if (last_pid != self->last_pid) {
        self->scans_due = 2;
        self->new_id_at = now;
    }
    self->last_pid = last_pid;
    bool may_find_parent = self->thread_count > FEW_THREADS &&
                           now - self->new_id_at < TIME_TO_STIR &&
                           g_hash_table_size(self->stirred) > 0;

    if ((self->scans_due || may_find_parent || now - self->scanned_at > SCAN_INTERVAL) &&
        rate_limit_allows(&self->rate_limit, now)) {
        self->scans_due -= self->scans_due > 0;
        self->scanned_at = now;
        scan(self, now);
        rate_limit_spend(&self->rate_limit, now);
    }
}

/* A thread can come and go between two scans, or end with time that its last look did not show. */
static void count_unseen_time(struct pause_engine *self, bool is_final)
{
    if (!cpu_account_read(self->account, is_final) || self->plan.wall)
        return;
    uint64_t missing = cpu_account_missing(self->account, pauser_count(self->pauser));
    if (pauser_was_starved(self->pauser))
        cpu_account_lose(self->account, missing, LOST_RECORDER_LATE);
    else
        cpu_account_label(self->account, missing, OUTCOME_THREAD_ENDED);
}

static void account(struct engine *engine)
{
    struct pause_engine *self = (struct pause_engine *)engine;
    pauser_account(self->pauser);
    count_unseen_time(self, true);
    cpu_account_close_period(self->account, pauser_count(self->pauser));
}

static void add_root(struct pause_engine *self, pid_t pid)
{
    GQueue unscanned = G_QUEUE_INIT;
    bool is_new = pid == self->plan.command->pid;
    g_queue_push_tail(&unscanned, GINT_TO_POINTER(pid));
    g_hash_table_insert(self->processes, GINT_TO_POINTER(pid), NULL);
    if (is_new) /* before its children */
        cpu_account_follow(self->account, pid, true);
    scan_processes(self, &unscanned, is_new);
    if (!is_new) /* which is slow, and would delay its threads */
        cpu_account_follow(self->account, pid, false);
}

static void start(struct engine *engine)
{
    struct pause_engine *self = (struct pause_engine *)engine;
    uint64_t cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
    add_root(self, self->plan.target.pid);
    put_off_full_scan(self, cpu_time);
}

static uint64_t run(struct engine *engine)
{
    struct pause_engine *self = (struct pause_engine *)engine;
    uint64_t next = pauser_run(self->pauser), now = clock_now();
    /* Scanning takes long, so it waits a while for a moment when no thread is about to stop. */
    if (!pauser_awaits_stops(self->pauser) || now - self->scanned_at > SCAN_INTERVAL / 10)
        scan_if_due(self, now);
    if (!pauser_awaits_stops(self->pauser))
        count_unseen_time(self, false);
    return MIN(next, now + SCAN_INTERVAL);
}

static void let_go(struct engine *engine)
{
    pauser_let_go(((struct pause_engine *)engine)->pauser);
}

static void stop(struct engine *engine)
{
    struct pause_engine *self = (struct pause_engine *)engine;
    pauser_stop(self->pauser);
    account(engine);
}

static void free_engine(struct engine *engine)
{
    struct pause_engine *self = (struct pause_engine *)engine;
    pauser_free(self->pauser);
    g_hash_table_unref(self->processes);
    g_hash_table_unref(self->stirred);
    g_hash_table_unref(self->strangers);
    cpu_account_free(self->account);
    close(self->loadavg);
    g_free(self);
}

static void note_stirring(void *context, struct process thread)
{
    g_hash_table_insert(((struct pause_engine *)context)->stirred, GINT_TO_POINTER(thread.tid),
                        GINT_TO_POINTER(thread.pid));
}

static void report_end(void *context, struct process thread)
{
    struct pause_engine *self = context;
    count_threads(self, thread.pid, -1);
    note_stirring(self, thread);
    self->plan.sink->thread_ended(self->plan.sink, thread);
}

static bool check_permission(const struct process *target, GError **error)
{
    if (!supervisor_can_stop_threads())
        return FAIL(error, EPERM,
                    "a seccomp filter forbids ptrace; allow it (in Docker, --cap-add=SYS_PTRACE)");
    struct thread_watch watch;
    thread_watch_init(&watch, *target);
    bool has_schedule = thread_watch_schedule(&watch, &(struct schedule){0});
    bool permitted = thread_watch_state(&watch, &(struct system_call){0}) != THREAD_HIDDEN &&
                     !process_tracer(target);
    thread_watch_close(&watch);
    if (!has_schedule)
        return FAIL(error, ENOSYS,
                    "/proc/%d/schedstat is missing; pausing needs a kernel with CONFIG_SCHED_INFO",
                    target->pid);
    if (!permitted)
        process_explain_refusal(target, error);
    return permitted;
}

static bool add(struct engine *engine, struct process process, GError **error)
{
    struct pause_engine *self = (struct pause_engine *)engine;
    if (g_hash_table_contains(self->processes, GINT_TO_POINTER(process.pid)))
        return true;
    if (!check_permission(&process, error))
        return false;
    add_root(self, process.pid);
    return true;
}

struct engine *pause_engine_open(const struct capture_plan *plan, GError **error)
{
    static const struct engine_ops ops = {start, add, run, let_go, account, stop, free_engine};
    if (!check_permission(&plan->target, error))
        return NULL;
    struct pause_engine *self = g_new(struct pause_engine, 1);
    *self = (struct pause_engine){
        .engine = {&ops, -1, "pause"},
        .plan = *plan,
        .pauser = pauser_new(plan, plan->wall ? PAUSER_WALL : PAUSER_CPU,
                             (struct pauser_client){self, .ended = report_end, note_stirring}),
        .processes = g_hash_table_new(NULL, NULL),
        .stirred = g_hash_table_new(NULL, NULL),
        .strangers = g_hash_table_new(NULL, NULL),
        .account = cpu_account_new(plan),
        .loadavg = process_open_last_id(),
    };
    return &self->engine;
}
