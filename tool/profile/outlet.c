#include "profile/outlet.h"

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

struct outlet {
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

struct outlet *outlet_new(int fd)
{
    struct file *file = g_new(struct file, 1);
    *file = (struct file){usp_fxt_writer_new(write_records, file), fd};
    if (!file->writer)
        g_error("out of memory");
    struct outlet *outlet = g_new(struct outlet, 1);
    *outlet = (struct outlet){file, .names = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    struct stat status;
    file->has_reader =
        fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
    g_mutex_init(&outlet->lock);
    g_mutex_init(&outlet->queue);
    return outlet;
}

void outlet_free(struct outlet *outlet)
{
    usp_fxt_writer_free(outlet->file->writer);
    g_free(outlet->file);
    g_clear_pointer(&outlet->spans, open_spans_free);
    g_mutex_clear(&outlet->lock);
    g_mutex_clear(&outlet->queue);
    g_hash_table_unref(outlet->names);
    g_free(outlet);
}

void outlet_set_patience(struct outlet *outlet, enum patience patience)
{
    /* A series has no reader, and its file changes under other threads. */
    if (!outlet->spans)
        outlet->file->patience = patience;
}

usp_fxt_writer *outlet_take(struct outlet *outlet)
{
    g_mutex_lock(&outlet->queue);
    g_mutex_lock(&outlet->lock);
    g_mutex_unlock(&outlet->queue);
    return outlet->file->writer;
}

void outlet_release(struct outlet *outlet)
{
    g_mutex_unlock(&outlet->lock);
}

usp_fxt_writer *outlet_writer(const struct outlet *outlet)
{
    return outlet->file->writer;
}

int outlet_flush(struct outlet *outlet)
{
    usp_fxt_writer_flush(outlet->file->writer);
    return outlet->file->failure;
}

uint64_t outlet_unwritten_events(const struct outlet *outlet)
{
    return outlet->file->unwritten_events;
}

int outlet_write_event(struct outlet *outlet, const usp_fxt_record *event)
{
    return outlet->spans ? open_spans_write(outlet->spans, outlet->file->writer, event)
                         : usp_fxt_write(outlet->file->writer, event);
}

static void write_name(struct outlet *outlet, const struct name *name)
{
    if (name->tid)
        usp_fxt_name_thread(outlet->file->writer, name->pid, name->tid, name->text);
    else
        usp_fxt_name_process(outlet->file->writer, name->pid, name->text);
}

static void add_name(struct outlet *outlet, uint64_t pid, uint64_t tid, const char *text,
                     enum name_origin origin)
{
    void *key = GSIZE_TO_POINTER(pid << 32 ^ tid);
    const struct name *known = g_hash_table_lookup(outlet->names, key);
    if (known && !known->has_died &&
        (known->origin > origin || (known->origin == origin && g_str_equal(known->text, text))))
        return;
    size_t size = strlen(text) + 1;
    struct name *name = g_malloc(sizeof *name + size);
    *name = (struct name){pid, tid, .origin = origin};
    memcpy(name->text, text, size);
    g_hash_table_insert(outlet->names, key, name);
    write_name(outlet, name);
}

void outlet_name_thread(struct outlet *outlet, uint64_t pid, uint64_t tid, const char *name,
                        enum name_origin origin)
{
    g_autofree char *text = text_printable(name, -1);
    if (tid == pid && origin != NAME_FROM_PROGRAM)
        add_name(outlet, pid, 0, text, origin);
    add_name(outlet, pid, tid, text, origin);
}

void outlet_expect_more_files(struct outlet *outlet)
{
    outlet->spans = open_spans_new();
}

/* A thread that has died is named once more, for those of its samples that are still on the way. */
static void repeat_names(struct outlet *outlet, thread_test *exists)
{
    GHashTableIter names;
    g_hash_table_iter_init(&names, outlet->names);
    for (struct name *name; g_hash_table_iter_next(&names, NULL, (void **)&name);) {
        if (name->has_died) {
            g_hash_table_iter_remove(&names);
        } else {
            name->has_died = !exists(name->pid, name->tid ? name->tid : name->pid);
            write_name(outlet, name);
        }
    }
}

struct outlet *outlet_move_on(struct outlet *outlet, int fd, uint64_t time, thread_test *exists)
{
    struct outlet *left = outlet_new(fd);
    open_spans_end_file(outlet->spans, outlet_take(outlet), time, exists);
    struct file *last = outlet->file;
    outlet->file = left->file;
    left->file = last;
    repeat_names(outlet, exists);
    outlet_release(outlet);
    return left;
}
