/*
 * Only some of .NET's methods keep a frame pointer, and one that was replaced in mid-loop stands on
 * the frame of its slower self, so neither the frame pointer nor a method's own instructions will
 * do. But every method has unwind information for the runtime's own use: a precompiled one in its
 * assembly's exception table, and a compiled one in a header that the word before it points to
 * (RealCodeHeader, in the runtime's src/coreclr/vm/codeman.h).
 */
#include "runtimes/dotnet/frames.h"

#include "base/ranges.h"
#include "process/mappings.h"
#include "runtimes/dotnet/windows_unwind.h"

enum {
    MAX_PARTS = 4096,       /* of a method: its body and each of its handlers */
    MAX_METHOD = 256 << 10, /* to search back through for its start */
    CODE_ALIGNMENT = 4,
};

struct code_header {
    uint64_t debug_info, handlers, gc_info, method;
    uint32_t part_count;
    struct runtime_function first_part;
};

/* An executable mapping. */
struct region {
    struct range range;
    uint64_t image; /* where its assembly starts, or 0 if it is not part of one */
    struct runtime_function *functions;
    size_t count;
};

/* The exception table is the fourth of a PE32+ file's directories. */
static bool read_image(const struct process *process, uint64_t image, struct region *region)
{
    struct {
        char magic[2], unused[58];
        uint32_t next;
    } first;
    struct {
        char magic[4], unused[132];
        struct {
            uint32_t offset, size;
        } exports, imports, resources, exceptions;
    } second;
    if (!PROCESS_READ(process, image, &first) || memcmp(first.magic, "MZ", 2) != 0 ||
        !PROCESS_READ(process, image + first.next, &second) || memcmp(second.magic, "PE\0", 4) != 0)
        return false;
    /* The mapping of a section can start with a copy of the headers too, which leads nowhere. */
    struct runtime_function function;
    if (!PROCESS_READ(process, image + second.exceptions.offset, &function) ||
        function.start >= function.end || image + function.start < region->range.start ||
        image + function.end > region->range.end)
        return false;
    region->image = image;
    region->functions =
        process_copy(process, image + second.exceptions.offset, second.exceptions.size);
    region->count = region->functions ? second.exceptions.size / sizeof *region->functions : 0;
    return true;
}

static void clear_region(void *region)
{
    g_free(((struct region *)region)->functions);
}

static void add_region(struct dotnet_frames *self, uint64_t address)
{
    const struct process *process = self->process;
    g_autoptr(GArray) mappings = process_mappings(process);
    const struct mapping *all = (struct mapping *)mappings->data;
    guint i = 0;
    while (i < mappings->len && all[i].end <= address)
        i++;
    if (i == mappings->len || all[i].start > address)
        return;
    struct region region = {{all[i].start, all[i].end}};
    uint64_t file = g_str_has_prefix(all[i].path, "/memfd:") ? 0 : all[i].inode;
    for (guint j = i + 1; file && j-- > 0;)
        if (all[j].inode == file && read_image(process, all[j].start, &region))
            break;
    g_array_append_val(self->regions, region);
    ranges_sort(self->regions);
}

static const struct region *find_region(struct dotnet_frames *self, uint64_t address)
{
    if (!ranges_find(self->regions, address))
        add_region(self, address);
    return ranges_find(self->regions, address);
}

/* A header is within reach of 32 bits from its method. */
static bool read_header(const struct process *process, uint64_t address, uint64_t start,
                        struct code_header *header)
{
    return address % WORD_SIZE == 0 && address - start + UINT32_MAX < 2 * (uint64_t)UINT32_MAX &&
           PROCESS_READ(process, address, header) && header->part_count > 0 &&
           header->part_count <= MAX_PARTS && header->first_part.start > 0 &&
           header->first_part.start < header->first_part.end;
}

/*
 * The start of the last method before an address, or 0. A word is taken for a header's address only
 * if the offsets there count from the start of a page, as they do in all but dynamic methods.
 */
static uint64_t search_back(const struct process *process, uint64_t address)
{
    uint8_t bytes[PAGE_BYTES + WORD_SIZE];
    for (uint64_t start = address - address % CODE_ALIGNMENT; address - start < MAX_METHOD;) {
        uint64_t page = (start - WORD_SIZE) / PAGE_BYTES * PAGE_BYTES, word;
        if (!process_read_all(process, page, bytes, start - page))
            return 0;
        for (struct code_header header; start >= page + WORD_SIZE; start -= CODE_ALIGNMENT) {
            memcpy(&word, bytes + (start - WORD_SIZE - page), sizeof word);
            if (read_header(process, word, start, &header) &&
                (start - header.first_part.start) % PAGE_BYTES == 0)
                return start;
        }
    }
    return 0;
}

static bool unwind_compiled(const struct process *process, const struct code *code,
                            const struct code_reader *reader, site_key key, struct rule *rule)
{
    uint64_t start =
        code->lifetime == LIFETIME_ANNOUNCED ? code->bias : search_back(process, key_address(key));
    uint64_t address;
    struct code_header header;
    if (!PROCESS_READ(process, start - WORD_SIZE, &address) ||
        !read_header(process, address, start, &header))
        return false;
    g_autofree struct runtime_function *parts =
        process_copy(process, address + offsetof(struct code_header, first_part),
                     header.part_count * sizeof *parts);
    uint64_t heap = start - header.first_part.start;
    const struct runtime_function *part =
        runtime_function_find(parts, parts ? header.part_count : 0, key_address(key) - heap);
    return part && runtime_function_rule(reader, heap, part, key, rule);
}

bool dotnet_frames_rule(struct dotnet_frames *frames, const struct code *code,
                        const struct code_reader *reader, site_key key, struct rule *rule)
{
    const struct region *region = find_region(frames, key_address(key));
    if (!region)
        return false;
    if (!region->image)
        return unwind_compiled(frames->process, code, reader, key, rule);
    const struct runtime_function *function =
        runtime_function_find(region->functions, region->count, key_address(key) - region->image);
    return function && runtime_function_rule(reader, region->image, function, key, rule);
}

bool dotnet_frames_is_compiled(struct dotnet_frames *frames, uint64_t address)
{
    const struct region *region = find_region(frames, address);
    return region && !region->image;
}

void dotnet_frames_init(struct dotnet_frames *frames, const struct process *process)
{
    *frames = (struct dotnet_frames){process, g_array_new(FALSE, FALSE, sizeof(struct region))};
    g_array_set_clear_func(frames->regions, clear_region);
}

void dotnet_frames_clear(struct dotnet_frames *frames)
{
    g_array_unref(frames->regions);
}
