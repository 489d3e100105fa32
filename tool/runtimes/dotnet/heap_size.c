/*
 * The collector describes itself for debuggers in a structure with a version of its own
 * (gc/gcinterface.dacvars.def). Which entry of the runtime's table leads there differs from release
 * to release, so it is known by how it starts. Each generation has a list of regions.
 */
#include "runtimes/dotnet/heap_size.h"

enum {
    TABLE_WORDS = 192,
    MAX_SEARCHES = 3,
    INTERFACE_VERSION = 2,
    GENERATIONS = 5,
    MAX_HEAPS = 1024,
    MAX_REGIONS = 4096, /* 16 GB of small objects. Sampling waits while they are read. */
    READ_ONLY = 1,
};

/* The words of the description. From the fourth on, each is the address of a variable. */
enum {
    GC_VERSION = 0,
    GC_GENERATION_SIZE = 1,
    GC_GENERATION_COUNT = 2,
    GC_FIRST_VARIABLE = 3,
    GC_GENERATION_TABLE = 6,
    GC_CURRENT_REGION = 10,
    GC_CURRENT_END = 15,
    GC_HEAP_COUNT = 22,
    GC_HEAPS = 23,
    GC_IS_IN_FLUX = 24,
    GC_HEAP_OFFSETS = 30,
    GC_WORDS
};

/* The server's collector has several heaps, whose fields' offsets it lists in this order. */
enum {
    FIELD_CURRENT_END = 0,
    FIELD_CURRENT_REGION = 1,
    FIELD_GENERATION_TABLE = 18,
    FIELD_COUNT
};

#define FIRST_REGION_OFFSET 56 /* in a generation, after its gc_alloc_context */

struct region {
    uint64_t end, committed, reserved, used, start, flags, next;
};

struct tally {
    const struct clr *clr;
    uint64_t generation_size, bytes;
    unsigned regions;
};

static uint64_t find_description(const struct clr *clr)
{
    uint64_t table[TABLE_WORDS];
    size_t count = process_read(clr->process, clr->sections, table, sizeof table) / WORD_SIZE;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = dotnet_word(clr, table[i]), start[GC_FIRST_VARIABLE];
        if (address && PROCESS_READ(clr->process, address, &start) &&
            (uint8_t)start[GC_VERSION] == INTERFACE_VERSION &&
            start[GC_GENERATION_COUNT] == GENERATIONS &&
            start[GC_GENERATION_SIZE] - FIRST_REGION_OFFSET < PAGE_BYTES)
            return address;
    }
    return 0;
}

/* The arguments are where the heap has those things. Its current region's own end is stale. */
static bool add_heap(struct tally *tally, uint64_t table, uint64_t current, uint64_t current_end)
{
    const struct clr *clr = tally->clr;
    current = dotnet_word(clr, current);
    current_end = dotnet_word(clr, current_end);
    bool has_met_current = false; /* the older collector's young generations all start there */
    for (int generation = 0; generation < GENERATIONS; generation++) {
        struct region region;
        uint64_t at =
            dotnet_word(clr, table + generation * tally->generation_size + FIRST_REGION_OFFSET);
        for (; at; at = region.next) {
            if (++tally->regions > MAX_REGIONS || !PROCESS_READ(clr->process, at, &region))
                return false;
            uint64_t end = at == current ? current_end : region.end;
            if (end < region.start || end > region.reserved)
                return false;
            tally->bytes += region.flags & READ_ONLY || (at == current && has_met_current)
                                ? 0
                                : end - region.start;
            has_met_current |= at == current;
        }
    }
    return true;
}

static bool add_server_heaps(struct tally *tally, const uint64_t *gc)
{
    const struct clr *clr = tally->clr;
    int32_t offsets[FIELD_COUNT];
    uint32_t count = (uint32_t)dotnet_word(clr, gc[GC_HEAP_COUNT]);
    uint64_t heaps = dotnet_word(clr, gc[GC_HEAPS]);
    bool is_sound = count <= MAX_HEAPS && PROCESS_READ(clr->process, gc[GC_HEAP_OFFSETS], &offsets);
    for (uint64_t i = 0; is_sound && i < count; i++) {
        uint64_t heap = dotnet_word(clr, heaps + i * WORD_SIZE);
        is_sound =
            add_heap(tally, heap + offsets[FIELD_GENERATION_TABLE],
                     heap + offsets[FIELD_CURRENT_REGION], heap + offsets[FIELD_CURRENT_END]);
    }
    return is_sound;
}

static bool is_in_flux(const struct clr *clr, const uint64_t *gc)
{
    return (uint32_t)dotnet_word(clr, gc[GC_IS_IN_FLUX]) != 0;
}

uint64_t dotnet_heap_size(struct dotnet_heap *heap, const struct clr *clr)
{
    if (!heap->description && heap->searches < MAX_SEARCHES) {
        heap->searches++;
        heap->description = find_description(clr);
    }
    uint64_t gc[GC_WORDS];
    if (!heap->description || !PROCESS_READ(clr->process, heap->description, &gc) ||
        is_in_flux(clr, gc))
        return 0;
    struct tally tally = {clr, gc[GC_GENERATION_SIZE]};
    bool is_sound = gc[GC_GENERATION_TABLE] ? add_heap(&tally, gc[GC_GENERATION_TABLE],
                                                       gc[GC_CURRENT_REGION], gc[GC_CURRENT_END])
                                            : add_server_heaps(&tally, gc);
    return is_sound && !is_in_flux(clr, gc) ? tally.bytes : 0;
}
