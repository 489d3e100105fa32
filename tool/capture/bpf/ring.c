/*
 * libbpf's reader takes each record as it comes. This one must stop at a time, to keep in step with
 * the records of mappings, and look ahead for a copy's pieces, so that no stack is copied twice.
 * The layout is in the kernel's Documentation/bpf/ringbuf.rst. The ring's start is mapped again
 * after its end, so no record is ever split.
 */
#include "capture/bpf/ring.h"

#include <linux/bpf.h>
#include <sys/mman.h>

#include "base/page_size.h"
#include "capture/registers.h"

struct slot {
    const struct record_header *record; /* NULL if it was discarded, or is being written */
    uint32_t size;
    bool is_busy;
    uint64_t next;
};

/* Mapping all of it again, as is usual, would count twice as the recorder's memory. */
static size_t mapped_size(size_t size)
{
    return page_size() + size + MIN(size, MAX_RECORD);
}

bool bpf_ring_open(struct bpf_ring *ring, int fd, size_t size)
{
    *ring = (struct bpf_ring){fd,
                              size,
                              mmap(NULL, page_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
                              mmap(NULL, mapped_size(size), PROT_READ, MAP_SHARED, fd, page_size()),
                              g_array_new(FALSE, FALSE, sizeof(struct excerpt)),
                              g_array_new(FALSE, FALSE, sizeof(struct excerpt)),
                              g_array_new(FALSE, FALSE, sizeof(struct find))};
    return ring->read_position != MAP_FAILED && ring->write_position != MAP_FAILED;
}

void bpf_ring_close(struct bpf_ring *ring)
{
    if (!ring->excerpts)
        return;
    munmap(ring->read_position, page_size());
    munmap((void *)ring->write_position, mapped_size(ring->size));
    g_array_unref(ring->excerpts);
    g_array_unref(ring->heap_parts);
    g_array_unref(ring->finds);
}

static struct slot slot_at(const struct bpf_ring *ring, uint64_t position)
{
    const uint32_t flags = BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT;
    const uint8_t *start =
        (const uint8_t *)ring->write_position + page_size() + (position & (ring->size - 1));
    uint32_t length = __atomic_load_n((const uint32_t *)start, __ATOMIC_ACQUIRE);
    return (struct slot){length & flags ? NULL : (const void *)(start + BPF_RINGBUF_HDR_SZ),
                         length & ~flags, length & BPF_RINGBUF_BUSY_BIT,
                         position + BPF_RINGBUF_HDR_SZ + (((length & ~flags) + 7) & ~7U)};
}

static bool is_piece(const struct record_header *record)
{
    return record->kind == RECORD_PIECE || record->kind == RECORD_HEAP;
}

static void gather_heap(struct bpf_ring *ring, struct slot slot)
{
    for (size_t at = sizeof *slot.record; at < slot.size;) {
        const struct heap_part *part = (const void *)((const uint8_t *)slot.record + at);
        g_array_append_val(ring->heap_parts,
                           ((struct excerpt){part->address, part->size, part->bytes}));
        if (part->mark)
            g_array_append_val(ring->finds,
                               ((struct find){part->address - part->offset, part->mark}));
        at += heap_part_size(part->size);
    }
}

static void gather_pieces(struct bpf_ring *ring, const struct copy_record *copy, uint64_t position)
{
    uint64_t end = __atomic_load_n(ring->write_position, __ATOMIC_ACQUIRE);
    g_array_set_size(ring->excerpts, 0);
    g_array_set_size(ring->heap_parts, 0);
    g_array_set_size(ring->finds, 0);
    for (uint32_t found = 0; found < copy->piece_count && position < end;) {
        struct slot slot = slot_at(ring, position);
        const struct piece_record *piece = (const struct piece_record *)slot.record;
        position = slot.next;
        if (!piece || !is_piece(slot.record) || slot.record->tid != copy->header.tid ||
            slot.record->time != copy->header.time)
            continue;
        found++;
        if (slot.record->kind == RECORD_PIECE)
            g_array_append_val(ring->excerpts,
                               ((struct excerpt){piece->address, piece->size, piece->bytes}));
        else if (copy->flags & COPY_HAS_HEAP)
            gather_heap(ring, slot);
    }
}

struct registers copy_registers(const struct copy_record *record)
{
    if (!(record->flags & COPY_HAS_REGISTERS))
        return (struct registers){0};
    struct registers registers = registers_from_perf(record->registers);
    registers.is_32_bit = record->flags & COPY_IS_32_BIT;
    return registers;
}

static void deliver(struct bpf_ring *ring, struct slot slot, copy_handler *handle, void *context)
{
    const struct copy_record *copy = (const struct copy_record *)slot.record;
    gather_pieces(ring, copy, slot.next);
    struct stack_window window = {.excerpts = (const struct excerpt *)ring->excerpts->data,
                                  .excerpt_count = ring->excerpts->len};
    struct excerpt *parts = (struct excerpt *)ring->heap_parts->data;
    struct heap_copy heap = {parts, heap_arrange(parts, ring->heap_parts->len),
                             (const struct find *)ring->finds->data, ring->finds->len};
    struct snapshot snapshot = {copy->header.time,
                                (pid_t)copy->pid,
                                (pid_t)copy->header.tid,
                                copy_registers(copy),
                                &window,
                                copy->flags & (COPY_HAS_HEAP | COPY_HEAP_WAS_CUT) ? &heap : NULL};
    stack_seek(&window, snapshot.registers.value[REGISTER_SP]);
    handle(context, copy, &snapshot);
}

void bpf_ring_drain(struct bpf_ring *ring, uint64_t limit, copy_handler *handle, void *context)
{
    uint64_t end = __atomic_load_n(ring->write_position, __ATOMIC_ACQUIRE);
    while (*ring->read_position < end) {
        struct slot slot = slot_at(ring, *ring->read_position);
        /* An earlier copy may be behind it. Its writer may need our CPU in order to finish. */
        if (slot.is_busy) {
            g_usleep(1);
            continue;
        }
        if (slot.record && !is_piece(slot.record)) {
            if (slot.record->time > limit)
                return;
            deliver(ring, slot, handle, context);
        }
        __atomic_store_n(ring->read_position, slot.next, __ATOMIC_RELEASE);
    }
}
