#include "elf/debug_sections.h"

#include <zstd.h>

#define GNU_MAGIC "ZLIB"

enum {
    COMPRESSED_WITH_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which libelf learnt in 0.189 */
    MAX_RATIO = 1032,         /* zlib's best, to which libelf holds a section */
    ALWAYS_PLAUSIBLE = 64 << 20,
    MAX_NAME = 24,
};

static const char *const names[DEBUG_SECTION_COUNT] = {
    [DEBUG_INFO] = "info",         [DEBUG_ABBREV] = "abbrev",
    [DEBUG_STR] = "str",           [DEBUG_STR_OFFSETS] = "str_offsets",
    [DEBUG_RNGLISTS] = "rnglists", [DEBUG_RANGES] = "ranges",
    [DEBUG_ADDR] = "addr",         [DEBUG_LINE] = "line",
    [DEBUG_LINE_STR] = "line_str", [DEBUG_TYPES] = "types",
    [DEBUG_FRAME] = "frame",
};

static const char *after(const char *text, const char *prefix)
{
    return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}

Elf_Scn *debug_section_next(Elf *elf, Elf_Scn *section, const char *name)
{
    while ((section = elf_nextscn(elf, section))) {
        const char *whole = elf_section_name(elf, section);
        if (g_strcmp0(after(whole, ".debug_") ?: after(whole, ".zdebug_"), name) != 0)
            continue;
        const section_header *header = elf_section_header(section);
        if (header->sh_type != SHT_NOBITS && header->sh_size > 0 && !(header->sh_flags & SHF_GROUP))
            break;
    }
    return section;
}

Elf_Scn *debug_section_find(Elf *elf, enum debug_section kind, bool is_split)
{
    g_autofree char *name = g_strconcat(names[kind], is_split ? ".dwo" : "", NULL);
    return debug_section_next(elf, NULL, name);
}

static GBytes *unpack_zstd(struct cursor packed, uint64_t size)
{
    bool is_plausible = size <= ALWAYS_PLAUSIBLE || size / MAX_RATIO <= packed.left;
    g_autofree void *bytes = is_plausible ? g_try_malloc(size) : NULL;
    if (!bytes || ZSTD_decompress(bytes, size, packed.at, packed.left) != size)
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

GBytes *debug_section_unpack(Elf *elf, Elf_Scn *section)
{
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    if (!data)
        return NULL;
    struct cursor stored = cursor_of(data->d_buf, data->d_size);
    Elf64_Chdr packing;
    char magic[sizeof GNU_MAGIC - 1];
    if (elf_section_header(section)->sh_flags & SHF_COMPRESSED) {
        if (CURSOR_READ(&stored, &packing) && packing.ch_type == COMPRESSED_WITH_ZSTD)
            return unpack_zstd(stored, packing.ch_size);
    } else if (g_str_has_prefix(elf_section_name(elf, section), ".zdebug_")) {
        /* It keeps that name once it has been unpacked. */
        if (CURSOR_READ(&stored, &magic) && memcmp(magic, GNU_MAGIC, sizeof magic) == 0 &&
            elf_compress_gnu(section, 0, 0) < 0)
            return NULL;
    }
    data = elf_contents(section);
    return data ? g_bytes_new_static(data->d_buf, data->d_size) : NULL;
}

/* A file whose sections have names and are empty. */
static struct elf_image make_headers(void)
{
    struct headers {
        Elf64_Ehdr file;
        Elf64_Shdr none, of_names, sections[DEBUG_SECTION_COUNT];
        char names[1 + DEBUG_SECTION_COUNT][MAX_NAME];
    } headers = {
        .file = elf_header_for_sections(2 + DEBUG_SECTION_COUNT),
        .of_names = {.sh_type = SHT_STRTAB,
                     .sh_offset = offsetof(struct headers, names),
                     .sh_size = sizeof headers.names},
    };
    for (int i = 0; i < DEBUG_SECTION_COUNT; i++) {
        headers.sections[i] = (Elf64_Shdr){.sh_name = (1 + i) * MAX_NAME, .sh_type = SHT_PROGBITS};
        g_snprintf(headers.names[1 + i], MAX_NAME, ".debug_%s", names[i]);
    }
    return (struct elf_image){.fd = -1, .bytes = g_bytes_new(&headers, sizeof headers)};
}

bool dwarf_view_open(struct dwarf_view *view, const struct cursor sections[DEBUG_SECTION_COUNT])
{
    *view = (struct dwarf_view){.headers = make_headers()};
    view->elf = elf_image_open(&view->headers);
    for (int i = 0; i < DEBUG_SECTION_COUNT; i++) {
        struct cursor bytes = sections[i];
        /* libdw would follow a last string past the end. */
        while ((i == DEBUG_STR || i == DEBUG_LINE_STR) && bytes.left && bytes.at[bytes.left - 1])
            bytes.left--;
        Elf_Data *data = elf_getdata(elf_getscn(view->elf, 2 + i), NULL);
        if (data) {
            data->d_buf = (void *)bytes.at;
            data->d_size = bytes.left;
        }
    }
    view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
    if (!view->dwarf)
        dwarf_view_close(view);
    return view->dwarf;
}

void dwarf_view_close(struct dwarf_view *view)
{
    dwarf_end(view->dwarf);
    elf_end(view->elf);
    g_clear_pointer(&view->headers.bytes, g_bytes_unref);
    *view = (struct dwarf_view){0};
}
