#include "jit/registered_frames.h"

#include "elf/elf_module.h"
#include "elf/frame_table.h"

enum {
    FIRST_READ = 1024,
    MAX_TABLE = 64 << 20
};

struct entry_header {
    uint32_t length;          /* of what follows it; 0 ends the table */
    uint32_t distance_to_cie; /* from this field; 0 in a CIE */
};

/* Makes the copy at least this long. */
static bool read_up_to(const struct process *process, uint64_t start, GByteArray *table,
                       uint64_t size)
{
    size_t have = table->len;
    if (size > have && size <= MAX_TABLE) {
        g_byte_array_set_size(table, MAX(size, MAX(2 * have, FIRST_READ)));
        g_byte_array_set_size(table, have + process_read(process, start + have, table->data + have,
                                                         table->len - have));
    }
    return table->len >= size;
}

static bool read_table(const struct process *process, uint64_t start, uint64_t last,
                       GByteArray *table)
{
    uint64_t size = 0;
    for (uint32_t length; (last == 0 || start + size <= last) &&
                          read_up_to(process, start, table, size + sizeof length);) {
        memcpy(&length, table->data + size, sizeof length);
        if (length == 0 || !read_up_to(process, start, table, size + sizeof length + length))
            break;
        size += sizeof length + length;
    }
    g_byte_array_set_size(table, size);
    return size > 0;
}

struct code *registered_frames_load(const struct process *process, uint64_t first, uint64_t last)
{
    struct entry_header header;
    if (!PROCESS_READ(process, first, &header))
        return NULL;
    uint64_t start =
        header.distance_to_cie ? first + sizeof header.length - header.distance_to_cie : first;
    g_autoptr(GByteArray) table = g_byte_array_new();
    if (!read_table(process, start, last, table))
        return NULL;

    struct elf_image image = frame_table_wrap(".eh_frame", start, table->data, table->len);
    g_autoptr(Code) code =
        code_new(elf_module_new(image, FRAME_JIT, JIT_PATH), LIFETIME_REGISTERED);
    code->module->is_table_alone = true;
    elf_module_list_functions(code->module, code->ranges);
    code_add_fingerprint(code, start, table->data, table->len);
    code_fingerprint_start(code, process);
    return code->ranges->len ? g_steal_pointer(&code) : NULL;
}

bool walk_needs_names(const struct walk *walk, unsigned *count)
{
    /* One sample can fall between the registration of a table and that of its names. */
    enum {
        ENOUGH = 4
    };
    for (size_t i = 0; i < walk->depth && *count < ENOUGH; i++)
        if (((const struct code_site *)walk->frames[i].site)->module->is_table_alone)
            return ++*count == ENOUGH;
    return false;
}
