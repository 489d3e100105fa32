#include "output/writer_thread.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "output/activity_bands.h"
#include "output/file_ids.h"

/* A killed recorder may lose a second, but the longer that is held, the better it compresses. */
#define FLUSH_INTERVAL (800 * MILLISECOND)
#define OLDEST_UNFLUSHED (900 * MILLISECOND) /* of periods, some of which come late */
#define SHORTEST_FLUSH_INTERVAL (200 * MILLISECOND)
#define BAND_LIFETIME                                                          \
    (10 * SECOND) /* past a thread's last sample; longer than one is ever late \
                   */

enum {
    MAX_WAITING_BYTES = 64 << 20, /* of messages */
    MAX_WAITING_LINES = 65536,    /* further addresses go without */
    MAX_NOTICES = 3, /* one cause may spoil many files, and must not crowd out other notices */
};

struct writer_thread {
    GArray *unsent;
    int waiting_bytes;
    GAsyncQueue *batches; /* arrays of messages; an empty one is the last */
    GThread *thread;
    GThreadPool *slow_thread;
    struct archive *archive;
    struct recording_writer *writer; /* the newest */
    struct file_ids *file_ids;       /* of its file */
    struct activity_bands *bands;    /* likewise */
    Classifier *classifier;
    GArray *requests;   /* for the DWARF thread, from the batch in hand */
    GPtrArray *writers; /* of the open files, oldest first */
    int first_file;     /* the number of the oldest */
    uint64_t flushed_at, flush_due;
    int waiting_lines;
    int failure;
    int unfinished; /* batches that either thread has yet to deal with */
    int is_abandoned;
    GAsyncQueue *notices;
    int notice_count; /* the DWARF thread's */
};

static void clear_message(void *element)
{
    struct writer_message *message = element;
    if (message->type == MESSAGE_LINES) {
        module_unref(message->place.module);
        g_free(message->place.name);
        g_clear_pointer(&message->place.lines, g_array_unref);
    } else if (message->type == MESSAGE_SAMPLE) {
        stack_unref(message->sample.stack);
    } else if (message->type == MESSAGE_ALLOCATION) {
        stack_unref(message->allocation.stack);
        g_free(message->allocation.type);
    } else if (message->type == MESSAGE_THREAD_NAME) {
        g_free(message->thread.name);
    } else if (message->type == MESSAGE_FACTS || message->type == MESSAGE_NEXT_FILE) {
        json_decref(message->facts);
    }
}

static GArray *batch_new(void)
{
    GArray *batch = g_array_new(FALSE, FALSE, sizeof(struct writer_message));
    g_array_set_clear_func(batch, clear_message);
    return batch;
}

static void make_printable(char **text)
{
    g_autofree char *raw = *text;
    *text = raw ? text_printable(raw, -1) : NULL;
}

/* Symbols name the outermost function, as they do in the frame that these lines add to. */
static void find_lines(struct writer_message *message)
{
    struct module *module = message->place.module;
    GArray *lines = message->place.lines = source_lines_new();
    module->ops->lines(module, message->place.address, lines);
    struct source_line *outermost = (struct source_line *)lines->data;
    if (lines->len > 0 && (message->place.name || !outermost->function)) {
        g_free(outermost->function);
        outermost->function = message->place.name ? g_steal_pointer(&message->place.name)
                                                  : module_label(module, message->place.address);
    }
    for (guint i = 0; i < lines->len; i++) {
        make_printable(&outermost[i].function);
        make_printable(&outermost[i].file);
        make_printable(&outermost[i].scope);
        make_printable(&outermost[i].home);
        make_printable(&outermost[i].parameters);
    }
}

static void pass_on_notice(struct writer_thread *self, struct module *module)
{
    bool may_have_one = module->ops->take_notice && self->notice_count < MAX_NOTICES;
    char *notice = may_have_one ? module->ops->take_notice(module) : NULL;
    if (notice) {
        self->notice_count++;
        g_async_queue_push(self->notices, notice);
    }
}

static void run_slow_thread(void *requests, void *context)
{
    struct writer_thread *self = context;
    GArray *batch = requests;
    thread_be_patient();
    for (guint i = 0; i < batch->len && !g_atomic_int_get(&self->is_abandoned); i++) {
        struct writer_message *message = &g_array_index(batch, struct writer_message, i);
        if (message->type == MESSAGE_LINES &&
            (int)message->place.file >= g_atomic_int_get(&self->first_file)) {
            find_lines(message);
            pass_on_notice(self, message->place.module);
        }
    }
    g_async_queue_push(self->batches, batch);
}

static uint32_t newest_file(const struct writer_thread *self)
{
    return self->first_file + self->writers->len - 1;
}

static enum role write_frame(void *context, const struct frame_use *use)
{
    struct writer_thread *self = context;
    struct location location = use->location;
    struct module *module = location.module;
    g_autofree char *name = module->ops->name ? module->ops->name(module, location.address) : NULL;
    g_autofree char *shown = name ? g_strdup(name) : module_label(module, location.address);
    make_printable(&shown);
    if (use->is_new)
        recording_add_frame(self->writer,
                            &(struct recorded_frame){use->id, use->module_id, location.address,
                                                     shown, module->kind, module->tier});
    enum role role = classifier_role(self->classifier, module->path, shown);
    if (!module->ops->lines || self->waiting_lines >= MAX_WAITING_LINES)
        return role;
    struct writer_message request = {
        MESSAGE_LINES, .place = {module_ref(module), use->module_id, newest_file(self),
                                 location.address, g_steal_pointer(&name), use->is_timed}};
    g_array_append_val(self->requests, request);
    self->waiting_lines++;
    return role;
}

static void flush_in_time_for(struct writer_thread *self, uint64_t time)
{
    uint64_t due = MAX(time + OLDEST_UNFLUSHED, self->flushed_at + SHORTEST_FLUSH_INTERVAL);
    self->flush_due = MIN(self->flush_due, due);
}

static void write_sample(struct writer_thread *self, const struct sample *sample)
{
    uint64_t spacing = sample->kind == SAMPLE_HELD ? recording_period(self->writer)
                       : sample->since             ? (sample->time - sample->since) / sample->weight
                                                   : 0;
    struct role_search roles;
    struct recorded_sample record = {sample->time,
                                     sample->thread.pid,
                                     sample->thread.tid,
                                     file_ids_stack(self->file_ids, sample->stack, true, &roles),
                                     sample->cpu,
                                     sample->in_kernel || sample->stack->in_kernel,
                                     sample->is_waiting,
                                     sample->stack->task,
                                     sample->wait,
                                     sample->weight,
                                     spacing};
    recording_add_sample(self->writer, &record);
    flush_in_time_for(self, sample->time -
                                (sample->kind == SAMPLE_HELD ? (sample->weight - 1) * spacing : 0));
    activity_bands_add(self->bands, sample,
                       activity_of(roles, record.in_kernel, record.is_waiting));
}

static void write_allocation(struct writer_thread *self, struct allocation *allocation)
{
    struct role_search roles;
    make_printable(&allocation->type);
    recording_add_allocation(self->writer,
                             &(struct recorded_allocation){
                                 allocation->time, allocation->thread.pid, allocation->thread.tid,
                                 file_ids_stack(self->file_ids, allocation->stack, false, &roles),
                                 allocation->bytes, allocation->size, allocation->block,
                                 allocation->stack->task, allocation->type});
}

static void write_lines(struct writer_thread *self, const struct writer_message *message)
{
    self->waiting_lines--;
    struct recorded_module module = {message->place.module_id, message->place.module->path,
                                     message->place.module->build_id};
    int index = (int)message->place.file - self->first_file;
    if (index >= 0 && message->place.lines && message->place.lines->len > 0)
        recording_add_lines(self->writers->pdata[index], &module, message->place.address,
                            message->place.lines, message->place.is_timed);
}

static void close_oldest_file(struct writer_thread *self)
{
    struct recording_writer *writer = g_ptr_array_steal_index(self->writers, 0);
    g_atomic_int_inc(&self->first_file);
    int failure = recording_flush(writer);
    struct unwritten unwritten = recording_unwritten(writer);
    recording_writer_free(writer);
    if (self->archive)
        archive_close(self->archive, failure, unwritten);
}

static bool thread_exists(uint64_t pid, uint64_t tid)
{
    return tgkill((pid_t)pid, (pid_t)tid, 0) == 0 || errno == EPERM;
}

/* A file that cannot be made gets a writer all the same, to count what is lost. */
static void begin_file(struct writer_thread *self, const struct writer_message *message)
{
    struct writer_message last_request = {MESSAGE_NO_MORE_LINES, newest_file(self)};
    g_array_append_val(self->requests, last_request);
    activity_bands_free(self->bands);
    self->writer = recording_writer_follow(self->writer, archive_open(self->archive, NULL),
                                           message->time, thread_exists);
    g_ptr_array_add(self->writers, self->writer);
    file_ids_free(self->file_ids);
    self->file_ids = file_ids_new(self->writer, write_frame, self);
    self->bands = activity_bands_new(self->writer);
    recording_add_facts(self->writer, message->facts);
    if (recording_flush(self->writer) == 0)
        archive_put_in_place(self->archive, NULL);
    if (self->writers->len > archive_open_limit(self->archive))
        close_oldest_file(self);
}

static void write_thread_name(struct writer_thread *self, struct writer_message *message)
{
    struct shared_writer *shared_writer = recording_shared_writer(self->writer);
    shared_writer_take(shared_writer);
    shared_writer_name_thread(shared_writer, message->thread.pid, message->thread.tid,
                              message->thread.name, NAME_FROM_SYSTEM);
    shared_writer_release(shared_writer);
}

static void write_message(struct writer_thread *self, struct writer_message *message)
{
    switch (message->type) {
    case MESSAGE_SAMPLE:
        write_sample(self, &message->sample);
        break;
    case MESSAGE_ALLOCATION:
        write_allocation(self, &message->allocation);
        break;
    case MESSAGE_RELEASE:
        recording_add_release(self->writer, message->allocation.time, message->allocation.block);
        break;
    case MESSAGE_THREAD_NAME:
        write_thread_name(self, message);
        break;
    case MESSAGE_FACTS:
        recording_add_facts(self->writer, message->facts);
        break;
    case MESSAGE_NEXT_FILE:
        begin_file(self, message);
        break;
    case MESSAGE_LINES:
        write_lines(self, message);
        break;
    case MESSAGE_NO_MORE_LINES:
        if ((int)message->id == self->first_file)
            close_oldest_file(self);
        break;
    }
}

static void write_batch(struct writer_thread *self, GArray *batch)
{
    g_autoptr(GArray) requests = self->requests = batch_new();
    int bytes = 0;
    for (guint i = 0; i < batch->len; i++) {
        struct writer_message *message = &g_array_index(batch, struct writer_message, i);
        bytes += message->bytes;
        write_message(self, message);
    }
    g_atomic_int_add(&self->waiting_bytes, -bytes);
    if (requests->len > 0)
        g_thread_pool_push(self->slow_thread, g_steal_pointer(&requests), NULL);
    else
        g_atomic_int_add(&self->unfinished, -1);
}

static void *run_writing_thread(void *context)
{
    struct writer_thread *self = context;
    thread_be_patient();
    for (bool is_last = false; !is_last;) {
        /* The first batch is flushed at once. */
        uint64_t now = clock_now();
        uint64_t patience = self->flush_due ? MAX(self->flush_due, now) - now : FLUSH_INTERVAL;
        g_autoptr(GArray) batch =
            g_async_queue_timeout_pop(self->batches, patience / MICROSECOND + 1);
        is_last = batch && batch->len == 0;
        if (batch)
            write_batch(self, batch);
        if (is_last || clock_now() >= self->flush_due) {
            self->flushed_at = clock_now();
            activity_bands_expire(
                self->bands, is_last ? NEVER : MAX(clock_now(), BAND_LIFETIME) - BAND_LIFETIME);
            int failure = recording_flush(self->writer);
            if (!self->archive || !archive_is_series(self->archive))
                g_atomic_int_set(&self->failure, failure);
            file_ids_forget_unused(self->file_ids);
            self->flush_due = clock_now() + FLUSH_INTERVAL;
        }
    }
    activity_bands_free(self->bands);
    classifier_free(self->classifier);
    while (self->writers->len > 0)
        close_oldest_file(self);
    file_ids_free(self->file_ids);
    return NULL;
}

struct writer_thread *writer_thread_new(struct recording_writer *writer, struct archive *archive)
{
    struct writer_thread *self = g_new(struct writer_thread, 1);
    *self = (struct writer_thread){.unsent = batch_new(),
                                   .batches = g_async_queue_new(),
                                   .notices = g_async_queue_new_full(g_free),
                                   .archive = archive,
                                   .writer = writer,
                                   .file_ids = file_ids_new(writer, write_frame, self),
                                   .bands = activity_bands_new(writer),
                                   .classifier = classifier_new(),
                                   .writers = g_ptr_array_new(),
                                   .first_file = 1};
    g_ptr_array_add(self->writers, writer);
    self->slow_thread = thread_start_worker(run_slow_thread, self);
    self->thread = thread_start("writer", run_writing_thread, self);
    return self;
}

void writer_thread_add(struct writer_thread *self, struct writer_message message)
{
    message.bytes = sizeof message;
    /* Samples share their stacks. */
    struct stack *stack = message.type == MESSAGE_SAMPLE       ? message.sample.stack
                          : message.type == MESSAGE_ALLOCATION ? message.allocation.stack
                                                               : NULL;
    if (stack && !stack->was_counted) {
        stack->was_counted = true;
        message.bytes += (int)stack_size(stack);
    }
    g_array_append_val(self->unsent, message);
    g_atomic_int_add(&self->waiting_bytes, message.bytes);
}

bool writer_thread_is_behind(const struct writer_thread *self)
{
    return g_atomic_int_get(&self->waiting_bytes) > MAX_WAITING_BYTES;
}

int writer_thread_send(struct writer_thread *self)
{
    if (self->unsent->len > 0) {
        g_atomic_int_inc(&self->unfinished);
        g_async_queue_push(self->batches, self->unsent);
        self->unsent = batch_new();
    }
    return g_atomic_int_get(&self->failure);
}

bool writer_thread_wait(struct writer_thread *self, uint64_t nanoseconds)
{
    uint64_t deadline = clock_now() + nanoseconds;
    while (writer_thread_send(self) == 0 && g_atomic_int_get(&self->unfinished) > 0) {
        if (clock_now() >= deadline)
            return false;
        g_usleep(MILLISECOND / MICROSECOND);
    }
    return true;
}

char *writer_thread_take_notice(struct writer_thread *self)
{
    return g_async_queue_try_pop(self->notices);
}

int writer_thread_finish(struct writer_thread *self, json_t *facts)
{
    writer_thread_add(self, (struct writer_message){MESSAGE_FACTS, .facts = facts});
    writer_thread_send(self);
    g_async_queue_push(self->batches, self->unsent);
    g_thread_join(self->thread);
    g_ptr_array_unref(self->writers);

    int failure = self->failure;
    /* A download cannot be cancelled, so a thread that is still busy keeps what it is using. */
    bool is_idle = g_atomic_int_get(&self->unfinished) < 0;
    g_atomic_int_set(&self->is_abandoned, true);
    g_thread_pool_free(self->slow_thread, TRUE, is_idle);
    if (is_idle) {
        g_async_queue_unref(self->batches);
        g_async_queue_unref(self->notices);
        g_free(self);
    }
    return failure;
}
