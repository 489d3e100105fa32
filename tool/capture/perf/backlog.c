/*
 * A sample takes 64 KB of a ring however little of that is stack, so an ordinary user's ring holds
 * some 60 ms. Among hundreds of busy threads, the sampling thread waits far longer for a CPU after
 * each turn. A thread that does next to nothing is still woken on time. So such a saver moves what
 * is left in a filling ring to the heap, without the padding.
 *
 * The sampling thread may lose its CPU at any point, so the two share no lock. Each copies a record
 * and then checks that the ring's tail has not passed it, after which the kernel could have written
 * there. A record is saved before the tail is moved, so it is always in one place, or in both.
 */
#include "capture/perf/backlog.h"

#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/thread.h"
#include "capture/perf/copy.h"

enum {
    CHUNK_BYTES = 256 << 10,
    MAX_CHUNKS = 256, /* beyond the one that each CPU has */
    SAVERS = 8,
    ALERT = 128,
    FILLING = 4, /* one part in this of a ring */
    STACK_OFFSET =
        sizeof(struct perf_event_header) + sizeof(struct perf_identity) + sizeof(struct perf_copy),
};

struct entry {
    uint64_t start, end; /* in the ring */
    struct perf_event_header record;
};

#define LARGEST_ENTRY (sizeof(struct entry) + UINT16_MAX)

struct chunk {
    struct chunk *_Atomic next;
    _Atomic size_t used;
    _Alignas(struct entry) uint8_t entries[CHUNK_BYTES];
};

/* For one ring. */
struct lane {
    const struct perf_ring *ring;
    atomic_flag is_being_saved; /* which guards the next two */
    struct chunk *newest;
    unsigned alert; /* for how many more needless wakings all savers watch it */

    struct chunk *oldest;
    size_t offset;                /* in that */
    uint64_t position, following; /* in the ring: of the next record, and of the one after */
    struct entry *scratch;
};

struct saver {
    struct backlog *backlog;
    GThread *thread;
    int poller;
};

struct backlog {
    struct saver savers[SAVERS];
    int alarm;
    atomic_uint chunk_count;
    size_t cpu_count;
    struct lane lanes[];
};

static uint64_t head_of(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

/* After all that has been read so far. */
static uint64_t tail_of(const struct perf_ring *ring)
{
    atomic_thread_fence(memory_order_seq_cst);
    return __atomic_load_n(&ring->page->data_tail, __ATOMIC_ACQUIRE);
}

static void raise_tail(const struct perf_ring *ring, uint64_t position)
{
    __u64 tail = __atomic_load_n(&ring->page->data_tail, __ATOMIC_RELAXED);
    while (tail < position &&
           !__atomic_compare_exchange_n(&ring->page->data_tail, &tail, position, true,
                                        __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
        continue;
}

static void copy_sample(const struct perf_ring *ring, struct entry *entry)
{
    uint64_t filled, room = entry->end - entry->start - STACK_OFFSET - sizeof filled;
    perf_ring_read(ring, entry->end - sizeof filled, &filled, sizeof filled);
    room = (MIN(filled, room) + 7) & ~UINT64_C(7);
    uint8_t *record = (uint8_t *)entry + offsetof(struct entry, record);
    perf_ring_read(ring, entry->start, record, STACK_OFFSET + room);
    memcpy(record + STACK_OFFSET - sizeof room, &room, sizeof room);
    memcpy(record + STACK_OFFSET + room, &filled, sizeof filled);
    entry->record.size = STACK_OFFSET + room + sizeof filled;
}

/* False if the other thread has taken it meanwhile. */
static bool copy_record(const struct perf_ring *ring, uint64_t position, struct entry *entry)
{
    struct perf_event_header header;
    perf_ring_read(ring, position, &header, sizeof header);
    if (tail_of(ring) > position)
        return false;
    entry->start = position;
    entry->end = position + header.size;
    if (header.type == PERF_RECORD_SAMPLE && header.size > STACK_OFFSET)
        copy_sample(ring, entry);
    else
        perf_ring_read(ring, position, (uint8_t *)entry + offsetof(struct entry, record),
                       header.size);
    return tail_of(ring) <= position;
}

static size_t entry_size(const struct entry *entry)
{
    return offsetof(struct entry, record) + entry->record.size;
}

static struct chunk *chunk_new(void)
{
    struct chunk *chunk = g_malloc(sizeof *chunk);
    atomic_init(&chunk->next, NULL);
    atomic_init(&chunk->used, 0);
    return chunk;
}

static bool make_room(struct backlog *self, struct lane *lane)
{
    if (lane->newest->used + LARGEST_ENTRY <= CHUNK_BYTES)
        return true;
    if (self->chunk_count >= MAX_CHUNKS)
        return false;
    self->chunk_count++;
    struct chunk *chunk = chunk_new();
    lane->newest->next = chunk;
    lane->newest = chunk;
    return true;
}

static void watch(struct backlog *self, struct lane *lane, size_t saver, int change)
{
    epoll_ctl(self->savers[(size_t)(lane - self->lanes + saver) % SAVERS].poller, change,
              lane->ring->fd, &(struct epoll_event){EPOLLIN | EPOLLET, {.ptr = lane}});
}

/* Any one saver is kept waiting now and then, so while the sampling thread is, all are woken. */
static void set_alert(struct backlog *self, struct lane *lane, unsigned alert)
{
    for (size_t i = 1; i < SAVERS && !alert != !lane->alert; i++)
        watch(self, lane, i, alert ? EPOLL_CTL_ADD : EPOLL_CTL_DEL);
    lane->alert = alert;
}

static void save(struct backlog *self, struct lane *lane)
{
    const struct perf_ring *ring = lane->ring;
    uint64_t head = head_of(ring);
    bool is_filling = tail_of(ring) + ring->page->data_size / FILLING <= head;
    set_alert(self, lane, is_filling ? ALERT : lane->alert - (lane->alert > 0));
    if (!is_filling)
        return;
    for (uint64_t tail; (tail = tail_of(ring)) < head && make_room(self, lane);) {
        struct entry *entry = (struct entry *)(lane->newest->entries + lane->newest->used);
        if (copy_record(ring, tail, entry)) {
            lane->newest->used += entry_size(entry);
            raise_tail(ring, entry->end);
        }
    }
}

static void *run_saver(void *context)
{
    struct saver *saver = context;
    thread_be_prompt();
    for (;;) {
        struct epoll_event ready;
        if (epoll_wait(saver->poller, &ready, 1, -1) != 1)
            continue;
        struct lane *lane = ready.data.ptr;
        if (!lane)
            return NULL;
        if (!atomic_flag_test_and_set(&lane->is_being_saved)) {
            save(saver->backlog, lane);
            atomic_flag_clear(&lane->is_being_saved);
        }
    }
}

/* Its poller must have been given its rings. */
static void start_saver(struct backlog *self, struct saver *saver)
{
    saver->backlog = self;
    if (epoll_ctl(saver->poller, EPOLL_CTL_ADD, self->alarm, &(struct epoll_event){EPOLLIN}) == 0)
        saver->thread = thread_start("backlog", run_saver, saver);
}

struct backlog *backlog_new(const struct perf_events *events)
{
    struct backlog *self = g_malloc0(sizeof *self + events->cpu_count * sizeof *self->lanes);
    self->alarm = eventfd(0, EFD_CLOEXEC);
    self->cpu_count = events->cpu_count;
    for (size_t i = 0; i < SAVERS; i++)
        self->savers[i].poller = epoll_create1(EPOLL_CLOEXEC);
    for (size_t cpu = 0; cpu < self->cpu_count; cpu++) {
        struct chunk *chunk = chunk_new();
        struct lane *lane = &self->lanes[cpu];
        *lane = (struct lane){&events->rings[cpu], .newest = chunk, .oldest = chunk,
                              .scratch = g_malloc(LARGEST_ENTRY)};
        if (lane->ring->page) {
            watch(self, lane, 0, EPOLL_CTL_ADD);
            set_alert(self, lane, ALERT / 4);
        }
    }
    for (size_t i = 0; i < SAVERS; i++)
        start_saver(self, &self->savers[i]);
    return self;
}

void backlog_free(struct backlog *self)
{
    eventfd_write(self->alarm, 1);
    for (size_t i = 0; i < SAVERS; i++)
        g_clear_pointer(&self->savers[i].thread, g_thread_join);
    for (size_t i = 0; i < SAVERS; i++)
        close(self->savers[i].poller);
    close(self->alarm);
    for (struct lane *lane = self->lanes; lane < self->lanes + self->cpu_count; lane++) {
        for (struct chunk *chunk = lane->oldest, *next; chunk; chunk = next) {
            next = chunk->next;
            g_free(chunk);
        }
        g_free(lane->scratch);
    }
    g_free(self);
}

/* The next record, if it has been saved. */
static const struct entry *find_saved(struct backlog *self, struct lane *lane)
{
    for (;;) {
        struct chunk *next = lane->oldest->next; /* first, since `used` is final only then */
        if (lane->offset < lane->oldest->used) {
            const struct entry *entry = (const void *)(lane->oldest->entries + lane->offset);
            if (entry->start >= lane->position)
                return entry;
            lane->offset += entry_size(entry);
        } else if (next) {
            g_free(lane->oldest);
            self->chunk_count--;
            lane->oldest = next;
            lane->offset = 0;
        } else {
            return NULL;
        }
    }
}

const struct perf_event_header *backlog_peek(struct backlog *self, unsigned cpu)
{
    struct lane *lane = &self->lanes[cpu];
    const struct entry *entry;
    while (!(entry = find_saved(self, lane))) {
        if (lane->position == head_of(lane->ring))
            return NULL;
        entry = lane->scratch;
        if (copy_record(lane->ring, lane->position, lane->scratch))
            break;
    }
    lane->following = entry->end;
    return &entry->record;
}

void backlog_pass(struct backlog *self, unsigned cpu)
{
    struct lane *lane = &self->lanes[cpu];
    lane->position = lane->following;
    raise_tail(lane->ring, lane->position);
}
