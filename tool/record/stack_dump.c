/* This is a wall-clock recording, into memory, that keeps only each thread's first sample. */
#include "record/stack_dump.h"

#include <elf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/error.h"
#include "capture/engine.h"
#include "profile/task_group.h"
#include "record/event_loop.h"
#include "record/pipeline.h"
#include "runtimes/runtime.h"

#define TIMEOUT (2 * SECOND) /* for a thread that is never given a CPU, and so cannot stop */

enum {
    FREQUENCY = 200
};

static gboolean has_ended(void *tid, void *unused G_GNUC_UNUSED, void *pid)
{
    return process_thread_has_exited(&(struct process){GPOINTER_TO_INT(pid), GPOINTER_TO_INT(tid)});
}

static void take_samples(struct engine *engine, const struct capture_plan *plan,
                         struct pipeline *pipeline)
{
    pid_t pid = plan->target.pid;
    g_autoptr(GArray) threads = process_threads(pid);
    g_autoptr(GHashTable) unseen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < threads->len; i++)
        g_hash_table_add(unseen, GINT_TO_POINTER(g_array_index(threads, pid_t, i)));
    pipeline_count_only_once(pipeline, unseen);

    struct event_loop events;
    event_loop_open(&events, -1, plan->supervisor);
    engine->ops->start(engine);
    for (uint64_t deadline = clock_now() + TIMEOUT;
         g_hash_table_size(unseen) > 0 && clock_now() < deadline;) {
        event_loop_wait(&events, -1, engine->ops->run(engine));
        g_hash_table_foreach_remove(unseen, has_ended, GINT_TO_POINTER(pid));
    }
    engine->ops->stop(engine);
    event_loop_close(&events);
    pipeline_report_unread(pipeline);
    if (g_hash_table_size(unseen) > 0)
        stats_notice(pipeline_stats(pipeline),
                     "%u threads could not be stopped in time, and are left out",
                     g_hash_table_size(unseen));
}

struct memory_file {
    int descriptor;
    struct writer_thread *writer_thread;
};

static struct memory_file memory_file_open(void)
{
    int file = memfd_create("unspool", MFD_CLOEXEC);
    return (struct memory_file){
        file, writer_thread_new(recording_writer_new(file, FREQUENCY, true), NULL)};
}

static Profile *memory_file_load(struct memory_file file, struct stats *stats, GError **error)
{
    while (!writer_thread_wait(file.writer_thread, SECOND))
        continue;
    for (char *notice; (notice = writer_thread_take_notice(file.writer_thread)); g_free(notice))
        stats_notice(stats, "%s", notice);
    int failure = writer_thread_finish(file.writer_thread, json_pack("{sb}", "finished", true));

    if (!failure)
        return profile_load_descriptor(file.descriptor, error);
    error_set(error, failure, "cannot keep the stacks in memory: %s", g_strerror(failure));
    close(file.descriptor);
    return NULL;
}

static void say_no_tasks(struct stats *stats)
{
    g_autoptr(GString) names = g_string_new(NULL);
    FOR_EACH_RUNTIME (runtime)
        if (runtime->source && runtime->source->list_tasks)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", runtime->name);
    stats_notice(stats, "this process has no tasks that unspool can list (it reads those of %s)",
                 names->str);
}

/* A process loses its memory some time before it counts as having exited. */
static bool has_memory(const struct process *process)
{
    return PROCESS_READ(process, process_auxiliary(process, AT_RANDOM), &(uint8_t){0});
}

static GArray *list_tasks(struct pipeline *pipeline, struct process process)
{
    struct unwinder *unwinder = pipeline_unwinder(pipeline);
    struct stats *stats = pipeline_stats(pipeline);
    guint earlier_notices = stats->notices->len;
    GArray *groups = unwinder_list_tasks(unwinder, process);
    for (char *notice; (notice = unwinder_take_notice(unwinder)); g_free(notice))
        stats_notice(stats, "%s", notice);
    if (!has_memory(&process))
        stats_notice(stats, "the process ended while its tasks were read, so some may be missing");
    else if (groups->len == 0 && stats->notices->len == earlier_notices)
        say_no_tasks(stats);
    return groups;
}

/* In a recording of their own, so that the threads' functions are spelled as without them. */
static Profile *name_task_frames(const GArray *groups, pid_t pid, struct stats *stats,
                                 GError **error)
{
    struct memory_file file = memory_file_open();
    for (guint i = 0; i < groups->len; i++) {
        struct stack *stack = g_array_index(groups, struct task_group, i).stack;
        if (!stack)
            continue;
        struct sample sample = {SAMPLE_SEEN,      clock_now(), {pid, (pid_t)i + 1},
                                stack_ref(stack), 1,           UNKNOWN_CPU};
        writer_thread_add(file.writer_thread,
                          (struct writer_message){MESSAGE_SAMPLE, .sample = sample});
    }
    return memory_file_load(file, stats, error);
}

static Profile *record_into_memory(struct engine *engine, const struct capture_plan *plan,
                                   struct pipeline *pipeline, struct task_dump *tasks,
                                   GError **error)
{
    struct memory_file file = memory_file_open();
    pipeline_connect(pipeline, file.writer_thread);
    pipeline_prepare(pipeline, plan->target);
    if (tasks)
        unwinder_keep_threads(pipeline_unwinder(pipeline));
    take_samples(engine, plan, pipeline);
    if (tasks) {
        writer_thread_send(file.writer_thread);
        tasks->groups = list_tasks(pipeline, plan->target);
    }
    struct stats *stats = pipeline_stats(pipeline);
    g_autoptr(Profile) threads = memory_file_load(file, stats, error);
    if (threads && tasks &&
        !(tasks->profile = name_task_frames(tasks->groups, plan->target.pid, stats, error)))
        return NULL;
    return g_steal_pointer(&threads);
}

void task_dump_clear(struct task_dump *tasks)
{
    g_clear_pointer(&tasks->groups, g_array_unref);
    g_clear_pointer(&tasks->profile, profile_free);
}

Profile *stack_dump(pid_t id, struct task_dump *tasks, GPtrArray *notices, GError **error)
{
    struct process process;
    struct command no_command = {0};
    struct supervisor supervisor;
    if (!descriptors_check_limit(error) || !process_open(&process, id, error) ||
        !supervisor_start(&supervisor, &no_command, NULL, NULL, error))
        return NULL;
    descriptors_raise_limit();
    struct pipeline *pipeline = pipeline_new();
    struct capture_plan plan = {process,    &no_command, FREQUENCY, true, pipeline_sink(pipeline),
                                &supervisor};
    struct engine *engine = pause_engine_open(&plan, error);
    Profile *profile = engine ? record_into_memory(engine, &plan, pipeline, tasks, error) : NULL;
    g_ptr_array_extend(notices, pipeline_stats(pipeline)->notices, (GCopyFunc)(void *)g_strdup,
                       NULL);
    g_clear_pointer(&engine, engine_free);
    pipeline_free(pipeline);
    supervisor_end(&supervisor);
    return profile;
}
