#include "collect/source.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.h"
#include "collect/thread_ids.h"
#include "sys/sys.h"
#include "trace/drain.h"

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
        (uint64_t)status.st_size < POOL_MIN_SIZE || (uint64_t)status.st_size > POOL_MAX_SIZE)
        return refuse(error);

    void *memory = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, source->fd, 0);
    if (memory == MAP_FAILED)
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

static uint64_t translate_tid(void *thread_ids, uint64_t tid)
{
    return thread_ids_translate(thread_ids, tid);
}

struct source *source_new(pid_t pid, int fd, uint64_t secret, usp_fxt_writer *writer,
                          const struct timebase *timebase, GError **error)
{
    struct source *source = g_new(struct source, 1);
    *source = (struct source){.pid = pid, .fd = -1};
    if (map_pool(source, fd, error) && check_header(source->view.header, secret, error)) {
        uint64_t inner_pid = source->view.header->pid;
        if (inner_pid != (uint64_t)pid)
            source->thread_ids = thread_ids_new(pid, inner_pid);
        struct transcriber transcriber = {
            .view = source->view,
            .writer = writer,
            .pid = pid,
            .translate_tid = source->thread_ids ? translate_tid : NULL,
            .context = source->thread_ids,
            .uses_counter = source->view.header->uses_counter,
            .timebase = *timebase,
        };
        if (usp_drain_init(&source->drain, &transcriber) == 0)
            return source;
        cannot_map(error);
    }
    source_free(source);
    return NULL;
}

void source_free(struct source *source)
{
    usp_drain_destroy(&source->drain);
    g_clear_pointer(&source->thread_ids, thread_ids_free);
    if (source->view.header)
        munmap(source->view.header, source->view.size);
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

bool source_drain(struct source *source)
{
    if (source->thread_ids)
        thread_ids_may_have_changed(source->thread_ids);
    return usp_drain_some(&source->drain, CHUNKS_PER_DRAIN);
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
    atomic_compare_exchange_strong(&source->view.header->status, &(uint32_t){POOL_OPEN},
                                   POOL_CLOSED);
}

void source_finish(struct source *source, uint64_t lost[LOSS_REASONS])
{
    source_drain(source);
    usp_drain_finish(&source->drain);
    for (enum loss_reason reason = 0; reason < LOSS_REASONS; reason++)
        lost[reason] += source->drain.transcriber.lost[reason];
    /* An idle program would not notice for a long time. */
    fallocate(source->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, source->view.size);
}
