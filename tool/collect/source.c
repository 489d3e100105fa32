#include "collect/source.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "collect/lease.h"
#include "collect/pairs.h"
#include "collect/thread_ids.h"
#include "sys/clock.h"
#include "sys/sys.h"
#include "trace/drain.h"

#define EPOCH_ERROR (10 * MICROSECOND)

enum {
    CHUNKS_PER_DRAIN = 128
};

struct source {
    pid_t pid;
    int fd;
    struct usp_file_id file;
    struct pool_view view;
    struct thread_ids *thread_ids; /* NULL in the recorder's own namespace */
    struct drain drain;
    struct logbook *logbook;
    struct pairs *pairs;
    bool has_written;
};

static bool refuse(GError **error)
{
    return FAIL(error, EINVAL, "what it sent is not a trace buffer for this recorder");
}

static bool cannot_map(GError **error)
{
    return FAIL(error, errno, "cannot map its trace buffer: %s", g_strerror(errno));
}

/* Accepts only memory that cannot raise SIGBUS, and only a file that is harmless to open. */
static bool map_pool(struct source *source, int fd, GError **error)
{
    struct stat status;
    struct statfs filesystem;
    if (fstatfs(fd, &filesystem) != 0 || filesystem.f_type != TMPFS_MAGIC ||
        fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return refuse(error);

    /* Opened anew, so that the program's lock does not live on in our descriptor. */
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    source->fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (source->fd < 0)
        return cannot_map(error);
    int seals = fcntl(source->fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(source->fd, &status) != 0 ||
        (uint64_t)status.st_size < POOL_MIN_SIZE)
        return refuse(error);
    if ((uint64_t)status.st_size > POOL_MAX_SIZE)
        return FAIL(error, EFBIG, "its trace buffer is larger than 4 GB");

    void *memory = lease_map(source->fd, status.st_size);
    if (!memory)
        return cannot_map(error);
    source->view = pool_view_of(memory, status.st_size);
    source->file = (struct usp_file_id){status.st_dev, status.st_ino};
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
    struct source *source = context;
    return source->thread_ids ? thread_ids_translate(source->thread_ids, tid) : tid;
}

static void name_thread(void *context, uint64_t tid, const char *name)
{
    struct source *source = context;
    outlet_name_thread(source->logbook->outlet, source->pid, tid, name, NAME_FROM_PROGRAM);
}

static int write_event(void *context, usp_fxt_record *event)
{
    struct source *source = context;
    source->has_written = true;
    return pairs_write_event(source->pairs, event);
}

static void write_hit(void *context, const usp_fxt_record *hit)
{
    struct source *source = context;
    source->has_written = true;
    pairs_add_hit(source->pairs, hit);
}

static void interrupt(void *context, uint64_t tid)
{
    pairs_interrupt(((struct source *)context)->pairs, tid);
}

/*
 * How far the program's clock is ahead of the kernel's. /proc is exact, but the program may have
 * exited since it made the pool, or have gone to another time namespace.
 */
static int64_t find_clock_lead(const struct source *source)
{
    uint64_t epoch = source->view.header->epoch;
    uint64_t estimate = our_clock_lead + (usp_sys_epoch() - epoch);
    int64_t lead;
    if (!time_namespace_lead(source->pid, &lead))
        lead = our_clock_lead;
    bool agrees = estimate - lead + EPOCH_ERROR <= 2 * EPOCH_ERROR;
    return !epoch || agrees ? lead : (int64_t)estimate;
}

static bool start_draining(struct source *source, const struct timebase *timebase, GError **error)
{
    static const struct transcript_ops ops = {translate_tid, name_thread, write_event, write_hit,
                                              interrupt};
    uint64_t inner_pid = source->view.header->pid;
    if (inner_pid != (uint64_t)source->pid)
        source->thread_ids = thread_ids_new(source->pid, inner_pid);
    source->pairs = pairs_new(source->logbook->outlet);
    struct transcriber transcriber = {
        .view = source->view,
        .pid = source->pid,
        .ops = &ops,
        .context = source,
        .uses_counter = source->view.header->uses_counter,
        .timebase = *timebase,
    };
    /* The timebase turns the counter into our own clock. */
    transcriber.clock_lead = transcriber.uses_counter ? our_clock_lead : find_clock_lead(source);
    lease_take(source->view.header);
    return usp_drain_init(&source->drain, &transcriber) == 0 || cannot_map(error);
}

struct source *source_new(pid_t pid, int fd, uint64_t secret, struct logbook *logbook,
                          const struct timebase *timebase, GError **error)
{
    struct source *source = g_new(struct source, 1);
    *source = (struct source){.pid = pid, .fd = -1, .logbook = logbook};
    if (map_pool(source, fd, error) && check_header(source->view.header, secret, error) &&
        start_draining(source, timebase, error))
        return source;
    source_free(source);
    return NULL;
}

void source_free(struct source *source)
{
    usp_drain_destroy(&source->drain);
    g_clear_pointer(&source->pairs, pairs_free);
    g_clear_pointer(&source->thread_ids, thread_ids_free);
    if (source->view.header)
        lease_unmap(source->view.header, source->view.size);
    if (source->fd >= 0)
        close(source->fd);
    g_free(source);
}

pid_t source_pid(const struct source *source)
{
    return source->pid;
}

bool source_is_file(const struct source *source, int fd)
{
    return usp_sys_is_file(fd, source->file);
}

static void log_losses(struct source *source)
{
    uint64_t *lost = source->drain.transcriber.lost;
    if (lost[LOSS_BUFFER_FULL])
        logbook_warn(source->logbook, source->pid,
                     "spans or probes came faster than they could be written; UNSPOOL_BUFFER_MB "
                     "gives a program a larger trace buffer");
    for (enum loss_reason reason = 0; reason < LOSS_REASONS; reason++) {
        logbook_lose(source->logbook, usp_loss_name(reason), lost[reason]);
        lost[reason] = 0;
    }
}

bool source_drain(struct source *source)
{
    if (source->thread_ids)
        thread_ids_may_have_changed(source->thread_ids);
    bool has_more = usp_drain_some(&source->drain, CHUNKS_PER_DRAIN);
    log_losses(source);
    return has_more;
}

bool source_has_written(const struct source *source)
{
    return source->has_written;
}

uint64_t source_matches(const struct source *source)
{
    return source->view.header->matched;
}

bool source_has_ended(const struct source *source)
{
    return flock(source->fd, LOCK_EX | LOCK_NB) == 0;
}

bool source_was_abandoned(const struct source *source)
{
    return source->view.header->status == POOL_ABANDONED;
}

void source_close(struct source *source)
{
    source->view.header->status &= ~POOL_OPEN;
}

void source_finish(struct source *source)
{
    source_drain(source);
    usp_drain_finish(&source->drain);
    pairs_finish(source->pairs);
    log_losses(source);
    /* An idle program would not notice for a long time. */
    fallocate(source->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, source->view.size);
}
