/*
 * Go's runtime needs this table, so stripping leaves it. The layouts are in its
 * src/runtime/symtab.go and runtime2.go. A C linker may merge the table's section into another, so
 * it is found as the runtime finds it: through the variable, `moduledata`, that points to each of
 * its parts.
 */
#include "runtimes/go/pclntab.h"

#include "profile/frame.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

enum {
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2,
    PCDATA_INLINED_CALL = 2,
    FUNCDATA_INLINED_CALLS = 3,
    MAX_INLINING = 256,
};

struct header {
    uint32_t magic;
    uint8_t padding[2], instruction_size, pointer_size;
    uint64_t function_count, file_count, unused, names;
};

struct module_data {
    uint64_t header;
    struct slice {
        uint64_t address, length, capacity;
    } names, units, files, values, records, index;
    uint64_t buckets, lowest_pc, highest_pc, text, text_end, variables[8];
    uint64_t rest[9]; /* ends with types, etypes, rodata and gofunc; two words earlier in 1.18 */
};

struct index_entry {
    uint32_t entry, record;
};

/* The start of a _func. The offsets of its pcdata and funcdata follow the whole. */
struct record {
    uint32_t entry, name, arguments, defer_return;
    uint32_t frame_sizes, files, lines, pcdata_count, unit;
};

/* What differs between the two versions of the format. */
struct format {
    size_t record_size; /* it ends with the flags, a spare byte and the count of funcdata */
    size_t gofunc;      /* in `rest` */
    size_t call_size, call_name, call_parent;
};

static const struct format format_1_18 = {40, 6, 20, 12, 16}, format_1_20 = {44, 8, 16, 4, 8};

struct go_table {
    Elf *elf;
    const struct format *format;
    uint64_t text;
    struct cursor names, units, files, values, records, index, funcdata;
};

static struct cursor part_at(Elf *elf, uint64_t address, uint64_t size)
{
    return elf_loaded_bytes(elf, address, size, 0);
}

/* Go's own sign of absence, where there is no such word. */
static uint32_t part_word(struct cursor part, uint64_t offset)
{
    uint32_t word;
    return cursor_copy_at(part, offset, &word, sizeof word) ? word : UINT32_MAX;
}

/* A section's words as the loader would leave them at address 0. */
static uint64_t *relocated_words(Elf *elf, Elf_Scn *section, size_t *count)
{
    const Elf_Data *data = elf_contents(section);
    *count = data ? data->d_size / sizeof(uint64_t) : 0;
    uint64_t *words = data ? g_memdup2(data->d_buf, *count * sizeof *words) : NULL;
    for (Elf_Scn *other = NULL; words && (other = elf_nextscn(elf, other));) {
        size_t length;
        const relocation_entry *list = elf_relocations(other, &length);
        for (size_t i = 0; i < length; i++) {
            uint64_t word =
                (list[i].r_offset - elf_section_header(section)->sh_addr) / sizeof *words;
            if (word < *count && ELF64_R_SYM(list[i].r_info) == 0)
                words[word] = list[i].r_addend;
        }
    }
    return words;
}

static bool read_module(struct go_table *table, const struct module_data *module)
{
    Elf *elf = table->elf;
    struct header header;
    if (module->names.address - module->header > sizeof *module ||
        !cursor_copy_at(part_at(elf, module->header, sizeof header), 0, &header, sizeof header) ||
        (header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) ||
        header.instruction_size != INSTRUCTION_ALIGNMENT ||
        module->names.address != module->header + header.names ||
        module->index.length != header.function_count + 1)
        return false;
    table->format = header.magic == MAGIC_1_18 ? &format_1_18 : &format_1_20;
    table->text = module->text;
    table->names = part_at(elf, module->names.address, module->names.length);
    table->units = part_at(elf, module->units.address, module->units.length * sizeof(uint32_t));
    table->files = part_at(elf, module->files.address, module->files.length);
    table->values = part_at(elf, module->values.address, module->values.length);
    table->records = part_at(elf, module->records.address, module->records.length);
    table->index =
        part_at(elf, module->index.address, module->index.length * sizeof(struct index_entry));

    /* These fields can move with no new magic number, and then inlined calls go unreported. */
    const uint64_t *gofunc = &module->rest[table->format->gofunc];
    if (part_at(elf, gofunc[-3], 1).left && gofunc[-3] < gofunc[-2] &&
        part_at(elf, gofunc[-2] - 1, 1).left && part_at(elf, gofunc[-1], 1).left)
        table->funcdata = part_at(elf, *gofunc, UINT64_MAX);
    return true;
}

static bool find_module(struct go_table *table, const char *section)
{
    size_t count;
    g_autofree uint64_t *words =
        relocated_words(table->elf, elf_find_section(table->elf, section), &count);
    for (size_t i = 0; i + sizeof(struct module_data) / sizeof *words <= count; i++)
        if (words[i] && read_module(table, (const struct module_data *)&words[i]))
            return true;
    return false;
}

struct go_table *go_table_open(const struct elf_image *image)
{
    struct go_table table = {elf_image_open(image)};
    if (table.elf && (find_module(&table, ".go.module") || find_module(&table, ".noptrdata")))
        return g_memdup2(&table, sizeof table);
    elf_end(table.elf);
    return NULL;
}

void go_table_free(struct go_table *table)
{
    elf_end(table->elf);
    g_free(table);
}

static struct index_entry index_entry(const struct go_table *table, size_t number)
{
    struct index_entry entry = {0};
    cursor_copy_at(table->index, number * sizeof entry, &entry, sizeof entry);
    return entry;
}

static struct record record_of(const struct go_function *function)
{
    struct record record;
    memcpy(&record, function->record, sizeof record);
    return record;
}

bool go_table_function(const struct go_table *table, uint64_t address, struct go_function *function)
{
    if (!table || table->index.left < 2 * sizeof(struct index_entry))
        return false;
    /* The last entry only ends the function before it. */
    size_t low = 0, high = table->index.left / sizeof(struct index_entry) - 1;
    uint64_t offset = address - table->text;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(index_entry(table, middle).entry <= offset ? &low : &high) = middle;
    }
    struct index_entry entry = index_entry(table, low), next = index_entry(table, high);
    size_t record_size = table->format->record_size;
    if (offset < entry.entry || offset >= next.entry ||
        entry.record + record_size > table->records.left)
        return false;

    const uint8_t *record = table->records.at + entry.record;
    uint8_t flags = record[record_size - 3];
    *function = (struct go_function){{table->text + entry.entry, table->text + next.entry},
                                     .is_first_frame = flags & FLAG_TOP_FRAME,
                                     .moves_stack = flags & FLAG_WRITES_SP,
                                     .record = record};
    function->name = cursor_string_at(table->names, record_of(function).name);
    /* C functions that Go's linker has placed are listed, with nothing known of them. */
    return function->name && record_of(function).frame_sizes;
}

/* A table of values is a list of pairs: a change of value, and the bytes of code that it lasts. */
static int32_t value_at(const struct go_table *table, uint32_t offset,
                        const struct go_function *function, uint64_t address)
{
    uint32_t value = -1;
    struct cursor pairs = cursor_after(table->values, offset);
    for (uint64_t end = function->range.start; offset && pairs.left;) {
        uint32_t change = (uint32_t)cursor_varint(&pairs);
        if (change == 0 && end != function->range.start)
            break;
        value += unzigzag(change);
        end += (uint64_t)(uint32_t)cursor_varint(&pairs) * INSTRUCTION_ALIGNMENT;
        if (address < end)
            return (int32_t)value;
    }
    return -1;
}

int32_t go_table_frame_size(const struct go_table *table, const struct go_function *function,
                            uint64_t address)
{
    return value_at(table, record_of(function).frame_sizes, function, address);
}

static struct source_line line_at(const struct go_table *table, const struct go_function *function,
                                  uint64_t address, const char *name)
{
    struct record record = record_of(function);
    int32_t file = value_at(table, record.files, function, address);
    int32_t line = value_at(table, record.lines, function, address);
    uint32_t path = file < 0
                        ? UINT32_MAX
                        : part_word(table->units, ((uint64_t)record.unit + file) * sizeof path);
    return (struct source_line){g_strdup(name), g_strdup(cursor_string_at(table->files, path)),
                                MAX(line, 0)};
}

void go_table_lines(const struct go_table *table, const struct go_function *function,
                    uint64_t address, GArray *lines)
{
    const struct format *format = table->format;
    uint64_t pcdata_count = record_of(function).pcdata_count;
    uint64_t pcdata = function->record - table->records.at + format->record_size;
    bool has_inlined = pcdata_count > PCDATA_INLINED_CALL &&
                       function->record[format->record_size - 1] > FUNCDATA_INLINED_CALLS;
    uint32_t numbers = part_word(table->records, pcdata + PCDATA_INLINED_CALL * sizeof numbers);
    uint32_t calls =
        part_word(table->records, pcdata + (pcdata_count + FUNCDATA_INLINED_CALLS) * sizeof calls);

    for (int32_t number;
         has_inlined && (number = value_at(table, numbers, function, address)) >= 0;) {
        uint64_t call = calls + (uint64_t)number * format->call_size;
        const char *name =
            cursor_string_at(table->names, part_word(table->funcdata, call + format->call_name));
        if (!name || lines->len == MAX_INLINING) {
            g_array_set_size(lines, 0);
            return;
        }
        struct source_line inlined = line_at(table, function, address, name);
        g_array_prepend_val(lines, inlined);
        address = function->range.start + part_word(table->funcdata, call + format->call_parent);
    }
    struct source_line outermost = line_at(table, function, address, function->name);
    g_array_prepend_val(lines, outermost);
}
