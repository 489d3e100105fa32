#include "record/scribe.h"

#include <pthread.h>
#include <signal.h>

#include "base/clock.h"
#include "base/text.h"

#define FLUSH_INTERVAL (500 * MILLISECOND)

struct scribe {
    GArray *unsent;
    GAsyncQueue *batches; /* arrays of notes; an empty one is the last */
    GThread *thread;
    GThreadPool *slow_thread;
    struct recording_writer *writer;
    int failure;
    int unfinished; /* batches that either thread has yet to deal with */
    int is_abandoned;
};

static void clear_note(void *element)
{
    struct note *note = element;
    if (note->type == NOTE_MODULE || note->type == NOTE_FRAME || note->type == NOTE_LINES) {
        module_unref(note->place.module);
        g_free(note->place.name);
        g_clear_pointer(&note->place.lines, g_array_unref);
    } else if (note->type == NOTE_STACK) {
        g_free(note->stack.frames);
    } else if (note->type == NOTE_THREAD_NAME) {
        g_free(note->thread.name);
    } else if (note->type == NOTE_FACTS) {
        json_decref(note->facts);
    }
}

static GArray *batch_new(void)
{
    GArray *batch = g_array_new(FALSE, FALSE, sizeof(struct note));
    g_array_set_clear_func(batch, clear_note);
    return batch;
}

static void make_printable(char **text)
{
    g_autofree char *raw = *text;
    *text = raw ? text_printable(raw, -1) : NULL;
}

/* Symbols name the outermost function, as they do in the frame that these lines add to. */
static void find_lines(struct note *note)
{
    struct module *module = note->place.module;
    GArray *lines = note->place.lines = source_lines_new();
    module->ops->lines(module, note->place.address, lines);
    struct source_line *outermost = (struct source_line *)lines->data;
    if (lines->len > 0 && (note->place.name || !outermost->function)) {
        g_free(outermost->function);
        outermost->function = note->place.name ? g_steal_pointer(&note->place.name)
                                               : module_label(module, note->place.address);
    }
    for (guint i = 0; i < lines->len; i++) {
        make_printable(&outermost[i].function);
        make_printable(&outermost[i].file);
    }
}

static void run_slow_thread(void *requests, void *context)
{
    struct scribe *scribe = context;
    GArray *batch = requests;
    for (guint i = 0; i < batch->len && !g_atomic_int_get(&scribe->is_abandoned); i++)
        find_lines(&g_array_index(batch, struct note, i));
    g_async_queue_push(scribe->batches, batch);
}

static struct recorded_module recorded(const struct note *note)
{
    return (struct recorded_module){note->place.module->id, note->place.module->path,
                                    note->place.module->build_id};
}

static void write_frame(struct scribe *scribe, struct note *note, GArray *requests)
{
    struct module *module = note->place.module;
    uint64_t address = note->place.address;
    g_autofree char *name = note->place.name    ? g_steal_pointer(&note->place.name)
                            : module->ops->name ? module->ops->name(module, address)
                                                : NULL;
    g_autofree char *shown = name ? g_strdup(name) : module_label(module, address);
    make_printable(&shown);
    recording_add_frame(scribe->writer, note->id, module->id, address, shown, module->kind,
                        module->tier);
    if (module->ops->lines)
        g_array_append_val(requests,
                           ((struct note){NOTE_LINES, .place = {module_ref(module), address,
                                                                g_steal_pointer(&name)}}));
}

static void write_thread_name(struct scribe *scribe, struct note *note)
{
    struct outlet *outlet = recording_outlet(scribe->writer);
    outlet_take(outlet);
    outlet_name_thread(outlet, note->thread.pid, note->thread.tid, note->thread.name,
                       NAME_FROM_SYSTEM);
    outlet_release(outlet);
}

static void write_note(struct scribe *scribe, struct note *note, GArray *requests)
{
    struct recorded_module module;
    switch (note->type) {
    case NOTE_MODULE:
        module = recorded(note);
        recording_add_module(scribe->writer, &module);
        break;
    case NOTE_FRAME:
        write_frame(scribe, note, requests);
        break;
    case NOTE_STACK:
        recording_add_stack(scribe->writer, note->id, note->stack.frames, note->stack.depth,
                            note->stack.inferred);
        break;
    case NOTE_SAMPLE:
        recording_add_sample(scribe->writer, &note->sample);
        break;
    case NOTE_THREAD_NAME:
        write_thread_name(scribe, note);
        break;
    case NOTE_FACTS:
        recording_add_facts(scribe->writer, note->facts);
        break;
    case NOTE_LINES:
        module = recorded(note);
        if (note->place.lines && note->place.lines->len > 0)
            recording_add_lines(scribe->writer, &module, note->place.address, note->place.lines);
        break;
    }
}

static void write_batch(struct scribe *scribe, GArray *batch)
{
    g_autoptr(GArray) requests = batch_new();
    for (guint i = 0; i < batch->len; i++)
        write_note(scribe, &g_array_index(batch, struct note, i), requests);
    if (requests->len > 0)
        g_thread_pool_push(scribe->slow_thread, g_steal_pointer(&requests), NULL);
    else
        g_atomic_int_add(&scribe->unfinished, -1);
}

static void *run_writing_thread(void *context)
{
    struct scribe *scribe = context;
    uint64_t flush_due = 0;
    for (bool is_last = false; !is_last;) {
        g_autoptr(GArray) batch =
            g_async_queue_timeout_pop(scribe->batches, FLUSH_INTERVAL / MICROSECOND);
        is_last = batch && batch->len == 0;
        if (batch)
            write_batch(scribe, batch);
        if (is_last || clock_now() >= flush_due) {
            g_atomic_int_set(&scribe->failure, recording_flush(scribe->writer));
            flush_due = clock_now() + FLUSH_INTERVAL;
        }
    }
    return NULL;
}

struct scribe *scribe_new(struct recording_writer *writer)
{
    struct scribe *scribe = g_new(struct scribe, 1);
    *scribe =
        (struct scribe){.unsent = batch_new(), .batches = g_async_queue_new(), .writer = writer};
    /* Signals are for the sampling thread, but for the fault on a file that has been truncated. */
    sigset_t all, previous;
    sigfillset(&all);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    scribe->slow_thread = g_thread_pool_new(run_slow_thread, scribe, 1, TRUE, NULL);
    scribe->thread = g_thread_new("writer", run_writing_thread, scribe);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return scribe;
}

void scribe_add(struct scribe *scribe, struct note note)
{
    g_array_append_val(scribe->unsent, note);
}

int scribe_send(struct scribe *scribe)
{
    if (scribe->unsent->len > 0) {
        g_atomic_int_inc(&scribe->unfinished);
        g_async_queue_push(scribe->batches, scribe->unsent);
        scribe->unsent = batch_new();
    }
    return g_atomic_int_get(&scribe->failure);
}

bool scribe_wait(struct scribe *scribe, uint64_t nanoseconds)
{
    uint64_t deadline = clock_now() + nanoseconds;
    while (scribe_send(scribe) == 0 && g_atomic_int_get(&scribe->unfinished) > 0) {
        if (clock_now() >= deadline)
            return false;
        g_usleep(MILLISECOND / MICROSECOND);
    }
    return true;
}

int scribe_finish(struct scribe *scribe, json_t *facts)
{
    scribe_add(scribe, (struct note){NOTE_FACTS, .facts = facts});
    scribe_send(scribe);
    g_async_queue_push(scribe->batches, scribe->unsent);
    g_thread_join(scribe->thread);
    recording_writer_free(scribe->writer);

    int failure = scribe->failure;
    /* A download cannot be cancelled, so a thread that is still busy keeps what it is using. */
    bool is_idle = g_atomic_int_get(&scribe->unfinished) < 0;
    g_atomic_int_set(&scribe->is_abandoned, true);
    g_thread_pool_free(scribe->slow_thread, TRUE, is_idle);
    if (is_idle) {
        g_async_queue_unref(scribe->batches);
        g_free(scribe);
    }
    return failure;
}
