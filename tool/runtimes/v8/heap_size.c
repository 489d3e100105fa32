/*
 * A Heap has an array of its spaces, in the order of their ids. Each starts with a BaseSpace
 * (heap/base-space.h) that points back to the heap and gives that id, by which the array is found.
 * The young space counts nothing itself, but has two such halves inside it.
 */
#include "runtimes/v8/heap_size.h"

enum {
    HEAP_WORDS = 256,
    YOUNG_SPACE_WORDS = 128,
    FEWEST_SPACES = 4,
    MAX_SEARCHES = 3,
};

struct base_space {
    uint64_t methods, heap;
    uint32_t id, padding;
    uint64_t committed, most_committed;
};

static bool is_space(const struct v8_heap *heap, const struct base_space *space)
{
    return v8_is_pointer(space->methods) && space->heap == heap->address &&
           space->id < V8_MAX_SPACES && space->committed % PAGE_BYTES == 0 &&
           space->committed <= space->most_committed && space->most_committed % PAGE_BYTES == 0;
}

static void add_space(struct v8_heap *heap, uint64_t address)
{
    if (heap->space_count < V8_MAX_SPACES)
        heap->committed[heap->space_count++] = (struct iovec){
            (void *)(address + offsetof(struct base_space, committed)), sizeof(uint64_t)};
}

static void add_halves(struct v8_heap *heap, const struct process *process, uint64_t young,
                       uint32_t id)
{
    uint64_t words[YOUNG_SPACE_WORDS];
    struct cursor all = cursor_of(words, process_read(process, young, words, sizeof words));
    struct base_space half;
    int found = 0;
    for (uint64_t at = sizeof half; found < 2 && CURSOR_READ_AT(all, at, &half); at += WORD_SIZE)
        if (is_space(heap, &half) && half.id == id) {
            add_space(heap, young + at);
            found++;
        }
}

static void find_spaces(struct v8_heap *heap, const struct v8_reader *reader)
{
    const struct process *process = reader->process;
    uint64_t words[HEAP_WORDS];
    size_t count = process_read(process, heap->address, words, sizeof words) / WORD_SIZE, array = 0;
    int ids[HEAP_WORDS];
    unsigned votes[HEAP_WORDS] = {0};
    for (size_t i = 0; i < count; i++) {
        struct base_space space;
        bool is_one = v8_is_pointer(words[i]) && PROCESS_READ(process, words[i], &space) &&
                      is_space(heap, &space) && space.id <= i;
        ids[i] = is_one ? (int)space.id : -1;
        /* The members that name each space come first, and some of those are in order too. */
        if (is_one && ++votes[i - space.id] >= votes[array])
            array = i - space.id;
    }
    for (size_t i = array; votes[array] >= FEWEST_SPACES && i < count; i++) {
        if (ids[i] != (int)(i - array))
            continue;
        add_space(heap, words[i]);
        if (v8_word(reader, words[i] + offsetof(struct base_space, most_committed)) == 0)
            add_halves(heap, process, words[i], ids[i]);
    }
}

uint64_t v8_heaps_size(const struct v8_heaps *heaps)
{
    const struct process *process = heaps->reader->process;
    uint64_t sum = 0;
    for (guint i = 0; i < heaps->all->len; i++) {
        struct v8_heap *heap = heaps->all->pdata[i];
        if (v8_heap_has_ended(heap, heaps->reader))
            continue;
        if (heap->space_count == 0 && heap->searches < MAX_SEARCHES) {
            heap->searches++;
            find_spaces(heap, heaps->reader);
        }
        uint64_t bytes[V8_MAX_SPACES];
        if (process_gather(process, heap->committed, heap->space_count, bytes,
                           heap->space_count * sizeof *bytes))
            for (size_t space = 0; space < heap->space_count; space++)
                sum += bytes[space];
    }
    return sum;
}
