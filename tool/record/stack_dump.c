/* This is a wall-clock recording, into memory, that keeps only each thread's first sample. */
#include "record/stack_dump.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/error.h"
#include "capture/engine.h"
#include "record/event_loop.h"
#include "record/pipeline.h"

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
    if (g_hash_table_size(unseen) > 0)
        stats_notice(pipeline_stats(pipeline),
                     "%u threads could not be stopped in time, and are left out",
                     g_hash_table_size(unseen));
}

static Profile *record_into_memory(struct engine *engine, const struct capture_plan *plan,
                                   struct pipeline *pipeline, GError **error)
{
    int file = memfd_create("unspool", MFD_CLOEXEC);
    struct writer_thread *writer_thread =
        writer_thread_new(recording_writer_new(file, FREQUENCY, true), NULL);
    pipeline_connect(pipeline, writer_thread);
    pipeline_prepare(pipeline, plan->target);
    take_samples(engine, plan, pipeline);
    while (!writer_thread_wait(writer_thread, SECOND))
        continue;
    int failure = writer_thread_finish(writer_thread, json_pack("{sb}", "finished", true));

    if (!failure)
        return profile_load_descriptor(file, error);
    error_set(error, failure, "cannot keep the stacks in memory: %s", g_strerror(failure));
    close(file);
    return NULL;
}

Profile *stack_dump(pid_t id, GPtrArray *notices, GError **error)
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
    Profile *profile = engine ? record_into_memory(engine, &plan, pipeline, error) : NULL;
    g_ptr_array_extend(notices, pipeline_stats(pipeline)->notices, (GCopyFunc)(void *)g_strdup,
                       NULL);
    g_clear_pointer(&engine, engine_free);
    pipeline_free(pipeline);
    supervisor_end(&supervisor);
    return profile;
}
