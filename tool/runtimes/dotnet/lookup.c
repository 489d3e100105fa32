/*
 * A radix tree leads from an address to its section (vm/codeman.h), which is one of three kinds:
 *
 *   a heap of compiled code   A map of nibbles says where each method starts. The word before that
 *                             points to its header, or is a small number for a block of stubs.
 *   a precompiled image       Its exception table has the methods' parts in order, and a hash table
 *                             the MethodDesc of each body that has been called.
 *   a page of stubs
 */
#include "runtimes/dotnet/lookup.h"

enum {
    LEVELS = 5,
    LEVEL_BITS = 8,
    LAST_LEVEL_SHIFT = 17,
    COLLECTIBLE_BIT = 1, /* in the tree's pointers, and in a section's flags */
    SECTION_IS_HEAP = 2,
    SECTION_IS_STUBS = 4,
    MAX_FRAGMENTS = 64,

    BYTES_PER_NIBBLE = 32,
    NIBBLES = 8, /* in a word of the map, the highest first */
    CODE_ALIGNMENT = 4,
    MAP_BATCH = 64,
    MAX_METHOD = 16 << 20,
    MAX_PARTS = 4096,
    LAST_STUB_KIND = 15,
    FIRST_VIRTUAL_STUB = 6,
    LAST_VIRTUAL_STUB = 9,

    TABLE_BUCKETS = 16,
    MAX_PROBES = 64,
};

struct fragment {
    uint64_t next;
    struct range range;
    uint64_t section;
};

struct bucket {
    uint64_t keys[4], values[4]; /* the first value's top bit is set if others overflowed from it */
};

static uint64_t find_section(const struct clr *clr, uint64_t address)
{
    uint64_t node = dotnet_word(clr, clr->sections);
    for (int level = LEVELS; node && level-- > 0;) {
        uint8_t index = address >> (LAST_LEVEL_SHIFT + level * LEVEL_BITS);
        node = dotnet_word(clr, node + (uint64_t)index * WORD_SIZE) & ~(uint64_t)COLLECTIBLE_BIT;
    }
    struct fragment fragment;
    for (int count = 0;
         node && count < MAX_FRAGMENTS && PROCESS_READ(clr->process, node, &fragment); count++) {
        if (range_holds(fragment.range, address))
            return fragment.section;
        node = fragment.next & ~(uint64_t)COLLECTIBLE_BIT;
    }
    return 0;
}

/* From .NET 10, a word that a method covers has that method's offset, with 9 to 12 as its last
 * nibble. */
static bool find_start_in(uint32_t word, uint64_t first, uint64_t offset, uint64_t *start)
{
    if (word % 16 > NIBBLES) {
        *start = word / 16 * 16 + (word % 16 - NIBBLES - 1) * CODE_ALIGNMENT;
        return true;
    }
    for (int i = NIBBLES; i-- > 0; word /= 16) {
        *start =
            first + (uint64_t)i * BYTES_PER_NIBBLE + (uint64_t)(word % 16 - 1) * CODE_ALIGNMENT;
        if (word % 16 && *start <= offset)
            return true;
    }
    return false;
}

/* Of the last method to start at or before the address, or 0. */
static uint64_t find_start(const struct clr *clr, uint64_t heap, uint64_t address)
{
    const uint64_t span = (uint64_t)NIBBLES * BYTES_PER_NIBBLE;
    uint64_t base = dotnet_word(clr, heap + clr->layout.heap_base);
    uint64_t map = dotnet_word(clr, heap + clr->layout.heap_map), offset = address - base, start;
    for (uint64_t end = offset / span + 1;
         end > 0 && offset / span + 1 - end < MAX_METHOD / span;) {
        uint32_t words[MAP_BATCH];
        size_t count = MIN(end, MAP_BATCH);
        end -= count;
        if (!process_read_all(clr->process, map + end * sizeof *words, words,
                              count * sizeof *words))
            break;
        while (count-- > 0)
            if (find_start_in(words[count], (end + count) * span, offset, &start))
                return base + start;
    }
    return 0;
}

static bool read_parts(const struct clr *clr, uint64_t address, uint32_t count,
                       struct managed_code *code)
{
    struct runtime_function *parts =
        count <= MAX_PARTS ? process_copy(clr->process, address, count * sizeof *parts) : NULL;
    if (!parts)
        return false;
    code->parts = g_array_new(FALSE, FALSE, sizeof *parts);
    g_array_append_vals(code->parts, parts, count);
    code->extent = (struct range){code->base + parts[0].start, code->base + parts[count - 1].end};
    g_free(parts);
    return true;
}

/* Stubs come in blocks of no known size, so each address stands alone. */
static bool name_stub(struct managed_code *code, uint64_t address, const char *name)
{
    *code = (struct managed_code){{address, address + 1}, .stub = name};
    return true;
}

static bool find_compiled(const struct clr *clr, uint64_t section, uint64_t address,
                          struct managed_code *code)
{
    uint64_t start = find_start(clr, dotnet_word(clr, section + clr->layout.section_heap), address);
    if (!start || !PROCESS_READ(clr->process, start - WORD_SIZE, &code->header))
        return false;
    if (code->header <= LAST_STUB_KIND) {
        bool is_virtual = code->header >= FIRST_VIRTUAL_STUB && code->header <= LAST_VIRTUAL_STUB;
        return !code->may_be_freed &&
               name_stub(code, address, is_virtual ? "interface call stub" : PLAIN_STUB);
    }
    code->method = dotnet_word(clr, code->header + clr->layout.header_method);
    uint64_t count = code->header + clr->layout.header_part_count;
    return read_parts(clr, count + sizeof(uint32_t), dotnet_word(clr, count), code) &&
           code->extent.start == start;
}

/* As PtrHashMap does it, in vm/hash.cpp. The first bucket has only the number of the others. */
static uint64_t find_method(const struct clr *clr, uint64_t table, uint64_t entry)
{
    uint64_t buckets = dotnet_word(clr, table + TABLE_BUCKETS);
    uint32_t count = dotnet_word(clr, buckets), seed = entry >> 2;
    struct bucket bucket;
    for (int probe = 0; count > 1 && probe < MAX_PROBES; probe++) {
        if (!PROCESS_READ(clr->process, buckets + (seed % count + UINT64_C(1)) * sizeof bucket,
                          &bucket))
            break;
        for (size_t i = 0; i < G_N_ELEMENTS(bucket.keys); i++)
            if (bucket.keys[i] == entry)
                return bucket.values[i] << 1;
        if (!(bucket.values[0] >> 63))
            break;
        seed += 1 + ((uint32_t)(entry >> 5) + 1) % (count - 1);
    }
    return 0;
}

/* How many of the image's parts start at or before an offset. */
static uint32_t count_parts_before(const struct clr *clr, uint64_t parts, uint32_t count,
                                   uint32_t offset)
{
    uint32_t low = 0;
    while (low < count) {
        uint32_t middle = low + (count - low) / 2;
        if ((uint32_t)dotnet_word(clr, parts + middle * sizeof(struct runtime_function)) <= offset)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* Handlers follow their method's body. Those after the address are left for a later look. */
static bool find_precompiled(const struct clr *clr, uint64_t section, uint64_t address,
                             struct managed_code *code)
{
    const struct dotnet_layout *layout = &clr->layout;
    uint64_t info = dotnet_word(clr, dotnet_word(clr, section + layout->section_module) +
                                         layout->module_precompiled);
    uint64_t owner = dotnet_word(clr, info + layout->precompiled_owner);
    uint64_t parts = dotnet_word(clr, info + layout->precompiled_functions);
    uint32_t end = count_parts_before(
        clr, parts, dotnet_word(clr, info + layout->precompiled_count), address - code->base);
    uint64_t last = parts + (end - UINT64_C(1)) * sizeof(struct runtime_function);
    if (end == 0 || dotnet_word(clr, last) >> 32 <= address - code->base)
        return parts && name_stub(code, address, PLAIN_STUB);
    code->is_precompiled = true;
    code->header = dotnet_word(clr, info + layout->precompiled_header);
    for (uint32_t count = 1; count <= MIN(end, MAX_PARTS); count++) {
        code->function = end - count;
        uint64_t part = parts + code->function * sizeof(struct runtime_function);
        code->method = find_method(clr, owner + layout->precompiled_methods,
                                   code->base + (uint32_t)dotnet_word(clr, part));
        if (code->method)
            return read_parts(clr, part, count, code);
    }
    return false;
}

bool dotnet_find_code(const struct clr *clr, uint64_t address, struct managed_code *code)
{
    uint64_t section = find_section(clr, address);
    uint32_t flags = section ? dotnet_word(clr, section + clr->layout.section_flags) : 0;
    *code = (struct managed_code){.may_be_freed = flags & COLLECTIBLE_BIT,
                                  .base = section ? dotnet_word(clr, section) : 0};
    bool is_found =
        section && (flags & SECTION_IS_STUBS  ? name_stub(code, address, PLAIN_STUB)
                    : flags & SECTION_IS_HEAP ? find_compiled(clr, section, address, code)
                                              : find_precompiled(clr, section, address, code));
    if (is_found && range_holds(code->extent, address))
        return true;
    g_clear_pointer(&code->parts, g_array_unref);
    return false;
}

bool dotnet_has_section(const struct clr *clr, uint64_t address)
{
    return find_section(clr, address);
}
