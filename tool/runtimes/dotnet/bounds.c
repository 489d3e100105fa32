#include "runtimes/dotnet/bounds.h"

#include "base/cursor.h"
#include "runtimes/runtime.h"

enum {
    HAS_PATCHPOINTS = 1,
    HAS_INLININGS = 2,
    PATCHPOINTS_SIZE = 32,
    PATCHPOINTS_VARIABLES = 8,
    MAX_BOUNDS = 16 << 20,

    /* An IL offset is stored with 3 added, below which are these. */
    STORED_PROLOGUE = 1,
    STORED_FIRST = 3,
    PACKED_FLAG_BITS = 2,

    /* In a ReadyToRun image. */
    HEADER_VERSION = 4,
    HEADER_SECTION_COUNT = 12,
    HEADER_SECTIONS = 16,
    MAX_SECTIONS = 64,
    SECTION_DEBUG_INFO = 105,
    FIRST_PACKED_VERSION = 16,
    BLOCK_SIZE = 16,
};

struct bits {
    struct cursor bytes;
    uint64_t held;
    unsigned count;
};

/* Up to 32 of them, the lowest first. */
static uint32_t take_bits(struct bits *self, unsigned count)
{
    for (; self->count < count; self->count += CHAR_BIT)
        self->held |= (uint64_t)cursor_u8(&self->bytes) << self->count;
    uint32_t value = self->held & ((UINT64_C(1) << count) - 1);
    self->held >>= count;
    self->count -= count;
    return value;
}

/* Three bits in each nibble, the highest first, and one that says whether more follow. */
static uint32_t take_number(struct bits *self)
{
    uint32_t value = 0, nibble;
    do {
        nibble = take_bits(self, 4);
        value = value << 3 | (nibble & 7);
    } while (nibble & 8);
    return value;
}

static void decode(struct bits bits, bool is_packed, GArray *bounds)
{
    uint32_t count = take_number(&bits);
    unsigned step_bits = is_packed ? take_number(&bits) % 32 + 1 : 0;
    unsigned il_bits = is_packed ? take_number(&bits) % 32 + 1 : 0;
    bits = is_packed ? (struct bits){bits.bytes} : bits;
    for (uint32_t offset = 0; count-- > 0 && !bits.bytes.has_failed;) {
        take_bits(&bits, is_packed ? PACKED_FLAG_BITS : 0);
        offset += is_packed ? take_bits(&bits, step_bits) : take_number(&bits);
        uint32_t stored = is_packed ? take_bits(&bits, il_bits) : take_number(&bits);
        if (!is_packed)
            take_number(&bits); /* flags */
        if (stored >= STORED_FIRST || stored == STORED_PROLOGUE)
            g_array_append_val(bounds,
                               ((struct bound){offset, MAX(stored, STORED_FIRST) - STORED_FIRST}));
    }
    if (bits.bytes.has_failed)
        g_array_set_size(bounds, 0);
}

/* They follow their size, and that of the variables' table. */
static GArray *read_bounds(const struct clr *clr, uint64_t address, bool is_packed)
{
    GArray *bounds = g_array_new(FALSE, FALSE, sizeof(struct bound));
    uint8_t start[16];
    size_t got = process_read(clr->process, address, start, sizeof start);
    struct bits header = {cursor_of(start, got)};
    uint32_t size = take_number(&header);
    take_number(&header);
    g_autofree uint8_t *bytes =
        size <= MAX_BOUNDS ? process_copy(clr->process, address + got - header.bytes.left, size)
                           : NULL;
    decode((struct bits){cursor_of(bytes, size)}, is_packed, bounds);
    return bounds;
}

bool bounds_have_patchpoints(const struct clr *clr, uint64_t debug_info)
{
    return dotnet_word(clr, debug_info) & HAS_PATCHPOINTS;
}

GArray *bounds_of_compiled(const struct clr *clr, uint64_t debug_info)
{
    uint8_t flags = dotnet_word(clr, debug_info);
    uint64_t at = debug_info + sizeof flags;
    if (flags & HAS_PATCHPOINTS) {
        at += clr->version >= VERSION(10, 0) ? WORD_SIZE : 0;
        at += PATCHPOINTS_SIZE +
              (uint32_t)dotnet_word(clr, at + PATCHPOINTS_VARIABLES) * sizeof(uint32_t);
    }
    if (flags & HAS_INLININGS)
        at += sizeof(uint32_t) + (uint32_t)dotnet_word(clr, at);
    return read_bounds(clr, at, clr->version >= VERSION(10, 0));
}

/* Its lowest bits say how many bytes it takes (vm/nativeformatreader.h). */
static uint32_t take_native(const struct clr *clr, uint64_t *address)
{
    uint64_t word = dotnet_word(clr, *address);
    unsigned size = MIN(__builtin_ctzll(~word | 0x10) + 1, 5);
    *address += size;
    return size == 5 ? word >> CHAR_BIT : (word & ((UINT64_C(1) << size * CHAR_BIT) - 1)) >> size;
}

/* A sparse array has a small binary tree for each block of indexes. 0 if the index has no element.
 */
static uint64_t find_element(const struct clr *clr, uint64_t array, uint32_t index)
{
    uint32_t header = take_native(clr, &array), width = 1 << (header & 3);
    if (index >= header >> 2 || width > sizeof(uint32_t))
        return 0;
    uint64_t word = dotnet_word(clr, array + (uint64_t)(index / BLOCK_SIZE) * width);
    uint64_t node = array + (word & ((UINT64_C(1) << width * CHAR_BIT) - 1));
    for (uint32_t bit = BLOCK_SIZE / 2; bit > 0; bit /= 2) {
        uint64_t next = node;
        uint32_t links = take_native(clr, &next);
        if (!(links & (index & bit ? 2 : 1)))
            return links == index % BLOCK_SIZE << 2 ? next : 0;
        node = index & bit ? node + (links >> 2) : next;
    }
    return node;
}

GArray *bounds_of_precompiled(const struct clr *clr, uint64_t image, uint64_t header,
                              uint32_t function)
{
    struct {
        uint32_t type, address, size;
    } sections[MAX_SECTIONS];
    uint32_t count = dotnet_word(clr, header + HEADER_SECTION_COUNT);
    size_t size = process_read(clr->process, header + HEADER_SECTIONS, sections,
                               MIN(count, MAX_SECTIONS) * sizeof *sections);
    uint64_t element = 0;
    for (size_t i = 0; i < size / sizeof *sections; i++)
        if (sections[i].type == SECTION_DEBUG_INFO)
            element = find_element(clr, image + sections[i].address, function);
    /* Methods with the same bounds share them. */
    uint64_t own = element;
    uint32_t back = take_native(clr, &own);
    return read_bounds(clr, back ? element - back : own,
                       (uint16_t)dotnet_word(clr, header + HEADER_VERSION) >= FIRST_PACKED_VERSION);
}
