#include "capture/alloc/burst.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    HIT_OVERHEAD = 512, /* of a record, besides its copy of the stack */
    LEAST_RING = HIT_RING_BYTES / 8,
};

/* What a sample says of its event, before the copy. */
struct reading {
    uint64_t count, time_running;
};

static int open_event(struct perf_event_attr attributes, pid_t tid, int leader)
{
    attributes.inherit = attributes.inherit_thread = false;
    attributes.exclude_kernel = true;
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, leader, PERF_FLAG_FD_CLOEXEC);
}

int burst_open(struct burst *burst, pid_t tid, const struct slow_path *path, int poller)
{
    int owner = open_event(perf_software_event(PERF_COUNT_SW_DUMMY), tid, -1);
    if (owner < 0)
        return errno;
    *burst = (struct burst){tid, path, .events = {{-1}, {-1}}};
    for (size_t size = HIT_RING_BYTES; size >= LEAST_RING; size /= 2) {
        if (perf_ring_map(&burst->ring, owner, size)) {
            epoll_ctl(poller, EPOLL_CTL_ADD, owner, &(struct epoll_event){EPOLLIN | EPOLLET});
            return 0;
        }
    }
    close(owner);
    return ENOBUFS;
}

static void close_events(struct burst *burst)
{
    for (size_t i = G_N_ELEMENTS(burst->events); i-- > 0;) {
        if (burst->events[i].fd >= 0)
            close(burst->events[i].fd);
        burst->events[i].fd = -1;
    }
}

void burst_close(struct burst *burst)
{
    close_events(burst);
    perf_ring_unmap(&burst->ring);
    close(burst->ring.fd);
}

static bool open_breakpoint(struct burst *burst, size_t index, uint64_t address)
{
    struct perf_event_attr attributes = breakpoint_attributes(address);
    attributes.sample_type |= PERF_SAMPLE_READ;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
    attributes.sample_stack_user = burst->ring.page->data_size / HITS_IN_RING - HIT_OVERHEAD;
    int fd = burst->events[index].fd = open_event(attributes, burst->tid, burst->events[0].fd);
    return fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, burst->ring.fd) == 0 &&
           ioctl(fd, PERF_EVENT_IOC_ID, &burst->events[index].id) == 0;
}

static bool start(const struct burst *burst, size_t index)
{
    return ioctl(burst->events[index].fd, PERF_EVENT_IOC_REFRESH, HITS_IN_RING) == 0;
}

/* With new events, since on recent kernels a breakpoint that has run out stays stopped. */
int burst_disarm(struct burst *burst)
{
    if (burst->is_ready)
        return 0;
    close_events(burst);
    burst->left = 0;
    burst_drain(burst, NULL); /* the next needs all of the ring */
    uint64_t other = burst->path->other_address;
    burst->is_ready = open_breakpoint(burst, 0, burst->path->address) &&
                      (!other || (open_breakpoint(burst, 1, other) && start(burst, 1)));
    return burst->is_ready ? 0 : errno;
}

int burst_arm(struct burst *burst)
{
    int failure = burst_disarm(burst);
    if (failure || !start(burst, 0))
        return failure ?: errno;
    burst->is_ready = false;
    burst->left = HITS_IN_RING;
    return 0;
}

struct draining {
    struct burst *burst;
    GPtrArray *hits;
};

static void handle_record(void *context, const struct perf_event_header *record,
                          const struct perf_identity *identity, unsigned cpu G_GNUC_UNUSED)
{
    struct burst *burst = ((struct draining *)context)->burst;
    if (record->type != PERF_RECORD_SAMPLE || burst->left == 0 ||
        (identity->id != burst->events[0].id && identity->id != burst->events[1].id))
        return;
    struct stack_window window;
    const struct reading *reading = perf_sample_rest(record);
    struct snapshot snapshot = perf_copy_snapshot(identity, (const void *)(reading + 1), &window);
    if (burst->left-- == HITS_IN_RING)
        burst->first_delay = reading->time_running;
    uint64_t bytes =
        burst->path->bytes(&(struct slow_call){burst->path, &snapshot, &(uint64_t){0}});
    g_ptr_array_add(((struct draining *)context)->hits, hit_new(&snapshot, (double)bytes));
}

void burst_drain(struct burst *burst, GPtrArray *hits)
{
    perf_ring_drain(&burst->ring, handle_record, &(struct draining){burst, hits});
}
