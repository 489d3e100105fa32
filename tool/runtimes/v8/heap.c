/*
 * V8 does not describe its Heap, or the header of a page. Both are found by what they must hold: a
 * header has the heap's address just before that of the page's first object, and the counter is at
 * a known distance from the heap's list of contexts.
 */
#include "runtimes/v8/heap.h"

#include "process/mappings.h"
#include "process/read_cache.h"
#include "runtimes/runtime.h"
#include "runtimes/v8/script.h"

#define QUIET_TIME SECOND

enum {
    HEADER_WORDS = 16,
    MAX_HEADER = 64 << 10,
    HEAP_WORDS = 1024,
    MAX_STATE_DISTANCE = 64,
    MAX_HEAPS = 1024,
    STATE_COLLECTING_FULLY = 2,
    STATE_TEARING_DOWN = 4,
};

/* From ms_count_ on, in heap/heap.h. */
struct counters {
    uint32_t full, all, ineffective, padding;
    uint64_t token;      /* mmap_region_base_, a multiple of 4 GB */
    uint32_t ring_index; /* among 128 */
};

static void clear_heap(void *heap)
{
    g_hash_table_unref(((struct v8_heap *)heap)->scripts);
}

struct v8_heap *v8_heap_ref(struct v8_heap *heap)
{
    return g_rc_box_acquire(heap);
}

void v8_heap_unref(struct v8_heap *heap)
{
    g_rc_box_release_full(heap, clear_heap);
}

void v8_heaps_init(struct v8_heaps *heaps, struct v8_reader *reader)
{
    *heaps =
        (struct v8_heaps){reader, g_ptr_array_new_with_free_func((GDestroyNotify)v8_heap_unref)};
}

void v8_heaps_clear(struct v8_heaps *heaps)
{
    g_ptr_array_unref(heaps->all);
}

bool v8_heap_is_steady(struct v8_heap *heap, const struct v8_reader *reader)
{
    int32_t distance = reader->layout.release->state_to_count;
    uint8_t bytes[MAX_STATE_DISTANCE + sizeof(struct counters)];
    read_cache_empty();
    struct cursor fields =
        cursor_of(bytes, process_read(reader->process, heap->counter - distance, bytes,
                                      distance + sizeof(struct counters)));
    struct counters counters;
    bool is_there = CURSOR_READ_AT(fields, distance, &counters) && counters.token == heap->token;
    uint32_t state = cursor_u32(&fields);
    if (!is_there || state == STATE_TEARING_DOWN)
        heap->ended_at = MIN(heap->ended_at, clock_now());
    if (heap->ended_at != NEVER)
        return false;
    bool is_collecting = state == STATE_COLLECTING_FULLY;
    if (counters.full == heap->count && is_collecting == (heap->since == NEVER))
        return true;
    heap->count = counters.full;
    heap->since = is_collecting ? NEVER : clock_now();
    return false;
}

bool v8_heap_has_ended(const struct v8_heap *heap, const struct v8_reader *reader)
{
    return heap->ended_at != NEVER ||
           v8_word(reader, heap->counter + offsetof(struct counters, token)) != heap->token;
}

void v8_heaps_poll(struct v8_heaps *heaps)
{
    for (guint i = heaps->all->len; i-- > 0;) {
        struct v8_heap *heap = heaps->all->pdata[i];
        v8_heap_is_steady(heap, heaps->reader);
        if (heap->ended_at != NEVER && clock_now() - heap->ended_at > QUIET_TIME)
            g_ptr_array_remove_index(heaps->all, i);
    }
}

/* A heap's last samples come after its end. If it hardly ever collected, it did not do so then. */
bool v8_heap_confirms(const struct v8_heap *heap, struct seen_range seen, struct moment moment)
{
    return seen_in_epoch(seen, heap->since, moment) &&
           (heap->ended_at == NEVER ||
            (moment.time < heap->ended_at && heap->ended_at - heap->since > QUIET_TIME));
}

static struct v8_heap *open_heap(struct v8_reader *reader, uint64_t address)
{
    const struct v8_layout *layout = &reader->layout;
    uint64_t words[HEAP_WORDS];
    size_t count = process_read(reader->process, address, words, sizeof words) / WORD_SIZE;
    size_t distance = layout->release->count_to_contexts / WORD_SIZE;
    for (size_t i = 0; i + distance < count; i++) {
        struct counters counters;
        memcpy(&counters, &words[i], sizeof counters);
        if (!v8_is_reference(words[i + distance]) || counters.full > counters.all ||
            (uint32_t)counters.token != 0 || counters.ring_index >= 128)
            continue;
        int32_t type = v8_object(reader, words[i + distance]).type;
        if (type < layout->first_context_type || type > layout->last_context_type)
            continue;
        struct v8_heap *heap = g_rc_box_new(struct v8_heap);
        *heap = (struct v8_heap){
            address, address + i * WORD_SIZE, counters.token, .ended_at = NEVER,
            .scripts = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)v8_script_unref)};
        v8_heap_is_steady(heap, reader);
        return heap;
    }
    return NULL;
}

static uint64_t heap_in_header(const uint64_t words[HEADER_WORDS], uint64_t page)
{
    for (size_t i = 0; i + 1 < HEADER_WORDS; i++)
        if (v8_is_pointer(words[i]) && words[i] - page > V8_PAGE_BYTES &&
            v8_is_pointer(words[i + 1]) && words[i + 1] - page - 1 < MAX_HEADER)
            return words[i];
    return 0;
}

/* From V8 12, the second word of a page has the address of its header. */
static uint64_t heap_of_page(const struct v8_reader *reader, uint64_t page)
{
    uint64_t words[HEADER_WORDS];
    uint64_t header =
        reader->layout.release->version < VERSION(12, 0) ? page : v8_word(reader, page + WORD_SIZE);
    return v8_is_pointer(header) && PROCESS_READ(reader->process, header, &words)
               ? heap_in_header(words, page)
               : 0;
}

struct v8_heap *v8_heaps_find(struct v8_heaps *heaps, uint64_t address)
{
    uint64_t owner = heap_of_page(heaps->reader, address - address % V8_PAGE_BYTES);
    for (guint i = 0; i < heaps->all->len; i++) {
        struct v8_heap *heap = heaps->all->pdata[i];
        if (heap->address == owner && heap->ended_at == NEVER)
            return heap;
    }
    if (!owner || heaps->all->len == MAX_HEAPS)
        return NULL;
    struct v8_heap *heap = open_heap(heaps->reader, owner);
    if (heap && heap->ended_at != NEVER)
        g_clear_pointer(&heap, v8_heap_unref);
    if (heap)
        g_ptr_array_add(heaps->all, heap);
    else
        heaps->failures++;
    return heap;
}

void v8_heaps_discover(struct v8_heaps *heaps)
{
    enum {
        TRIED_PAGES = 4 /* where all the room for code is one mapping, which may start empty */
    };
    g_autoptr(GArray) mappings = process_mappings(heaps->reader->process);
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        uint64_t end = MIN(mapping->end, mapping->start + TRIED_PAGES * (uint64_t)V8_PAGE_BYTES);
        for (uint64_t at = mapping->start;
             mapping->executable && !mapping->inode && at < end && !v8_heaps_find(heaps, at);)
            at += V8_PAGE_BYTES;
    }
}
