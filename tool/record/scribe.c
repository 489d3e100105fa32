#include "record/scribe.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "record/catalog.h"

#define FLUSH_INTERVAL (500 * MILLISECOND)

enum {
    MAX_WAITING_BYTES = 64 << 20, /* of notes */
    MAX_WAITING_LINES = 65536,    /* further addresses go without */
    MAX_OPEN_FILES = 8,           /* the oldest is then closed without the rest of its lines */
};

struct scribe {
    GArray *unsent;
    int waiting_bytes;
    GAsyncQueue *batches; /* arrays of notes; an empty one is the last */
    GThread *thread;
    GThreadPool *slow_thread;
    struct archive *archive;
    struct recording_writer *writer; /* the newest */
    struct catalog *catalog;         /* of its file */
    GArray *requests;                /* for the slow thread, from the batch in hand */
    GPtrArray *writers;              /* of the open files, oldest first */
    int first_file;                  /* the number of the oldest */
    int waiting_lines;
    int failure;
    int unfinished; /* batches that either thread has yet to deal with */
    int is_abandoned;
};

static void clear_note(void *element)
{
    struct note *note = element;
    if (note->type == NOTE_LINES) {
        module_unref(note->place.module);
        g_free(note->place.name);
        g_clear_pointer(&note->place.lines, g_array_unref);
    } else if (note->type == NOTE_SAMPLE) {
        stack_unref(note->sample.stack);
    } else if (note->type == NOTE_THREAD_NAME) {
        g_free(note->thread.name);
    } else if (note->type == NOTE_FACTS || note->type == NOTE_NEXT_FILE) {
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
    thread_be_patient();
    for (guint i = 0; i < batch->len && !g_atomic_int_get(&scribe->is_abandoned); i++) {
        struct note *note = &g_array_index(batch, struct note, i);
        if (note->type == NOTE_LINES &&
            (int)note->place.file >= g_atomic_int_get(&scribe->first_file))
            find_lines(note);
    }
    g_async_queue_push(scribe->batches, batch);
}

static uint32_t newest_file(const struct scribe *scribe)
{
    return scribe->first_file + scribe->writers->len - 1;
}

static void write_frame(void *context, uint32_t id, struct location location)
{
    struct scribe *scribe = context;
    struct module *module = location.module;
    g_autofree char *name = module->ops->name ? module->ops->name(module, location.address) : NULL;
    g_autofree char *shown = name ? g_strdup(name) : module_label(module, location.address);
    make_printable(&shown);
    recording_add_frame(scribe->writer, id, module->id, location.address, shown, module->kind,
                        module->tier);
    if (!module->ops->lines || scribe->waiting_lines >= MAX_WAITING_LINES)
        return;
    struct note request = {NOTE_LINES,
                           .place = {module_ref(module), module->id, newest_file(scribe),
                                     location.address, g_steal_pointer(&name)}};
    g_array_append_val(scribe->requests, request);
    scribe->waiting_lines++;
}

/* Perfetto gives every sample one weight, so the file has a record for each period. */
static void write_sample(struct scribe *scribe, const struct sample *sample)
{
    uint64_t spacing = sample->kind == SAMPLE_WAITING ? recording_period(scribe->writer)
                       : sample->since ? (sample->time - sample->since) / sample->weight
                                       : 0;
    struct recorded_sample record = {0,
                                     sample->thread.pid,
                                     sample->thread.tid,
                                     catalog_stack(scribe->catalog, sample->stack),
                                     sample->cpu,
                                     sample->in_kernel};
    for (uint64_t earlier = sample->weight; earlier-- > 0;) {
        record.time = sample->time - earlier * spacing;
        recording_add_sample(scribe->writer, &record);
    }
}

static void write_lines(struct scribe *scribe, const struct note *note)
{
    scribe->waiting_lines--;
    struct recorded_module module = {note->place.module_id, note->place.module->path,
                                     note->place.module->build_id};
    int index = (int)note->place.file - scribe->first_file;
    if (index >= 0 && note->place.lines && note->place.lines->len > 0)
        recording_add_lines(scribe->writers->pdata[index], &module, note->place.address,
                            note->place.lines);
}

static void close_oldest_file(struct scribe *scribe)
{
    struct recording_writer *writer = g_ptr_array_steal_index(scribe->writers, 0);
    g_atomic_int_inc(&scribe->first_file);
    int failure = recording_flush(writer);
    struct unwritten unwritten = recording_unwritten(writer);
    recording_writer_free(writer);
    if (scribe->archive)
        archive_close(scribe->archive, failure, unwritten);
}

static bool thread_exists(uint64_t pid, uint64_t tid)
{
    return tgkill((pid_t)pid, (pid_t)tid, 0) == 0 || errno == EPERM;
}

/* A file that cannot be made gets a writer all the same, to count what is lost. */
static void begin_file(struct scribe *scribe, const struct note *note)
{
    struct note last_request = {NOTE_NO_MORE_LINES, newest_file(scribe)};
    g_array_append_val(scribe->requests, last_request);
    scribe->writer = recording_writer_follow(scribe->writer, archive_open(scribe->archive, NULL),
                                             note->time, thread_exists);
    g_ptr_array_add(scribe->writers, scribe->writer);
    catalog_free(scribe->catalog);
    scribe->catalog = catalog_new(scribe->writer, write_frame, scribe);
    recording_add_facts(scribe->writer, note->facts);
    if (recording_flush(scribe->writer) == 0)
        archive_put_in_place(scribe->archive, NULL);
    if (scribe->writers->len > MAX_OPEN_FILES)
        close_oldest_file(scribe);
}

static void write_thread_name(struct scribe *scribe, struct note *note)
{
    struct outlet *outlet = recording_outlet(scribe->writer);
    outlet_take(outlet);
    outlet_name_thread(outlet, note->thread.pid, note->thread.tid, note->thread.name,
                       NAME_FROM_SYSTEM);
    outlet_release(outlet);
}

static void write_note(struct scribe *scribe, struct note *note)
{
    switch (note->type) {
    case NOTE_SAMPLE:
        write_sample(scribe, &note->sample);
        break;
    case NOTE_THREAD_NAME:
        write_thread_name(scribe, note);
        break;
    case NOTE_FACTS:
        recording_add_facts(scribe->writer, note->facts);
        break;
    case NOTE_NEXT_FILE:
        begin_file(scribe, note);
        break;
    case NOTE_LINES:
        write_lines(scribe, note);
        break;
    case NOTE_NO_MORE_LINES:
        if ((int)note->id == scribe->first_file)
            close_oldest_file(scribe);
        break;
    }
}

static void write_batch(struct scribe *scribe, GArray *batch)
{
    g_autoptr(GArray) requests = scribe->requests = batch_new();
    int bytes = 0;
    for (guint i = 0; i < batch->len; i++) {
        struct note *note = &g_array_index(batch, struct note, i);
        bytes += note->bytes;
        write_note(scribe, note);
    }
    g_atomic_int_add(&scribe->waiting_bytes, -bytes);
    if (requests->len > 0)
        g_thread_pool_push(scribe->slow_thread, g_steal_pointer(&requests), NULL);
    else
        g_atomic_int_add(&scribe->unfinished, -1);
}

static void *run_writing_thread(void *context)
{
    struct scribe *scribe = context;
    uint64_t flush_due = 0;
    thread_be_patient();
    for (bool is_last = false; !is_last;) {
        g_autoptr(GArray) batch =
            g_async_queue_timeout_pop(scribe->batches, FLUSH_INTERVAL / MICROSECOND);
        is_last = batch && batch->len == 0;
        if (batch)
            write_batch(scribe, batch);
        if (is_last || clock_now() >= flush_due) {
            int failure = recording_flush(scribe->writer);
            if (!scribe->archive || !archive_is_series(scribe->archive))
                g_atomic_int_set(&scribe->failure, failure);
            flush_due = clock_now() + FLUSH_INTERVAL;
        }
    }
    while (scribe->writers->len > 0)
        close_oldest_file(scribe);
    catalog_free(scribe->catalog);
    return NULL;
}

struct scribe *scribe_new(struct recording_writer *writer, struct archive *archive)
{
    struct scribe *scribe = g_new(struct scribe, 1);
    *scribe = (struct scribe){.unsent = batch_new(),
                              .batches = g_async_queue_new(),
                              .archive = archive,
                              .writer = writer,
                              .catalog = catalog_new(writer, write_frame, scribe),
                              .writers = g_ptr_array_new(),
                              .first_file = 1};
    g_ptr_array_add(scribe->writers, writer);
    scribe->slow_thread = thread_start_worker(run_slow_thread, scribe);
    scribe->thread = thread_start("writer", run_writing_thread, scribe);
    return scribe;
}

void scribe_add(struct scribe *scribe, struct note note)
{
    note.bytes = sizeof note;
    /* Samples share their stacks. */
    if (note.type == NOTE_SAMPLE && !note.sample.stack->was_counted) {
        note.sample.stack->was_counted = true;
        note.bytes += (int)stack_size(note.sample.stack);
    }
    g_array_append_val(scribe->unsent, note);
    g_atomic_int_add(&scribe->waiting_bytes, note.bytes);
}

bool scribe_is_swamped(const struct scribe *scribe)
{
    return g_atomic_int_get(&scribe->waiting_bytes) > MAX_WAITING_BYTES;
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
    g_ptr_array_unref(scribe->writers);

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
