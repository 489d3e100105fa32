#include "elf/frame_table.h"

#include <dwarf.h>

#include "elf/debug_sections.h"

struct frame_table {
    Dwarf_CFI *rows;
    /* What those are read from, unless it is the file itself. */
    struct elf_image image;
    Elf *elf;
    Dwarf *dwarf;
};

struct elf_image frame_table_wrap(const char *section, uint64_t address, const void *bytes,
                                  size_t size)
{
    struct wrapper {
        Elf64_Ehdr header;
        Elf64_Shdr sections[3];
        char names[32];
    } wrapper = {
        .header = elf_header_for_sections(3),
        .sections[1] = {.sh_type = SHT_STRTAB,
                        .sh_offset = offsetof(struct wrapper, names),
                        .sh_size = sizeof wrapper.names},
        .sections[2] = {.sh_name = 1,
                        .sh_type = SHT_PROGBITS,
                        .sh_addr = address,
                        .sh_offset = sizeof wrapper,
                        .sh_size = size},
    };
    g_strlcpy(wrapper.names + 1, section, sizeof wrapper.names - 1);
    uint8_t *image = g_malloc(sizeof wrapper + size);
    memcpy(mempcpy(image, &wrapper, sizeof wrapper), bytes, size);
    return (struct elf_image){.fd = -1, .bytes = g_bytes_new_take(image, sizeof wrapper + size)};
}

static struct frame_table *table_new(struct elf_image image)
{
    struct frame_table *table = g_new(struct frame_table, 1);
    *table = (struct frame_table){.image = image, .elf = elf_image_open(&image)};
    return table;
}

void frame_table_free(struct frame_table *table)
{
    if (table->dwarf)
        dwarf_end(table->dwarf);
    else
        dwarf_cfi_end(table->rows);
    elf_end(table->elf);
    elf_image_clear(&table->image);
    g_free(table);
}

/*
 * libdw finds the table's index only if that section comes first, and gold puts it second; without
 * it, libLLVM's first rule takes 30 ms. Shown no sections, libdw goes by the program headers.
 */
struct frame_table *frame_table_of_eh_frame(const struct elf_image *image, Elf *elf)
{
    Elf_Scn *index = elf_find_section(elf, ".eh_frame_hdr");
    bool is_second = index && elf_ndxscn(index) > elf_ndxscn(elf_find_section(elf, ".eh_frame"));
    struct frame_table *table =
        table_new(is_second ? elf_image_without_sections(image) : NO_ELF_IMAGE);
    table->rows = table->elf ? dwarf_getcfi_elf(table->elf) : NULL;
    if (!table->rows)
        table->rows = dwarf_getcfi_elf(elf);
    return table;
}

static GBytes *unpack_debug_frame(Elf *elf)
{
    return debug_section_unpack(elf, debug_section_find(elf, DEBUG_FRAME, false));
}

/* On its own, because libdw would decompress every debug section to read this one. */
struct frame_table *frame_table_of_debug_frame(const struct elf_image *image)
{
    g_autoptr(Elf) elf = elf_image_open(image);
    g_autoptr(GBytes) bytes = elf ? unpack_debug_frame(elf) : NULL;
    if (!bytes)
        return NULL;
    struct frame_table *table = table_new(frame_table_wrap(
        ".debug_frame", 0, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)));
    table->dwarf = dwarf_begin_elf(table->elf, DWARF_C_READ, NULL);
    table->rows = dwarf_getcfi(table->dwarf);
    return table;
}

bool frame_table_rule(struct frame_table *table, uint64_t address, struct rule *rule)
{
    return table && rule_from_table(table->rows, address, rule);
}

/* Reads a pointer of fixed width, which is all that compilers use here, without its base. */
static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding)
{
    static const uint8_t widths[8] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    size_t width = widths[encoding & 7];
    if (width == 0)
        cursor_fail(cursor);
    return encoding & DW_EH_PE_signed ? (uint64_t)cursor_signed(cursor, width)
                                      : cursor_unsigned(cursor, width);
}

static uint8_t address_encoding(const Dwarf_CIE *cie)
{
    if (cie->augmentation[0] != 'z')
        return DW_EH_PE_absptr;
    struct cursor data = cursor_of(cie->augmentation_data, cie->augmentation_data_size);
    for (const char *letter = cie->augmentation + 1; *letter && data.left; letter++) {
        if (*letter == 'R')
            return cursor_u8(&data);
        if (*letter == 'L')
            cursor_u8(&data);
        else if (*letter == 'P')
            read_encoded(&data, cursor_u8(&data));
    }
    return data.has_failed ? DW_EH_PE_omit : DW_EH_PE_absptr;
}

static struct cursor loaded_at(Elf *elf, uint64_t address)
{
    return elf_loaded_bytes(elf, address, UINT64_MAX, PF_R);
}

/* The index is of pairs: where a function starts, and where its entry is. */
bool frame_table_find_function(Elf *elf, uint64_t address, struct range *function)
{
    enum {
        PAIR_SIZE = 8,
        ALIGNMENT = 16, /* an entry for the second part of a hand-written function seldom has it */
    };
    Elf_Scn *section = elf_find_section(elf, ".eh_frame_hdr");
    uint64_t base = section ? elf_section_header(section)->sh_addr : 0;
    struct cursor index = section ? loaded_at(elf, base) : cursor_of(NULL, 0);
    struct {
        uint8_t version, table, count, pairs;
    } encodings;
    CURSOR_READ(&index, &encodings);
    read_encoded(&index, encodings.table);
    uint64_t low = 0, high = read_encoded(&index, encodings.count);
    if (encodings.pairs != (DW_EH_PE_datarel | DW_EH_PE_sdata4) || high > index.left / PAIR_SIZE)
        return false;
    while (high - low > 1) {
        uint64_t middle = (low + high) / 2;
        struct cursor pair = cursor_after(index, middle * PAIR_SIZE);
        *(base + cursor_signed(&pair, 4) <= address ? &low : &high) = middle;
    }
    struct cursor pair = cursor_after(index, low * PAIR_SIZE);
    function->start = base + cursor_signed(&pair, 4);
    uint64_t place = base + cursor_signed(&pair, 4) + 2 * sizeof(uint32_t);
    struct cursor entry = loaded_at(elf, place);
    bool is_usual = place + cursor_signed(&entry, 4) == function->start;
    function->end = function->start + cursor_u32(&entry);
    return is_usual && function->start % ALIGNMENT == 0 && range_holds(*function, address);
}

static void list_section(Elf *elf, Elf_Data *data, uint64_t address, bool is_eh_frame,
                         GArray *functions)
{
    const unsigned char *ident = elf64_getehdr(elf)->e_ident;
    Dwarf_Off last_cie = -1, unused;
    uint8_t encoding = DW_EH_PE_omit;
    Dwarf_CFI_Entry entry, cie;

    for (Dwarf_Off offset = 0;
         data && dwarf_next_cfi(ident, data, is_eh_frame, offset, &offset, &entry) == 0;) {
        if (dwarf_cfi_cie_p(&entry))
            continue;
        if (entry.fde.CIE_pointer != last_cie) {
            last_cie = entry.fde.CIE_pointer;
            bool found = dwarf_next_cfi(ident, data, is_eh_frame, last_cie, &unused, &cie) == 0 &&
                         dwarf_cfi_cie_p(&cie);
            encoding = found ? address_encoding(&cie.cie) : DW_EH_PE_omit;
        }
        struct cursor fields = cursor_of(entry.fde.start, entry.fde.end - entry.fde.start);
        uint64_t here = address + (fields.at - (const uint8_t *)data->d_buf);
        uint64_t start = read_encoded(&fields, encoding), size = read_encoded(&fields, encoding);
        if ((encoding & 0x70) == DW_EH_PE_pcrel)
            start += here;
        if (start + size > start)
            g_array_append_val(functions, ((struct range){start, start + size}));
    }
}

void frame_table_list_functions(Elf *elf, GArray *functions)
{
    Elf_Scn *eh_frame = elf_find_section(elf, ".eh_frame");
    if (eh_frame)
        list_section(elf, elf_contents(eh_frame), elf_section_header(eh_frame)->sh_addr, true,
                     functions);
    g_autoptr(GBytes) debug_frame = unpack_debug_frame(elf);
    struct cursor bytes = cursor_of_bytes(debug_frame);
    if (bytes.left)
        list_section(elf, &(Elf_Data){(void *)bytes.at, .d_size = bytes.left}, 0, false, functions);
}
