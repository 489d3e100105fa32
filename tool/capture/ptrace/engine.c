/* The pause engine: finds threads and children in /proc, and has a pauser follow them. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/rate_limit.h"
#include "capture/cpu_account.h"
#include "capture/ptrace/pauser.h"
#include "capture/thread_watch.h"

#define SCAN_INTERVAL (100 * MILLISECOND)

struct pause_engine {
    struct engine engine;
    struct capture_plan plan;
    struct pauser *pauser;
    struct cpu_account *account;
    GHashTable *processes; /* pids */
    GHashTable *strangers; /* the children that an attached process had already */

    int loadavg;
    long last_pid;
    unsigned scans_due;
    uint64_t scanned_at;
    struct rate_limit rate_limit;
};

static void add_children(struct pause_engine *self, struct process thread, GQueue *unscanned,
                         bool are_new)
{
    g_autoptr(GArray) children = process_children(&thread);
    for (guint i = 0; i < children->len; i++) {
        void *child = GINT_TO_POINTER(g_array_index(children, pid_t, i));
        if (!are_new)
            g_hash_table_add(self->strangers, child);
        if (!g_hash_table_contains(self->strangers, child) &&
            g_hash_table_add(self->processes, child)) {
            g_queue_push_tail(unscanned, child);
            cpu_account_follow(self->account, GPOINTER_TO_INT(child), true);
        }
    }
}

/* `are_new` says whether the threads and children that it finds have begun since we did. */
static void scan_processes(struct pause_engine *self, GQueue *unscanned, bool are_new)
{
    for (pid_t pid; (pid = GPOINTER_TO_INT(g_queue_pop_head(unscanned)));) {
        g_autoptr(GArray) threads = process_threads(pid);
        if (threads->len == 0)
            g_hash_table_remove(self->processes, GINT_TO_POINTER(pid));
        for (guint i = 0; i < threads->len; i++) {
            struct process thread = {pid, g_array_index(threads, pid_t, i)};
            if (pauser_follow(self->pauser, thread, are_new))
                self->plan.sink->thread_started(self->plan.sink, thread, 0);
            add_children(self, thread, unscanned, are_new);
        }
    }
}

static void scan(struct pause_engine *self, bool are_new)
{
    GQueue unscanned = G_QUEUE_INIT;
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, self->processes);
    for (void *pid; g_hash_table_iter_next(&processes, &pid, NULL);)
        g_queue_push_tail(&unscanned, pid);
    /* A launched command's orphans become its children. */
    pid_t supervisor = self->plan.supervisor->pid;
    if (self->plan.command->pid)
        add_children(self, (struct process){supervisor, supervisor}, &unscanned, true);
    scan_processes(self, &unscanned, are_new);
}

/* /proc/loadavg ends with the last id given out, so one read says whether anything is new. */
static void scan_if_due(struct pause_engine *self, uint64_t now)
{
    char text[128] = "";
    const char *last =
        pread(self->loadavg, text, sizeof text - 1, 0) > 0 ? strrchr(text, ' ') : NULL;
    long last_pid = last ? strtol(last, NULL, 10) : 0;
    /* Twice, because an id is given out a little before its thread is listed. */
    if (last_pid != self->last_pid)
        self->scans_due = 2;
    self->last_pid = last_pid;

    if ((self->scans_due || now - self->scanned_at > SCAN_INTERVAL) &&
        rate_limit_allows(&self->rate_limit, now)) {
        self->scans_due -= self->scans_due > 0;
        self->scanned_at = now;
        scan(self, true);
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
    count_unseen_time(self, true);
    cpu_account_close_period(self->account, pauser_count(self->pauser));
}

static void add_root(struct pause_engine *self, pid_t pid)
{
    GQueue unscanned = G_QUEUE_INIT;
    bool is_new = pid == self->plan.command->pid;
    g_queue_push_tail(&unscanned, GINT_TO_POINTER(pid));
    g_hash_table_add(self->processes, GINT_TO_POINTER(pid));
    cpu_account_follow(self->account, pid, is_new);
    scan_processes(self, &unscanned, is_new);
}

static void start(struct engine *engine)
{
    struct pause_engine *self = (struct pause_engine *)engine;
    add_root(self, self->plan.target.pid);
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
    g_hash_table_unref(self->strangers);
    cpu_account_free(self->account);
    close(self->loadavg);
    g_free(self);
}

static void report_end(void *context, struct process thread)
{
    struct sink *sink = ((struct pause_engine *)context)->plan.sink;
    sink->thread_ended(sink, thread);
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
                             (struct pauser_client){self, .ended = report_end}),
        .processes = g_hash_table_new(NULL, NULL),
        .strangers = g_hash_table_new(NULL, NULL),
        .account = cpu_account_new(plan),
        .loadavg = open("/proc/loadavg", O_RDONLY | O_CLOEXEC),
    };
    return &self->engine;
}
