#include "spans/pool_reader.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "process/inbox.h"
#include "process/liveness.h"
#include "process/thread_ids.h"
#include "spans/pairs.h"
#include "sys/clock.h"
#include "sys/sys.h"
#include "trace/drain.h"

#define EPOCH_ERROR (10 * MICROSECOND)
#define IDLE_AFTER SECOND
#define REST (100 * MILLISECOND)

enum {
    CHUNKS_PER_DRAIN = 128
};

struct pool_reader {
    pid_t pid;
    int fd;
    struct usp_file_id file;
    struct pool_view view;
    struct thread_ids *thread_ids; /* NULL in the recorder's own namespace */
    struct drain drain;
    struct diagnostics *diagnostics;
    struct pairs *pairs;
    bool has_written;
    uint64_t drained_at, busy_at;
};

static bool refuse(GError **error)
{
    return FAIL(error, EINVAL, "what it sent is not a trace buffer for this recorder");
}

static bool cannot_map(GError **error)
{
    return FAIL(error, errno, "cannot map its trace buffer: %s", g_strerror(errno));
}

static bool map_pool(struct pool_reader *reader, int fd, GError **error)
{
    struct stat status;
    reader->fd = inbox_reopen_memory(fd, &status);
    if (reader->fd < 0 && errno != EINVAL)
        return cannot_map(error);
    if (reader->fd < 0 || (uint64_t)status.st_size < POOL_MIN_SIZE)
        return refuse(error);
    if ((uint64_t)status.st_size > POOL_MAX_SIZE)
        return FAIL(error, EFBIG, "its trace buffer is larger than 4 GB");

    void *memory = liveness_map(reader->fd, status.st_size);
    if (!memory)
        return cannot_map(error);
    reader->view = pool_view_of(memory, status.st_size);
    reader->file = (struct usp_file_id){status.st_dev, status.st_ino};
    return true;
}

static bool check_header(const struct pool_header *header, uint64_t secret, GError **error)
{
    if (header->secret != secret)
        return refuse(error);
    return header->magic == POOL_MAGIC ||
           FAIL(error, EPROTO, "its libunspool is of another version; use the matching unspool");
}

static uint64_t translate_tid(void *context, uint64_t tid)
{
    struct pool_reader *reader = context;
    return reader->thread_ids ? thread_ids_translate(reader->thread_ids, tid) : tid;
}

static void name_thread(void *context, uint64_t tid, const char *name)
{
    struct pool_reader *reader = context;
    shared_writer_name_thread(reader->diagnostics->shared_writer, reader->pid, tid, name,
                              NAME_FROM_PROGRAM);
}

static int write_event(void *context, usp_fxt_record *event)
{
    struct pool_reader *reader = context;
    reader->has_written = true;
    return pairs_write_event(reader->pairs, event);
}

static void write_hit(void *context, const usp_fxt_record *hit)
{
    struct pool_reader *reader = context;
    reader->has_written = true;
    pairs_add_hit(reader->pairs, hit);
}

static void interrupt(void *context, uint64_t tid)
{
    pairs_interrupt(((struct pool_reader *)context)->pairs, tid);
}

/*
 * How far the program's clock is ahead of the kernel's. /proc is exact, but the program may have
 * exited since it made the pool, or have gone to another time namespace.
 */
static int64_t find_clock_lead(const struct pool_reader *reader)
{
    uint64_t epoch = reader->view.header->epoch;
    uint64_t estimate = our_clock_lead + (usp_sys_epoch() - epoch);
    int64_t lead;
    if (!time_namespace_lead(reader->pid, &lead))
        lead = our_clock_lead;
    bool agrees = estimate - lead + EPOCH_ERROR <= 2 * EPOCH_ERROR;
    return !epoch || agrees ? lead : (int64_t)estimate;
}

static bool start_draining(struct pool_reader *reader, const struct timebase *timebase,
                           GError **error)
{
    static const struct transcript_ops ops = {translate_tid, name_thread, write_event, write_hit,
                                              interrupt};
    uint64_t inner_pid = reader->view.header->pid;
    if (inner_pid != (uint64_t)reader->pid)
        reader->thread_ids = thread_ids_new(reader->pid, inner_pid);
    reader->pairs = pairs_new(reader->diagnostics->shared_writer);
    struct transcriber transcriber = {
        .view = reader->view,
        .pid = reader->pid,
        .ops = &ops,
        .context = reader,
        .uses_counter = reader->view.header->uses_counter,
        .timebase = *timebase,
    };
    /* The timebase turns the counter into our own clock. */
    transcriber.clock_lead = transcriber.uses_counter ? our_clock_lead : find_clock_lead(reader);
    liveness_take(reader->view.header, &reader->view.header->status);
    return usp_drain_init(&reader->drain, &transcriber) == 0 || cannot_map(error);
}

struct pool_reader *pool_reader_new(pid_t pid, int fd, uint64_t secret,
                                    struct diagnostics *diagnostics,
                                    const struct timebase *timebase, GError **error)
{
    struct pool_reader *reader = g_new(struct pool_reader, 1);
    *reader = (struct pool_reader){.pid = pid, .fd = -1, .diagnostics = diagnostics};
    if (map_pool(reader, fd, error) && check_header(reader->view.header, secret, error) &&
        start_draining(reader, timebase, error))
        return reader;
    pool_reader_free(reader);
    return NULL;
}

void pool_reader_free(struct pool_reader *reader)
{
    usp_drain_destroy(&reader->drain);
    g_clear_pointer(&reader->pairs, pairs_free);
    g_clear_pointer(&reader->thread_ids, thread_ids_free);
    if (reader->view.header)
        liveness_unmap(reader->view.header, reader->view.size);
    if (reader->fd >= 0)
        close(reader->fd);
    g_free(reader);
}

pid_t pool_reader_pid(const struct pool_reader *reader)
{
    return reader->pid;
}

bool pool_reader_is_file(const struct pool_reader *reader, int fd)
{
    return usp_sys_is_file(fd, reader->file);
}

static void log_losses(struct pool_reader *reader)
{
    uint64_t *lost = reader->drain.transcriber.lost;
    if (lost[LOSS_BUFFER_FULL])
        diagnostics_warn(
            reader->diagnostics, reader->pid,
            "spans or probes came faster than they could be written; UNSPOOL_BUFFER_MB "
            "gives a program a larger trace buffer");
    for (enum loss_reason reason = 0; reason < LOSS_REASONS; reason++) {
        diagnostics_lose(reader->diagnostics, LOST_IN_LIBRARY + reason, lost[reason]);
        lost[reason] = 0;
    }
}

bool pool_reader_drain(struct pool_reader *reader)
{
    if (reader->thread_ids)
        thread_ids_may_have_changed(reader->thread_ids);
    bool has_more = usp_drain_some(&reader->drain, CHUNKS_PER_DRAIN);
    log_losses(reader);
    reader->drained_at = clock_now();
    if (reader->drain.queue_end > 0 || !reader->busy_at)
        reader->busy_at = reader->drained_at;
    return has_more;
}

bool pool_reader_can_wait(const struct pool_reader *reader, uint64_t now)
{
    return now > reader->busy_at + IDLE_AFTER && now < reader->drained_at + REST &&
           reader->view.header->entries == reader->drain.entries;
}

bool pool_reader_has_written(const struct pool_reader *reader)
{
    return reader->has_written;
}

uint64_t pool_reader_matches(const struct pool_reader *reader)
{
    return reader->view.header->matched;
}

bool pool_reader_has_ended(const struct pool_reader *reader)
{
    return flock(reader->fd, LOCK_EX | LOCK_NB) == 0;
}

bool pool_reader_was_abandoned(const struct pool_reader *reader)
{
    return reader->view.header->status == POOL_ABANDONED;
}

void pool_reader_close(struct pool_reader *reader)
{
    reader->view.header->status &= ~POOL_OPEN;
}

void pool_reader_finish(struct pool_reader *reader)
{
    pool_reader_drain(reader);
    usp_drain_finish(&reader->drain);
    pairs_finish(reader->pairs);
    log_losses(reader);
    /* An idle program would not notice for a long time. */
    fallocate(reader->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, reader->view.size);
}
