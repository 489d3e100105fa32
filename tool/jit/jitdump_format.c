#include "jit/jitdump_format.h"

#include "base/cursor.h"

enum {
    MAGIC = 0x4A695444,
    LAST_VERSION = 2,
    FLAG_COUNTS_CYCLES = 1,
    MAX_RECORD = 64 << 20,
    MAX_PENDING_LINES = 4096,
    ELF_HEADER_SIZE = 64,
    EH_FRAME_HEADER_VERSION = 1,
};

enum {
    RECORD_LOAD = 0,
    RECORD_MOVE = 1,
    RECORD_LINES = 2,
    RECORD_UNWINDING = 4,
};

struct file_header {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time, flags;
};

struct record_header {
    uint32_t type, size;
    uint64_t time;
};

static int compare_offsets(const void *left, const void *right)
{
    const struct announced_line *one = left, *other = right;
    return (one->offset > other->offset) - (one->offset < other->offset);
}

/* Most writers add the size of the ELF header that `perf inject` will put before the code. */
static void undo_shift(GArray *lines)
{
    struct announced_line *all = (struct announced_line *)lines->data;
    for (guint i = lines->len; i-- > 0 && all[0].offset >= ELF_HEADER_SIZE;)
        all[i].offset -= ELF_HEADER_SIZE;
}

static void add_lines(struct announced *function, uint64_t start, GBytes *record)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(record, &size);
    struct cursor cursor = cursor_of(bytes, size);
    struct {
        uint64_t start, count;
    } header = {0};
    struct {
        uint64_t address;
        uint32_t line, column;
    } entry;
    function->lines = g_array_new(FALSE, FALSE, sizeof(struct announced_line));
    function->files = g_string_chunk_new(64);
    const char *file = NULL, *name;
    CURSOR_READ(&cursor, &header);
    while (header.count-- > 0 && CURSOR_READ(&cursor, &entry) && (name = cursor_string(&cursor))) {
        if (strcmp(name, "\xff") != 0) /* which stands for the previous file */
            file = g_string_chunk_insert_const(function->files, name);
        if (entry.address >= start)
            g_array_append_val(function->lines,
                               ((struct announced_line){entry.address - start, entry.line, file}));
    }
    g_array_sort(function->lines, compare_offsets);
    undo_shift(function->lines);
}

static void keep_lines(struct jitdump_parser *parser, struct cursor record)
{
    uint64_t start;
    if (!parser->lines)
        parser->lines = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref);
    if (g_hash_table_size(parser->lines) >= MAX_PENDING_LINES)
        g_hash_table_remove_all(parser->lines);
    if (CURSOR_READ_AT(record, 0, &start))
        g_hash_table_insert(parser->lines, GSIZE_TO_POINTER(start),
                            g_bytes_new(record.at, record.left));
}

/*
 * The specification puts an .eh_frame_hdr before the table, but perf and the runtimes put it after.
 * Its first byte is its version, with which a table's first length cannot start.
 */
static void keep_eh_frame(struct jitdump_parser *parser, struct cursor record)
{
    struct {
        uint64_t size, header_size, mapped_size;
    } sizes;
    g_clear_pointer(&parser->eh_frame, g_bytes_unref);
    if (!CURSOR_READ(&record, &sizes) || sizes.size > record.left ||
        sizes.header_size >= sizes.size)
        return;
    size_t skipped = cursor_peek(&record) == EH_FRAME_HEADER_VERSION ? sizes.header_size : 0;
    parser->eh_frame = g_bytes_new(record.at + skipped, sizes.size - sizes.header_size);
}

static struct announced *read_function(struct jitdump_parser *parser, struct cursor record,
                                       uint64_t *start)
{
    struct {
        uint32_t pid, tid;
        uint64_t mapped_at, start, size, index;
    } load;
    g_autoptr(GBytes) eh_frame = g_steal_pointer(&parser->eh_frame);
    const char *name = CURSOR_READ(&record, &load) ? cursor_string(&record) : NULL;
    if (!name)
        return NULL;
    *start = load.start;
    struct announced *function = announced_new(name, strlen(name), load.size);
    function->eh_frame = g_steal_pointer(&eh_frame);
    /* The instructions end the record, and some writers pad before them. */
    if (load.size <= record.left) {
        function->fingerprint_size = MIN(load.size, FINGERPRINT_SIZE);
        cursor_copy_at(record, record.left - load.size, function->fingerprint,
                       function->fingerprint_size);
    }
    void *key = GSIZE_TO_POINTER(load.start);
    GBytes *lines = parser->lines ? g_hash_table_lookup(parser->lines, key) : NULL;
    if (lines) {
        add_lines(function, load.start, lines);
        g_hash_table_remove(parser->lines, key);
    }
    return function;
}

static void read_record(struct jitdump_parser *parser, const struct record_header *header,
                        struct cursor record, const struct jitdump_visitor *visitor, void *context)
{
    struct {
        uint32_t pid, tid;
        uint64_t mapped_at, from, to, size, index;
    } move;
    uint64_t start;
    struct announced *function;
    if (header->type == RECORD_LOAD && (function = read_function(parser, record, &start)))
        visitor->load(context, header->time, start, function);
    else if (header->type == RECORD_MOVE && CURSOR_READ(&record, &move))
        visitor->move(context, header->time, move.from, move.to);
    else if (header->type == RECORD_LINES)
        keep_lines(parser, record);
    else if (header->type == RECORD_UNWINDING)
        keep_eh_frame(parser, record);
}

/* Returns the header's size, or 0 if it is not all there. */
static size_t read_header(struct jitdump_parser *parser, struct cursor file, size_t size)
{
    struct file_header header;
    if (!CURSOR_READ(&file, &header))
        return 0;
    if (header.magic != MAGIC || header.size < sizeof header || header.size > MAX_RECORD)
        parser->problem = "it is not a jitdump";
    else if (header.version > LAST_VERSION)
        parser->problem = "its version is unknown";
    parser->counts_cycles = header.flags & FLAG_COUNTS_CYCLES;
    parser->has_header = !parser->problem && header.size <= size;
    return parser->has_header ? header.size : 0;
}

size_t jitdump_parse(struct jitdump_parser *parser, const uint8_t *bytes, size_t size,
                     const struct jitdump_visitor *visitor, void *context)
{
    struct cursor file = cursor_of(bytes, size);
    size_t done = parser->has_header || parser->problem ? 0 : read_header(parser, file, size);
    while (parser->has_header && !parser->problem) {
        struct cursor record = cursor_after(file, done);
        struct record_header header;
        if (!CURSOR_READ(&record, &header))
            break;
        if (header.size < sizeof header || header.size > MAX_RECORD)
            parser->problem = "a record has an impossible size";
        if (parser->problem || header.size > size - done)
            break;
        done += header.size;
        read_record(parser, &header, cursor_split(&record, header.size - sizeof header), visitor,
                    context);
    }
    return parser->problem ? size : done;
}

void jitdump_parser_clear(struct jitdump_parser *parser)
{
    g_clear_pointer(&parser->lines, g_hash_table_unref);
    g_clear_pointer(&parser->eh_frame, g_bytes_unref);
    *parser = (struct jitdump_parser){0};
}
