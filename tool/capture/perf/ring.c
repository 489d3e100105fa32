/*
 * Merges the rings. A sample must come after the record of the mapping that it is in, which another
 * CPU may have written. That record was complete before the sample was taken, so it is enough to
 * read the clock first, and to leave for next time whatever is later than that.
 */
#include <sys/epoll.h>
#include <sys/mman.h>

#include "arch/machine.h"
#include "base/clock.h"
#include "base/page_size.h"
#include "capture/perf/backlog.h"

struct cursor {
    unsigned cpu;
    uint64_t head;
    struct perf_event_header header;
    struct perf_identity identity;
    const struct perf_event_header *record; /* if it is from a backlog */
};

bool perf_ring_map(struct perf_ring *ring, int fd, size_t size)
{
    void *page = mmap(NULL, page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page != MAP_FAILED)
        *ring = (struct perf_ring){fd, page};
    return page != MAP_FAILED;
}

void perf_ring_unmap(struct perf_ring *ring)
{
    munmap(ring->page, page_size() + ring->page->data_size);
}

static const uint8_t *ring_data(const struct perf_ring *ring)
{
    return (const uint8_t *)ring->page + ring->page->data_offset;
}

void *perf_ring_read(const struct perf_ring *ring, uint64_t position, void *bytes, size_t size)
{
    size_t ring_size = ring->page->data_size, start = position % ring_size,
           first = MIN(size, ring_size - start);
    memcpy(mempcpy(bytes, ring_data(ring) + start, first), ring_data(ring), size - first);
    return bytes;
}

static size_t identity_offset(const struct perf_event_header *header)
{
    return header->type == PERF_RECORD_SAMPLE ? sizeof *header
                                              : header->size - sizeof(struct perf_identity);
}

/* Whether the ring has a record from before `limit`. */
static bool peek(const struct perf_ring *ring, struct cursor *cursor, uint64_t limit)
{
    uint64_t tail = ring->page->data_tail;
    if (tail == cursor->head)
        return false;
    perf_ring_read(ring, tail, &cursor->header, sizeof cursor->header);
    perf_ring_read(ring, tail + identity_offset(&cursor->header), &cursor->identity,
                   sizeof cursor->identity);
    return cursor->identity.time <= limit;
}

/* Hands over the record that was peeked at. `scratch` is for one that wraps round the ring. */
static void take(const struct perf_ring *ring, const struct cursor *cursor, void *scratch,
                 perf_handler *handle, void *context)
{
    size_t start = ring->page->data_tail % ring->page->data_size, size = cursor->header.size;
    const void *record = start + size <= ring->page->data_size
                             ? ring_data(ring) + start
                             : perf_ring_read(ring, start, scratch, size);
    handle(context, record, &cursor->identity, cursor->cpu);
    __atomic_store_n(&ring->page->data_tail, ring->page->data_tail + size, __ATOMIC_RELEASE);
}

void perf_ring_drain(const struct perf_ring *ring, perf_handler *handle, void *context)
{
    uint64_t scratch[(UINT16_MAX + 1) / sizeof(uint64_t)];
    struct cursor cursor = {0, __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE)};
    while (peek(ring, &cursor, NEVER))
        take(ring, &cursor, scratch, handle, context);
}

static bool peek_cpu(const struct perf_events *events, struct cursor *cursor, uint64_t limit)
{
    if (!events->backlog)
        return peek(&events->rings[cursor->cpu], cursor, limit);
    cursor->record = backlog_peek(events->backlog, cursor->cpu);
    if (!cursor->record)
        return false;
    memcpy(&cursor->identity, (const uint8_t *)cursor->record + identity_offset(cursor->record),
           sizeof cursor->identity);
    return cursor->identity.time <= limit;
}

static void take_cpu(const struct perf_events *events, const struct cursor *cursor,
                     perf_handler *handle, void *context)
{
    if (events->backlog) {
        backlog_pass(events->backlog, cursor->cpu);
        handle(context, cursor->record, &cursor->identity, cursor->cpu);
    } else {
        take(&events->rings[cursor->cpu], cursor, events->scratch, handle, context);
    }
}

void perf_events_drain(struct perf_events *events, perf_handler *handle, void *context)
{
    struct epoll_event ready[64];
    while (!events->backlog &&
           epoll_wait(events->poller, ready, G_N_ELEMENTS(ready), 0) == G_N_ELEMENTS(ready))
        continue;

    uint64_t limit = clock_now();
    g_autofree struct cursor *cursors = g_new(struct cursor, events->cpu_count);
    size_t count = 0;
    for (unsigned cpu = 0; cpu < events->cpu_count; cpu++) {
        const struct perf_ring *ring = &events->rings[cpu];
        if (!ring->page)
            continue;
        cursors[count] =
            (struct cursor){cpu, __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE)};
        count += peek_cpu(events, &cursors[count], limit);
    }

    while (count > 0) {
        struct cursor *first = cursors;
        for (size_t i = 1; i < count; i++)
            if (cursors[i].identity.time < first->identity.time)
                first = &cursors[i];
        take_cpu(events, first, handle, context);
        if (!peek_cpu(events, first, limit))
            *first = cursors[--count];
    }
}
