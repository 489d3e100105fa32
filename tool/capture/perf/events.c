#include "capture/perf/events.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

#include "arch/machine.h"
#include "base/descriptors.h"
#include "base/error.h"
#include "base/page_size.h"
#include "capture/perf/backlog.h"
#include "process/process.h"

#define PARANOID "/proc/sys/kernel/perf_event_paranoid"

enum {
    MIN_COPY = 2048,
    MIN_SAMPLES_IN_RING = 32,
    MOST_EVENTS = 1 << 15,
    FEW_CPUS = 4, /* then pausing takes nearly as many descriptors */
};

struct event {
    int fd;
    uint64_t id;
    bool owns_ring, is_enabled;
};

struct perf_event_attr perf_software_event(enum perf_sw_ids which)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = which,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID,
        .disabled = 1,
        .inherit = 1,
        .exclude_hv = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

static struct event *event_at(const struct perf_events *events, guint index)
{
    return &g_array_index(events->all, struct event, index);
}

bool perf_events_would_abound(size_t thread_count)
{
    size_t cpu_count = get_nprocs_conf();
    return cpu_count > FEW_CPUS && thread_count * cpu_count > MOST_EVENTS;
}

/* `target` is a thread's id, or the cgroup's descriptor. */
static int open_event(struct perf_events *events, int target, size_t cpu)
{
    for (;;) {
        int fd = (int)syscall(SYS_perf_event_open, &events->attributes, target,
                              events->ring_size ? (int)cpu : -1, -1,
                              PERF_FLAG_FD_CLOEXEC | (events->cgroup ? PERF_FLAG_PID_CGROUP : 0));
        if (fd >= 0 || errno != EACCES || events->attributes.exclude_kernel)
            return fd;
        events->attributes.exclude_kernel = 1;
    }
}

/* The first event on a CPU owns its ring, and the others write there. */
static bool connect_event(struct perf_events *events, int fd, size_t cpu)
{
    struct perf_ring *ring = &events->rings[cpu];
    if (ring->page)
        return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0;
    /* By edge, since the event of a thread that has exited stays ready for good. */
    epoll_ctl(events->poller, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    bool is_mapped = perf_ring_map(ring, fd, events->ring_size);
    errno = ENOBUFS;
    return is_mapped;
}

/* Returns 0 or an errno value, which is ENOBUFS if a ring is too large. */
static int open_on_each_cpu(struct perf_events *events, int target)
{
    bool has_rings = events->ring_size > 0;
    for (size_t cpu = 0; cpu < (has_rings ? events->cpu_count : 1); cpu++) {
        int fd = open_event(events, target, cpu);
        if (fd < 0 && (errno == ENODEV || errno == EINVAL) && cpu > 0)
            continue;
        if (fd < 0)
            return errno;
        if (!descriptor_is_spare(fd)) {
            close(fd);
            return EMFILE;
        }
        g_array_append_val(
            events->all, ((struct event){fd, .owns_ring = has_rings && !events->rings[cpu].page}));
        struct event *event = event_at(events, events->all->len - 1);
        events->opened++;
        /* At once, since a new thread inherits the event as it is then. */
        if (events->program && ioctl(fd, PERF_EVENT_IOC_SET_BPF, events->program) != 0)
            return errno;
        if ((has_rings && !connect_event(events, fd, cpu)) ||
            ioctl(fd, PERF_EVENT_IOC_ID, &event->id) != 0)
            return errno;
        if (!events->cgroup)
            g_hash_table_insert(events->openers, GSIZE_TO_POINTER(event->id),
                                GINT_TO_POINTER(target));
    }
    return 0;
}

static int open_thread(struct perf_events *events, pid_t tid)
{
    int failure = events->cgroup ? 0 : open_on_each_cpu(events, tid);
    if (!failure)
        g_array_append_val(events->threads, tid);
    return failure == ESRCH ? 0 : failure;
}

static void close_event(struct perf_events *events, guint index)
{
    g_hash_table_remove(events->openers, GSIZE_TO_POINTER(event_at(events, index)->id));
    close(event_at(events, index)->fd);
    g_array_remove_index_fast(events->all, index);
}

/*
 * Unless they are open, and it has not been made anew since, as by a restart. The root, which alone
 * lacks that file, is refused: it would mean the whole machine.
 */
static int open_cgroup(struct perf_events *events)
{
    int fd = open(events->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC), failure = 0;
    struct stat folder;
    if (fd < 0)
        return ESRCH;
    if (faccessat(fd, "cgroup.events", F_OK, 0) != 0 || fstat(fd, &folder) != 0) {
        failure = ESRCH;
    } else if (folder.st_ino != events->cgroup_inode) {
        events->cgroup_inode = folder.st_ino;
        for (guint i = events->all->len; i-- > 0;)
            if (!event_at(events, i)->owns_ring)
                close_event(events, i);
        failure = open_on_each_cpu(events, fd);
    }
    close(fd);
    return failure;
}

/* A thread may start another before we reach it, so the list is read until it has nothing new. */
static int open_threads(struct perf_events *events, pid_t pid)
{
    enum {
        MAX_ROUNDS = 4
    };
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    int failure = events->cgroup ? open_cgroup(events) : 0;
    for (guint round = 0, before = -1; round < MAX_ROUNDS && before != g_hash_table_size(tried);
         round++) {
        before = g_hash_table_size(tried);
        g_autoptr(GArray) threads = process_threads(pid);
        for (guint i = 0; i < threads->len && !failure; i++)
            if (g_hash_table_add(tried, GINT_TO_POINTER(g_array_index(threads, pid_t, i))))
                failure = open_thread(events, g_array_index(threads, pid_t, i));
    }
    return failure || events->threads->len ? failure : ESRCH;
}

static int try_ring_size(struct perf_events *events, const struct perf_request *request,
                         size_t ring_size)
{
    const struct perf_event_attr *attributes = &request->attributes;
    *events = (struct perf_events){
        .attributes = *attributes,
        .program = request->program,
        .cpu_count = get_nprocs_conf(),
        .ring_size = ring_size,
        .cgroup = g_strdup(request->cgroup),
        .owns_rings = !request->rings_of,
        .all = g_array_new(FALSE, FALSE, sizeof(struct event)),
        .openers = g_hash_table_new(NULL, NULL),
        .threads = g_array_new(FALSE, FALSE, sizeof(pid_t)),
        .poller = epoll_create1(EPOLL_CLOEXEC),
        .scratch = g_malloc(UINT16_MAX),
    };
    events->rings = g_new0(struct perf_ring, events->cpu_count);
    if (request->rings_of)
        memcpy(events->rings, request->rings_of->rings, events->cpu_count * sizeof *events->rings);
    /* A sample takes its full size in the ring, so a small ring means a short copy. */
    events->attributes.sample_stack_user = CLAMP(
        ring_size / (request->samples_in_ring ?: MIN_SAMPLES_IN_RING), MIN_COPY, PERF_LARGEST_COPY);
    if (attributes->watermark && !attributes->wakeup_watermark)
        events->attributes.wakeup_watermark = ring_size / 4;
    int failure = request->only_tid ? open_thread(events, request->only_tid)
                  : request->pid    ? open_threads(events, request->pid)
                                    : open_cgroup(events);
    if (failure)
        perf_events_close(events);
    return failure;
}

static bool explain_failure(int failure, GError **error)
{
    long paranoid = kernel_setting(PARANOID, 0);
    if (failure == ENOBUFS)
        return FAIL(error, failure,
                    "there is no locked memory left for perf events; raise `ulimit -l`");
    if (failure == EMFILE)
        return FAIL(error, failure,
                    "perf events need a descriptor for each thread and CPU; raise `ulimit -Hn`");
    if (failure == EACCES && paranoid > 2)
        return FAIL(error, failure,
                    "perf events are refused (kernel.perf_event_paranoid is %ld); `sudo sysctl "
                    "kernel.perf_event_paranoid=2` allows them",
                    paranoid);
    if (failure == EACCES || failure == EPERM || failure == ENOSYS)
        return FAIL(error, failure,
                    "perf events are refused by a seccomp filter or security policy; allow "
                    "perf_event_open (in Docker, --cap-add=PERFMON)");
    return FAIL(error, failure, "perf events do not work here: %s; use --engine pause",
                g_strerror(failure));
}

bool perf_events_open(struct perf_events *events, const struct perf_request *request,
                      GError **error)
{
    bool has_copies = request->attributes.sample_type & PERF_SAMPLE_STACK_USER;
    size_t size = request->ring_size, least = has_copies ? PERF_LEAST_RING_FOR_COPIES : page_size();
    size = size ? MAX(size, page_size()) : 0;
    least = MAX(least, page_size());
    if (request->rings_of)
        size = least = request->rings_of->ring_size;
    int failure;
    while ((failure = try_ring_size(events, request, size)) == ENOBUFS && size > least)
        size /= 2;
    if (failure == 0 && request->leaves_room && size < request->ring_size && size > least) {
        perf_events_close(events);
        failure = try_ring_size(events, request, size / 2);
    }
    return failure == 0 || explain_failure(failure, error);
}

/* An event hangs up once its thread and all that inherited it have ended. */
static void close_finished(struct perf_events *events)
{
    for (guint i = events->all->len; i-- > 0;) {
        const struct event *event = event_at(events, i);
        struct pollfd state = {event->fd};
        if (!event->owns_ring && poll(&state, 1, 0) == 1 && (state.revents & POLLHUP))
            close_event(events, i);
    }
}

bool perf_events_add(struct perf_events *events, pid_t pid, GError **error)
{
    /* Processes may come and go for days. */
    if (events->all->len > 2 * events->last_kept) {
        close_finished(events);
        events->last_kept = events->all->len;
    }
    int failure = open_threads(events, pid);
    return failure == 0 || explain_failure(failure, error);
}

void perf_events_close(struct perf_events *events)
{
    g_clear_pointer(&events->backlog, backlog_free);
    for (size_t cpu = 0; events->owns_rings && cpu < events->cpu_count; cpu++)
        if (events->rings[cpu].page)
            perf_ring_unmap(&events->rings[cpu]);
    for (guint i = 0; i < events->all->len; i++)
        close(event_at(events, i)->fd);
    close(events->poller);
    g_array_unref(events->all);
    g_array_unref(events->threads);
    g_hash_table_unref(events->openers);
    g_free(events->cgroup);
    g_free(events->rings);
    g_free(events->scratch);
}

void perf_events_enable(struct perf_events *events, bool enabled)
{
    for (guint i = 0; i < events->all->len; i++) {
        struct event *event = event_at(events, i);
        if (!enabled || !event->is_enabled)
            ioctl(event->fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
        event->is_enabled = enabled;
    }
}
