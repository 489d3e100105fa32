#include "record/timeline.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "record/memory_counters.h"
#include "sched/schedule_log.h"
#include "spans/collector.h"
#include "usdt/static_probes.h"

#define LONGEST_SLEEP (100 * MILLISECOND)

struct newcomer {
    pid_t pid;
    bool is_target; /* and so may have inherited no perf events */
};

struct timeline {
    struct timeline_options options;
    bool is_attached;
    struct diagnostics diagnostics;
    struct collector *collector;
    struct schedule_log *schedule; /* NULL if it is off, or not needed yet */
    bool must_schedule;            /* it was asked for */
    struct static_probes *statics; /* NULL without --probe, or if `obstacle` says why */
    GError *obstacle;
    struct memory_counters *memory;
    struct capture_plan plan;

    GThread *thread;
    GAsyncQueue *newcomers;
    int alarm;       /* wakes the thread */
    int has_started; /* is readable after its first round */
    int should_stop;
};

Timeline *timeline_new(const struct timeline_options *options)
{
    Timeline *self = g_new(Timeline, 1);
    *self = (Timeline){*options, .newcomers = g_async_queue_new_full(g_free),
                       .alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                       .has_started = eventfd(0, EFD_CLOEXEC)};
    diagnostics_init(&self->diagnostics);
    self->collector = collector_new(options->probes, &self->diagnostics);
    self->memory = memory_counters_new();
    return self;
}

void timeline_free(Timeline *self)
{
    collector_free(self->collector);
    memory_counters_free(self->memory);
    g_clear_pointer(&self->schedule, schedule_log_free);
    g_clear_pointer(&self->statics, static_probes_free);
    g_clear_error(&self->obstacle);
    diagnostics_clear(&self->diagnostics);
    g_async_queue_unref(self->newcomers);
    close(self->alarm);
    close(self->has_started);
    g_free(self);
}

char **timeline_environ(const Timeline *self)
{
    return collector_environ(self->collector, g_get_environ());
}

static bool can_afford_schedule(const Timeline *self)
{
    return !self->plan.has_multitude || self->must_schedule;
}

void timeline_connect(Timeline *self, const struct capture_plan *plan,
                      struct shared_writer *shared_writer)
{
    self->diagnostics.shared_writer = shared_writer;
    self->plan = *plan;
    self->is_attached = !plan->command->pid;
    if (self->is_attached)
        memory_counters_follow(self->memory, plan->target.pid, true);
    if (self->is_attached)
        collector_follow(self->collector, plan->target.pid);
    self->must_schedule = self->options.scheduling == SCHEDULING_ON;
    if (self->options.scheduling == SCHEDULING_WITH_EVENTS && plan->wall)
        self->options.scheduling = SCHEDULING_ON;
    if (self->is_attached ? self->options.scheduling == SCHEDULING_ON && can_afford_schedule(self)
                          : self->options.scheduling != SCHEDULING_OFF)
        self->schedule = schedule_log_new(plan->target.pid, &self->diagnostics);
    if (*self->options.probes)
        self->statics = static_probes_new(plan, self->options.probes, self->options.probe_stacks,
                                          &self->diagnostics, &self->obstacle);
}

static uint64_t matched_statics(const Timeline *self)
{
    return self->statics ? static_probes_matched(self->statics) : 0;
}

/* A program that merely links the library must not get scheduling, but its first span should. */
static enum schedule_need need_for_scheduling(const Timeline *self)
{
    if (self->options.scheduling == SCHEDULING_ON || collector_has_written(self->collector) ||
        matched_statics(self))
        return SCHEDULE_WANTED;
    return collector_has_pools(self->collector) ? SCHEDULE_LIKELY : SCHEDULE_UNWANTED;
}

/* A command's threads inherit their events. Those that exist already need many, so they wait. */
static void attach_schedule_if_needed(Timeline *self)
{
    enum schedule_need need = need_for_scheduling(self);
    if (self->schedule || self->options.scheduling == SCHEDULING_OFF || need == SCHEDULE_UNWANTED)
        return;
    if (!can_afford_schedule(self)) {
        if (need == SCHEDULE_WANTED)
            diagnostics_warn(&self->diagnostics, self->plan.target.pid,
                             "scheduling is missing: it would need a descriptor for each of very "
                             "many threads on each CPU; --scheduling takes them");
        return;
    }
    g_autoptr(GArray) followed = collector_processes(self->collector);
    const pid_t *pids = (const pid_t *)followed->data;
    pid_t first = self->plan.target.pid;
    if (followed->len > 0 && process_thread_count(first) == 0)
        first = pids[0];
    self->schedule = schedule_log_new(first, &self->diagnostics);
    for (guint i = 0; i < followed->len; i++)
        if (pids[i] != first)
            schedule_log_add(self->schedule, pids[i]);
}

static void admit(Timeline *self, const struct newcomer *newcomer)
{
    memory_counters_follow(self->memory, newcomer->pid, newcomer->is_target);
    if (!collector_follow(self->collector, newcomer->pid) || !newcomer->is_target)
        return;
    if (self->schedule)
        schedule_log_add(self->schedule, newcomer->pid);
    if (self->statics)
        static_probes_add(self->statics, newcomer->pid);
}

static void finish_probes(Timeline *self)
{
    collector_finish(self->collector);
    if (self->statics)
        static_probes_finish(self->statics);
    collector_warn_of_unmatched(self->collector, matched_statics(self),
                                self->obstacle ? self->obstacle->message : NULL);
}

/* Returns when the next round is due. */
static uint64_t do_round(Timeline *self, bool is_last)
{
    shared_writer_take(self->diagnostics.shared_writer);
    for (struct newcomer *next; (next = g_async_queue_try_pop(self->newcomers)); g_free(next))
        admit(self, next);
    uint64_t due = collector_run(self->collector);
    if (self->statics) {
        uint64_t next = static_probes_run(self->statics);
        due = MIN(due, next);
    }
    g_autoptr(GArray) processes = is_last ? collector_processes(self->collector) : NULL;
    if (is_last)
        finish_probes(self);
    if (!is_last)
        attach_schedule_if_needed(self);
    if (self->schedule) {
        uint64_t next = schedule_log_run(self->schedule, need_for_scheduling(self));
        due = MIN(due, next);
        if (is_last)
            schedule_log_finish(self->schedule, processes);
    }
    shared_writer_release(self->diagnostics.shared_writer);
    uint64_t next = memory_counters_run(self->memory, self->diagnostics.shared_writer, is_last);
    return MIN(due, next);
}

static void sleep_until(const Timeline *self, uint64_t due)
{
    struct pollfd sources[] = {{self->alarm, POLLIN},
                               {collector_fd(self->collector), POLLIN},
                               {self->schedule ? schedule_log_fd(self->schedule) : -1, POLLIN}};
    uint64_t now = clock_now(), wait = due > now ? MIN(due - now, LONGEST_SLEEP) : 0;
    ppoll(sources, G_N_ELEMENTS(sources), &(struct timespec){.tv_nsec = (long)wait}, NULL);
    if (sources[0].revents)
        eventfd_read(self->alarm, &(eventfd_t){0});
}

static void *run_thread(void *context)
{
    Timeline *self = context;
    uint64_t due = do_round(self, false);
    eventfd_write(self->has_started, 1);
    for (bool is_last = false; !is_last;) {
        sleep_until(self, due);
        is_last = g_atomic_int_get(&self->should_stop);
        due = do_round(self, is_last);
    }
    return NULL;
}

void timeline_start(Timeline *self)
{
    if (self->statics)
        static_probes_start(self->statics);
    self->thread = thread_start("timeline", run_thread, self);
    eventfd_read(self->has_started, &(eventfd_t){0});
    shared_writer_set_patience(self->diagnostics.shared_writer, PATIENCE_ENDLESS);
}

void timeline_stop(Timeline *self)
{
    if (self->thread)
        shared_writer_set_patience(self->diagnostics.shared_writer, PATIENCE_SOME);
    if (self->thread && self->plan.command->has_exited)
        memory_counters_note_exit(self->memory, self->plan.command->pid,
                                  supervisor_reaped_peak(self->plan.supervisor));
    g_atomic_int_set(&self->should_stop, true);
    eventfd_write(self->alarm, 1);
    g_clear_pointer(&self->thread, g_thread_join);
}

/* A launched program's children need no hurry, as they find us through their environment. */
static void announce(Timeline *self, struct newcomer newcomer)
{
    g_async_queue_push(self->newcomers, g_memdup2(&newcomer, sizeof newcomer));
    if (self->is_attached)
        eventfd_write(self->alarm, 1);
}

void timeline_add(Timeline *self, pid_t pid)
{
    announce(self, (struct newcomer){pid, true});
}

void timeline_follow(Timeline *self, pid_t pid)
{
    announce(self, (struct newcomer){pid, false});
}

struct memory_counters *timeline_memory(const Timeline *self)
{
    return self->memory;
}

void timeline_report(Timeline *self, struct stats *stats)
{
    for (struct log_entry *entry; (entry = diagnostics_next(&self->diagnostics)); g_free(entry)) {
        if (entry->lost)
            stats_lose(stats, entry->type, entry->lost);
        else
            stats_notice(stats, "%s", entry->text);
    }
}
