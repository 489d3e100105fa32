#include "profile/shared_writer.h"

#include <limits.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "fxt/format.h"

#define LONGEST_STALL (5 * SECOND)
#define POLL_MILLISECONDS 50

/* The FXT writer is never told of a failure, so that it goes on handing over what is to be lost. */
struct file {
    usp_fxt_writer *writer;
    int fd, failure;
    uint64_t unwritten_events;
    bool has_reader;
    _Atomic enum patience patience;
};

struct shared_writer {
    struct file *file;
    struct open_spans *spans; /* NULL unless more files are expected */
    GMutex lock;
    GMutex queue;      /* held while waiting for the lock, which alone would not be fair */
    GHashTable *names; /* of threads, by pid and tid, and of processes, by pid alone */
};

struct name {
    uint64_t pid, tid; /* the second is 0 for a process */
    bool has_died;
    enum name_origin origin;
    char text[];
};

/* The events among these records that do not end within the first `written` bytes. */
static uint64_t count_unwritten(const uint64_t *words, size_t size, size_t written)
{
    uint64_t count = 0;
    for (size_t at = 0; at < size / FXT_WORD;) {
        uint64_t type = fxt_bits(words[at], 0, 3);
        at += fxt_record_words(words[at]);
        count += at * FXT_WORD > written && (type == FXT_EVENT || type == FXT_SCHEDULING);
    }
    return count;
}

/*
 * Others may share the descriptor, so it is not made non-blocking. Once it is ready, it has room
 * for PIPE_BUF bytes.
 */
static ssize_t write_for_reader(const struct file *file, const void *bytes, size_t size)
{
    uint64_t since = clock_now();
    while (poll(&(struct pollfd){file->fd, POLLOUT}, 1, POLL_MILLISECONDS) <= 0) {
        enum patience patience = file->patience;
        if (patience == PATIENCE_NONE ||
            (patience == PATIENCE_SOME && clock_now() - since > LONGEST_STALL)) {
            errno = READER_STALLED;
            return -1;
        }
    }
    return write(file->fd, bytes, MIN(size, PIPE_BUF));
}

static int write_records(void *context, const void *bytes, size_t size)
{
    struct file *file = context;
    size_t done = 0;
    while (done < size && !file->failure) {
        const char *rest = (const char *)bytes + done;
        ssize_t count =
            TEMP_FAILURE_RETRY(file->has_reader ? write_for_reader(file, rest, size - done)
                                                : write(file->fd, rest, size - done));
        if (count < 0)
            file->failure = errno;
        else
            done += count;
    }
    if (file->failure)
        file->unwritten_events += count_unwritten(bytes, size, done);
    return 0;
}

struct shared_writer *shared_writer_new(int fd)
{
    struct file *file = g_new(struct file, 1);
    *file = (struct file){usp_fxt_writer_new(write_records, file), fd};
    if (!file->writer)
        g_error("out of memory");
    struct shared_writer *shared_writer = g_new(struct shared_writer, 1);
    *shared_writer =
        (struct shared_writer){file, .names = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    struct stat status;
    file->has_reader =
        fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
    g_mutex_init(&shared_writer->lock);
    g_mutex_init(&shared_writer->queue);
    return shared_writer;
}

void shared_writer_free(struct shared_writer *shared_writer)
{
    usp_fxt_writer_free(shared_writer->file->writer);
    g_free(shared_writer->file);
    g_clear_pointer(&shared_writer->spans, open_spans_free);
    g_mutex_clear(&shared_writer->lock);
    g_mutex_clear(&shared_writer->queue);
    g_hash_table_unref(shared_writer->names);
    g_free(shared_writer);
}

void shared_writer_set_patience(struct shared_writer *shared_writer, enum patience patience)
{
    /* A series has no reader, and its file changes under other threads. */
    if (!shared_writer->spans)
        shared_writer->file->patience = patience;
}

usp_fxt_writer *shared_writer_take(struct shared_writer *shared_writer)
{
    g_mutex_lock(&shared_writer->queue);
    g_mutex_lock(&shared_writer->lock);
    g_mutex_unlock(&shared_writer->queue);
    return shared_writer->file->writer;
}

void shared_writer_release(struct shared_writer *shared_writer)
{
    g_mutex_unlock(&shared_writer->lock);
}

usp_fxt_writer *shared_writer_writer(const struct shared_writer *shared_writer)
{
    return shared_writer->file->writer;
}

int shared_writer_flush(struct shared_writer *shared_writer)
{
    usp_fxt_writer_flush(shared_writer->file->writer);
    return shared_writer->file->failure;
}

uint64_t shared_writer_unwritten_events(const struct shared_writer *shared_writer)
{
    return shared_writer->file->unwritten_events;
}

int shared_writer_write_event(struct shared_writer *shared_writer, const usp_fxt_record *event)
{
    return shared_writer->spans
               ? open_spans_write(shared_writer->spans, shared_writer->file->writer, event)
               : usp_fxt_write(shared_writer->file->writer, event);
}

void shared_writer_write_own(struct shared_writer *shared_writer, const usp_fxt_record *events,
                             size_t count)
{
    struct file *file = shared_writer->file;
    usp_fxt_writer_flush(file->writer);
    uint64_t unwritten = file->unwritten_events;
    for (size_t i = 0; i < count; i++)
        usp_fxt_write(file->writer, &events[i]);
    usp_fxt_writer_flush(file->writer);
    file->unwritten_events = unwritten;
}

static void write_name(struct shared_writer *shared_writer, const struct name *name)
{
    if (name->tid)
        usp_fxt_name_thread(shared_writer->file->writer, name->pid, name->tid, name->text);
    else
        usp_fxt_name_process(shared_writer->file->writer, name->pid, name->text);
}

static void add_name(struct shared_writer *shared_writer, uint64_t pid, uint64_t tid,
                     const char *text, enum name_origin origin)
{
    void *key = GSIZE_TO_POINTER(pid << 32 ^ tid);
    const struct name *known = g_hash_table_lookup(shared_writer->names, key);
    if (known && !known->has_died &&
        (known->origin > origin || (known->origin == origin && g_str_equal(known->text, text))))
        return;
    size_t size = strlen(text) + 1;
    struct name *name = g_malloc(sizeof *name + size);
    *name = (struct name){pid, tid, .origin = origin};
    memcpy(name->text, text, size);
    g_hash_table_insert(shared_writer->names, key, name);
    write_name(shared_writer, name);
}

void shared_writer_name_thread(struct shared_writer *shared_writer, uint64_t pid, uint64_t tid,
                               const char *name, enum name_origin origin)
{
    g_autofree char *text = text_printable(name, -1);
    if (tid == pid && origin != NAME_FROM_PROGRAM)
        add_name(shared_writer, pid, 0, text, origin);
    add_name(shared_writer, pid, tid, text, origin);
}

void shared_writer_expect_more_files(struct shared_writer *shared_writer)
{
    shared_writer->spans = open_spans_new();
}

/* A thread that has died is named once more, for those of its samples that are still on the way. */
static void repeat_names(struct shared_writer *shared_writer, thread_test *exists)
{
    GHashTableIter names;
    g_hash_table_iter_init(&names, shared_writer->names);
    for (struct name *name; g_hash_table_iter_next(&names, NULL, (void **)&name);) {
        if (name->has_died) {
            g_hash_table_iter_remove(&names);
        } else {
            name->has_died = !exists(name->pid, name->tid ? name->tid : name->pid);
            write_name(shared_writer, name);
        }
    }
}

struct shared_writer *shared_writer_move_on(struct shared_writer *shared_writer, int fd,
                                            uint64_t time, thread_test *exists)
{
    struct shared_writer *left = shared_writer_new(fd);
    open_spans_end_file(shared_writer->spans, shared_writer_take(shared_writer), time, exists);
    struct file *last = shared_writer->file;
    shared_writer->file = left->file;
    left->file = last;
    repeat_names(shared_writer, exists);
    shared_writer_release(shared_writer);
    return left;
}
