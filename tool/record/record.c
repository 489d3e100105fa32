/*
 * A recording from start to end, on the sampling thread:
 *
 *   find_targets   forks the command, which waits; or opens the running processes
 *   set_up         opens the engine and a hidden file. What can fail does so here, before the
 *                  command has run or an earlier recording has been replaced
 *   start          releases the command, and puts the file in place
 *   sample         runs the engine, and ten times a second hands its messages to the writing thread
 *   finish_file    waits for the lines that are still being read
 *   conclude       says what happened, after the command's own last words
 */
#include "record/record.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/text.h"
#include "capture/malloc/sampler.h"
#include "capture/perf/events.h"
#include "record/launched.h"
#include "record/memory_counters.h"
#include "record/pipeline.h"
#include "record/progress.h"
#include "record/targets.h"

#define SEND_INTERVAL (100 * MILLISECOND)
#define PATIENCE (500 * MILLISECOND) /* before saying what we are waiting for */

struct recorder {
    const struct record_options *options;
    struct launch launch;
    struct targets targets;
    struct process target; /* the first */
    struct event_loop events;
    struct archive *archive;
    struct pipeline *pipeline;
    struct engine *engine;
    struct malloc_sampler *malloc_sampler;
    struct writer_thread *writer_thread;
    struct timeline *timeline;
    uint64_t started_at, ended_at;
    char *description;
    char *own_cgroup;
};

static char *describe_target(const struct recorder *self)
{
    if (self->options->command)
        return g_strjoinv(" ", self->options->command);
    if (self->options->cgroup)
        return g_strconcat("cgroup ", self->options->cgroup, NULL);
    size_t size = 0;
    char *words = process_file(&self->target, "cmdline", &size);
    for (size_t i = 0; i + 1 < size; i++)
        words[i] = words[i] ? words[i] : ' ';
    return words ? words : g_strdup("");
}

static void send_facts(struct recorder *self, json_t *facts)
{
    writer_thread_add(self->writer_thread, (struct writer_message){MESSAGE_FACTS, .facts = facts});
}

static json_t *first_facts(const struct recorder *self, uint64_t time)
{
    uint64_t interval = self->options->alloc_interval;
    return json_pack("{ss ss sI so*}", "engine", self->engine->name, "command", self->description,
                     "start", (json_int_t)time, "alloc_interval",
                     interval ? json_integer((json_int_t)interval) : NULL);
}

static json_t *last_facts(const struct recorder *self, uint64_t time)
{
    struct stats *stats = pipeline_stats(self->pipeline);
    pipeline_report_unread(self->pipeline);
    return json_pack("{ss so so sI sb}", "engine", self->engine->name, "lost",
                     stats_take_losses(stats), "notices", stats_notices_json(stats), "end",
                     (json_int_t)time, "finished", true);
}

static bool set_up(struct recorder *self, GError **error)
{
    const struct record_options *options = self->options;
    struct capture_plan plan = {self->target,
                                &self->launch.command,
                                options->frequency,
                                options->wall,
                                pipeline_sink(self->pipeline),
                                &self->launch.supervisor,
                                options->alloc_interval,
                                self->malloc_sampler};
    plan.has_multitude = perf_events_would_abound(targets_count_threads(&self->targets));
    if (plan.has_multitude)
        plan.cgroup = self->own_cgroup = targets_own_cgroup(&self->targets, self->target);
    malloc_sampler_connect(self->malloc_sampler, plan.sink);
    if (self->malloc_sampler && options->wall)
        pipeline_spread_malloc_waits(self->pipeline);
    self->engine = options->engine->open(&plan, error);
    int fd = self->engine ? archive_open(self->archive, error) : -1;
    if (fd < 0)
        return false;

    struct recording_writer *writer = recording_writer_new(fd, options->frequency, options->wall);
    int failure = recording_flush(writer);
    if (options->files.period)
        shared_writer_expect_more_files(recording_shared_writer(writer));
    if (!options->viewer) {
        timeline_connect(self->timeline, &plan, recording_shared_writer(writer));
        pipeline_inform(self->pipeline, self->timeline);
    }
    if (options->alloc_interval)
        pipeline_watch_allocations(self->pipeline, &plan);
    self->writer_thread = writer_thread_new(writer, self->archive);
    pipeline_connect(self->pipeline, self->writer_thread);
    return failure == 0 || archive_fail(self->archive, failure, error);
}

/* One that cannot be observed is no reason to stop observing the others. */
static void admit_newcomers(struct recorder *self)
{
    for (GArray *newcomers = self->targets.newcomers; newcomers->len > 0;
         g_array_remove_index(newcomers, 0)) {
        struct process process = g_array_index(newcomers, struct process, 0);
        g_autoptr(GError) error = NULL;
        pipeline_prepare(self->pipeline, process);
        if (!self->options->viewer)
            timeline_add(self->timeline, process.pid);
        if (!self->engine->ops->add(self->engine, process, &error) && error->code != ESRCH)
            stats_notice(pipeline_stats(self->pipeline), "%s", error->message);
    }
}

static bool start(struct recorder *self, GError **error)
{
    if (!self->launch.command.pid)
        pipeline_prepare(self->pipeline, self->target);
    self->started_at = clock_now();
    if (!self->options->viewer)
        timeline_start(self->timeline);
    if (!launch_release(&self->launch, error))
        return false;
    self->engine->ops->start(self->engine);
    admit_newcomers(self);

    g_autofree char *description = describe_target(self);
    self->description = text_printable(g_strdelimit(description, "\t\n\r", ' '), -1);
    send_facts(self, first_facts(self, self->started_at));
    return archive_put_in_place(self->archive, error);
}

static void count_unwritten(struct recorder *self)
{
    struct unwritten lost = archive_take_losses(self->archive);
    struct stats *stats = pipeline_stats(self->pipeline);
    stats_lose(stats, LOST_UNWRITTEN_SAMPLES, lost.samples);
    stats_lose(stats, LOST_UNWRITTEN_EVENTS, lost.events);
}

/* Returns when the new period ends. Periods that passed while we had no CPU get no file. */
static uint64_t begin_period(struct recorder *self)
{
    self->engine->ops->account(self->engine);
    malloc_sampler_drain(self->malloc_sampler);
    uint64_t now = clock_now();
    send_facts(self, last_facts(self, now));
    writer_thread_add(
        self->writer_thread,
        (struct writer_message){MESSAGE_NEXT_FILE, .facts = first_facts(self, now), .time = now});
    writer_thread_send(self->writer_thread);
    pipeline_next_file(self->pipeline);
    uint64_t period = self->options->files.period;
    return now + period - (now - self->started_at) % period;
}

static bool has_quit(const struct recorder *self)
{
    return self->options->viewer && self->options->viewer->has_quit;
}

static void report_mallocs(struct recorder *self)
{
    for (char *notice; (notice = malloc_sampler_take_notice(self->malloc_sampler)); g_free(notice))
        stats_notice(pipeline_stats(self->pipeline), "%s", notice);
}

static void report_lines(struct recorder *self)
{
    for (char *notice; (notice = writer_thread_take_notice(self->writer_thread)); g_free(notice))
        stats_notice(pipeline_stats(self->pipeline), "%s", notice);
}

/* Returns false once the file cannot be written, or is not wanted. */
static bool keep_up(struct recorder *self, uint64_t now)
{
    struct stats *stats = pipeline_stats(self->pipeline);
    timeline_report(self->timeline, stats);
    malloc_sampler_drain(self->malloc_sampler);
    report_mallocs(self);
    report_lines(self);
    pipeline_measure_heaps(self->pipeline);
    count_unwritten(self);
    /* Noted as they happen, so that a file that is cut short admits to them too. */
    if (stats->has_new_losses)
        send_facts(self, json_pack("{so}", "lost", stats_take_losses(stats)));
    if (!self->options->viewer)
        progress_show(stats, now - self->started_at);
    return writer_thread_send(self->writer_thread) == 0 && !has_quit(self);
}

/* A command's end is the supervisor's to report, with its time. */
static bool has_targets(struct recorder *self)
{
    return targets_update(&self->targets) || self->launch.command.pid;
}

static void suspend(struct recorder *self)
{
    struct viewer *viewer = self->options->viewer;
    self->engine->ops->let_go(self->engine);
    if (viewer)
        viewer->suspend(viewer, true);
    event_loop_suspend_if_asked(&self->events);
    if (viewer)
        viewer->suspend(viewer, false);
}

/* Meanwhile, threads that have allocated may be unwound. */
static void wait_for_work(struct recorder *self, uint64_t deadline)
{
    self->events.callers = malloc_sampler_fd(self->malloc_sampler);
    malloc_sampler_lend_sink(self->malloc_sampler);
    event_loop_wait(&self->events, self->engine->fd, deadline);
    malloc_sampler_reclaim_sink(self->malloc_sampler);
    self->events.callers = -1;
}

static void sample(struct recorder *self)
{
    uint64_t end = self->options->duration ? self->started_at + self->options->duration : NEVER;
    uint64_t send_due = self->started_at + SEND_INTERVAL, period = self->options->files.period;
    uint64_t period_end = period ? self->started_at + period : NEVER;
    while (!self->events.ending_signal && !self->launch.command.has_exited) {
        /* In this order, so that the engine has told of an exec before its first allocation. */
        uint64_t next_caller = malloc_sampler_admit(self->malloc_sampler);
        uint64_t next = self->engine->ops->run(self->engine), now = clock_now();
        pipeline_take_allocations(self->pipeline, false);
        if (now >= send_due || self->events.has_exits) {
            send_due = now + SEND_INTERVAL;
            if (!keep_up(self, now) || !has_targets(self))
                break;
            self->events.has_exits = false;
            admit_newcomers(self);
        }
        if (now >= end)
            break;
        if (now >= period_end)
            period_end = begin_period(self);
        wait_for_work(self, MIN(MIN(MIN(next, next_caller), send_due), MIN(period_end, end)));
        if (self->events.should_suspend)
            suspend(self);
    }
    pipeline_take_allocations(self->pipeline, true);
    self->engine->ops->stop(self->engine);
    malloc_sampler_stop(self->malloc_sampler);
    report_mallocs(self);
    self->ended_at = clock_now();
    progress_clear();
}

static bool finish_file(struct recorder *self, GError **error)
{
    while (self->ended_at && !has_quit(self) &&
           !writer_thread_wait(self->writer_thread, PATIENCE) && !self->events.ending_signal) {
        if (!self->options->viewer)
            progress_say("reading debug information; Ctrl-C leaves out the remaining lines");
        event_loop_wait(&self->events, -1, 0);
        event_loop_suspend_if_asked(&self->events);
    }
    progress_clear();
    report_lines(self);
    count_unwritten(self);
    uint64_t peak = memory_counters_unplaced_peak(timeline_memory(self->timeline));
    if (peak && !self->options->files.period)
        send_facts(self, json_pack("{sI}", "peak_resident", (json_int_t)peak));
    int failure = writer_thread_finish(g_steal_pointer(&self->writer_thread),
                                       last_facts(self, self->ended_at));
    if (failure == 0)
        return true;
    archive_fail(self->archive, failure, error);
    struct unwritten lost = archive_take_losses(self->archive);
    g_autofree char *events = g_strdup_printf(" and %" PRIu64 " events", lost.events);
    g_prefix_error(error, "stopped after %.1f s, with the last %" PRIu64 " samples%s lost: ",
                   (double)(self->ended_at - self->started_at) / SECOND, lost.samples,
                   lost.events ? events : "");
    return false;
}

static void finish_series(struct recorder *self)
{
    const struct archive_options *files = &self->options->files;
    count_unwritten(self);
    if (files->keep > 0) {
        g_autofree char *kept = archive_summarize(self->archive);
        say("%s", kept);
    }
    if (!files->pusher)
        return;
    while (!pusher_wait(files->pusher, PATIENCE) && !self->events.ending_signal) {
        progress_say("waiting for the server; Ctrl-C leaves the rest unsent");
        event_loop_wait(&self->events, -1, 0);
    }
    progress_clear();
    g_autofree char *pushed = pusher_finish(files->pusher);
    say("%s", pushed);
}

/* `error` may be NULL. */
static void conclude(struct recorder *self, const GError *error)
{
    struct stats *stats = pipeline_stats(self->pipeline);
    launch_wait(&self->launch, &self->events, clock_now() + PATIENCE);
    launch_report(&self->launch, stats);
    if (!error && self->options->files.period)
        finish_series(self);
    if (error)
        say("%s", error->message);
    else
        progress_summarize(stats, self->ended_at - self->started_at, self->engine,
                           self->options->wall, archive_newest(self->archive));
}

static int run(struct recorder *self)
{
    struct viewer *viewer = self->options->viewer;
    g_autoptr(GError) error = NULL;
    if (!set_up(self, &error)) {
        if (self->launch.command.pid)
            command_abandon(&self->launch.command);
    } else if (start(self, &error)) {
        if (viewer) {
            viewer->target = self->target.pid;
            viewer->begin(viewer);
        }
        sample(self);
        if (viewer && self->events.ending_signal)
            viewer->has_quit = true;
        uint64_t duration = self->options->duration;
        bool time_is_up = duration && self->ended_at - self->started_at >= duration;
        if (launch_end(&self->launch, &self->events, time_is_up || has_quit(self)) && !viewer)
            say("the time is up; ending %s with SIGTERM", self->launch.command.name);
    }
    malloc_sampler_stop(self->malloc_sampler); /* if sampling never began */
    timeline_stop(self->timeline);
    timeline_report(self->timeline, pipeline_stats(self->pipeline));
    bool could_not_run = error && self->launch.command.has_exited;
    if (self->writer_thread)
        finish_file(self, error ? NULL : &error);
    if (viewer)
        viewer->end(viewer);
    if (error || !viewer)
        conclude(self, error);
    launch_wait(&self->launch, &self->events, NEVER);
    return error && !could_not_run ? EXIT_OWN_FAILURE : launch_status(&self->launch, &self->events);
}

static bool find_targets(struct recorder *self, GError **error)
{
    const struct record_options *options = self->options;
    if (!descriptors_check_limit(error))
        return false;
    GStrv environment = timeline_environ(self->timeline);
    if (options->command && options->alloc_interval)
        self->malloc_sampler =
            malloc_sampler_new(options->alloc_interval, options->command[0], &environment);
    if (!launch_prepare(&self->launch, options->command, environment, options->sets_up, error))
        return false;
    descriptors_raise_limit();
    if (options->command)
        targets_watch(&self->targets,
                      (struct process){self->launch.command.pid, self->launch.command.pid});
    for (size_t i = 0; i < options->pid_count; i++)
        if (!targets_add_process(&self->targets, options->pids[i], error))
            return false;
    if (options->cgroup && !targets_add_cgroup(&self->targets, options->cgroup, error))
        return false;
    self->target = g_array_index(self->targets.newcomers, struct process, 0);
    g_array_remove_index(self->targets.newcomers, 0);
    return true;
}

int record(const struct record_options *options)
{
    g_autoptr(Timeline) timeline = timeline_new(&options->timeline);
    struct recorder self = {.options = options, .timeline = timeline};
    targets_init(&self.targets);
    g_autoptr(GError) error = NULL;
    if (!find_targets(&self, &error)) {
        say("%s", error->message);
        malloc_sampler_free(self.malloc_sampler);
        targets_clear(&self.targets);
        launch_clear(&self.launch);
        return EXIT_OWN_FAILURE;
    }
    event_loop_open(&self.events, self.targets.exits, &self.launch.supervisor);
    self.pipeline = pipeline_new();
    self.archive = archive_new(&options->files);
    int status = run(&self);
    g_clear_pointer(&self.engine, engine_free);
    malloc_sampler_free(self.malloc_sampler);
    pipeline_free(self.pipeline);
    archive_free(self.archive);
    g_free(self.description);
    g_free(self.own_cgroup);
    event_loop_close(&self.events);
    targets_clear(&self.targets);
    launch_clear(&self.launch);
    return status;
}
