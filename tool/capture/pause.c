/* The pause engine: finds threads and children in /proc, and has a pauser follow them. */
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/ration.h"
#include "capture/pauser.h"
#include "capture/thread_watch.h"
#include "capture/tracee.h"

#define SCAN_INTERVAL (100 * MILLISECOND)

/* A process that we were asked to record. */
struct root {
    pid_t pid;
    bool has_strangers; /* whose time it would add to that of its other children */
    uint64_t cpu_time;  /* when last read */
};

struct pause_engine {
    struct engine engine;
    struct capture_plan plan;
    struct pauser *pauser;
    GHashTable *processes; /* pids */
    GHashTable *strangers; /* the children that an attached process had already */

    int loadavg;
    long last_pid;
    unsigned scans_due;
    uint64_t scanned_at;
    struct ration ration;

    GArray *roots; /* those that have yet to end */
    uint64_t cpu_time, cpu_time_read_at;
    uint64_t reaped_before;          /* by a shell that then became us, through exec */
    uint64_t periods_before, unseen; /* at the last count, and what no pauser saw of them */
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
            g_hash_table_add(self->processes, child))
            g_queue_push_tail(unscanned, child);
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
    /* A launched command's orphans become our children. */
    if (self->plan.command->pid)
        add_children(self, (struct process){getpid(), getpid()}, &unscanned, true);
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
        ration_allows(&self->ration, now)) {
        self->scans_due -= self->scans_due > 0;
        self->scanned_at = now;
        scan(self, true);
        ration_spend(&self->ration, now);
    }
}

static uint64_t nanoseconds(struct timeval time)
{
    return time.tv_sec * SECOND + time.tv_usec * MICROSECOND;
}

static uint64_t cpu_time_of_reaped(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    return nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);
}

/* 0 once it has ended. */
static uint64_t cpu_time_of(const struct root *root)
{
    clockid_t clock;
    struct process_times times;
    if (!process_times(root->pid, &times) || clock_getcpuclockid(root->pid, &clock) != 0)
        return 0;
    return clock_read(clock) + (root->has_strangers ? 0 : times.children);
}

/* It gives no more than has been used, as it lacks the children that nobody has waited for. */
static void read_cpu_time(struct pause_engine *self)
{
    self->cpu_time_read_at = clock_now();
    for (guint i = self->roots->len; i-- > 0;) {
        struct root *root = &g_array_index(self->roots, struct root, i);
        uint64_t time = cpu_time_of(root);
        self->cpu_time += MAX(time, root->cpu_time) - root->cpu_time;
        root->cpu_time = MAX(time, root->cpu_time);
        if (time == 0)
            g_array_remove_index_fast(self->roots, i);
    }
    if (self->plan.command->pid)
        self->cpu_time = MAX(self->cpu_time, cpu_time_of_reaped() - self->reaped_before);
}

/* A thread can come and go between two scans, or end with time that its last look did not show. */
static void count_unseen_time(struct engine *engine)
{
    struct pause_engine *self = (struct pause_engine *)engine;
    if (self->plan.wall)
        return;
    read_cpu_time(self);
    uint64_t periods = self->cpu_time / (SECOND / self->plan.frequency);
    uint64_t missing = periods - MIN(periods, pauser_count(self->pauser) + self->unseen);
    if (!is_noise(missing, periods - self->periods_before))
        self->plan.sink->lost(
            self->plan.sink,
            pauser_was_starved(self->pauser) ? LOST_BY_LATENESS : LOST_AT_THREAD_END, missing);
    self->unseen += missing;
    self->periods_before = periods;
}

static void add_root(struct pause_engine *self, pid_t pid)
{
    guint strangers = g_hash_table_size(self->strangers);
    GQueue unscanned = G_QUEUE_INIT;
    g_queue_push_tail(&unscanned, GINT_TO_POINTER(pid));
    g_hash_table_add(self->processes, GINT_TO_POINTER(pid));
    scan_processes(self, &unscanned, pid == self->plan.command->pid);
    struct root root = {pid, g_hash_table_size(self->strangers) > strangers};
    root.cpu_time = cpu_time_of(&root);
    g_array_append_val(self->roots, root);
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
    if (now - self->cpu_time_read_at > SCAN_INTERVAL) /* a process's clock goes with it */
        read_cpu_time(self);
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
    count_unseen_time(engine);
}

static void free_engine(struct engine *engine)
{
    struct pause_engine *self = (struct pause_engine *)engine;
    pauser_free(self->pauser);
    g_hash_table_unref(self->processes);
    g_hash_table_unref(self->strangers);
    g_array_unref(self->roots);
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
    if (!tracee_is_possible())
        return FAIL(error, EPERM,
                    "a seccomp filter forbids ptrace; allow it (in Docker, --cap-add=SYS_PTRACE)");
    struct thread_watch watch;
    if (!thread_watch_open(&watch, *target))
        return FAIL(error, ENOSYS,
                    "/proc/%d/schedstat is missing; pausing needs a kernel with CONFIG_SCHED_INFO",
                    target->pid);
    struct system_call call;
    bool permitted =
        thread_watch_activity(&watch, &call) != ACTIVITY_HIDDEN && !process_tracer(target);
    thread_watch_close(&watch);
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
    static const struct engine_ops ops = {start, add,        run, let_go, count_unseen_time,
                                          stop,  free_engine};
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
        .reaped_before = cpu_time_of_reaped(),
        .roots = g_array_new(FALSE, FALSE, sizeof(struct root)),
        .loadavg = open("/proc/loadavg", O_RDONLY | O_CLOEXEC),
    };
    return &self->engine;
}
