/*
 * libdw can pair a skeleton with a .dwo file, but it opens whatever the name leads to under our own
 * root, and before 0.191 it knows no packages. So each split unit is found here, and shown to libdw
 * as a file of its own: its parts of the .dwo sections, and the program's addresses and ranges from
 * where the skeleton says that the unit's begin.
 */
#include "elf/split_units.h"

#include <dwarf.h>

#include "process/root.h"

#define LONG_FORMAT UINT32_MAX /* in place of a length: offsets have eight bytes */

enum {
    LAST_OWN_SECTION = DEBUG_RNGLISTS,
    MAX_FOLDERS_UP = 8,
};

/* A .dwo file or a package. */
struct split_file {
    Elf *elf;
    GBytes *sections[LAST_OWN_SECTION + 1];
    GBytes *index; /* of a package */
};

struct split_unit {
    struct split_file *file; /* unless it is in the package */
    struct cursor sections[DEBUG_SECTION_COUNT];
    struct dwarf_view view;
    Dwarf_Die root;
    Dwarf_Half version;
    Dwarf_Addr base;
};

struct split_units {
    int root;
    const char *path;
    const struct cursor *sections;
    struct split_file *package; /* or NULL */
    GPtrArray *open;
};

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

/* DWARF 5 took split units from a GNU extension, and numbered their attributes anew. */
static Dwarf_Word offset_attribute(Dwarf_Die *die, unsigned name, unsigned older_name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute) ?: dwarf_attr(die, older_name, &attribute),
                    &offset);
    return offset;
}

const char *skeleton_link(Dwarf_Die *unit)
{
    return string_attribute(unit, DW_AT_dwo_name) ?: string_attribute(unit, DW_AT_GNU_dwo_name);
}

/* NULL unless it is ELF. It keeps no descriptor, since a program may have thousands of units. */
static struct split_file *open_file(int root, const char *path)
{
    struct elf_image image = {.fd = open_if_regular(root_resolve(root, path))};
    Elf *elf = elf_image_open(&image);
    if (elf)
        elf_cntl(elf, ELF_C_FDDONE);
    elf_image_clear(&image);
    if (!elf)
        return NULL;
    struct split_file *file = g_new0(struct split_file, 1);
    file->elf = elf;
    for (int kind = 0; kind <= LAST_OWN_SECTION; kind++)
        file->sections[kind] = debug_section_unpack(elf, debug_section_find(elf, kind, true));
    file->index = debug_section_unpack(elf, debug_section_next(elf, NULL, "cu_index"));
    return file;
}

static void close_file(struct split_file *file)
{
    for (int kind = 0; kind <= LAST_OWN_SECTION; kind++)
        g_bytes_unref(file->sections[kind]);
    g_bytes_unref(file->index);
    elf_end(file->elf);
    g_free(file);
}

static void close_unit(void *element)
{
    struct split_unit *unit = element;
    dwarf_view_close(&unit->view);
    g_clear_pointer(&unit->file, close_file);
    g_free(unit);
}

struct split_units *split_units_new(int root, const char *path,
                                    const struct cursor sections[DEBUG_SECTION_COUNT])
{
    struct split_units *units = g_new(struct split_units, 1);
    *units = (struct split_units){root, path, sections,
                                  .open = g_ptr_array_new_with_free_func(close_unit)};
    const char *const places[] = {"", "/usr/lib/debug"};
    for (size_t i = 0; i < G_N_ELEMENTS(places) && !units->package; i++) {
        g_autofree char *package = g_strconcat(places[i], path, ".dwp", NULL);
        units->package = open_file(root, package);
    }
    return units;
}

void split_units_free(struct split_units *units)
{
    g_ptr_array_unref(units->open);
    g_clear_pointer(&units->package, close_file);
    g_free(units);
}

static uint32_t word_at(struct cursor words, uint64_t index)
{
    words = cursor_after(words, index * sizeof(uint32_t));
    return cursor_u32(&words);
}

/* The number, from 1, of a unit's row in the hash table of a package; or 0. */
static uint32_t find_row(struct cursor ids, struct cursor rows, uint32_t slots, uint64_t id)
{
    uint64_t mask = slots - 1, slot = id & mask, step = (id >> 32 & mask) | 1, found;
    for (uint32_t tries = 0; tries < slots && word_at(rows, slot); tries++) {
        if (CURSOR_READ_AT(ids, slot * sizeof id, &found) && found == id)
            return word_at(rows, slot);
        slot = (slot + step) & mask;
    }
    return 0;
}

/* The section that a column of a package's index is for, or -1 if it is not needed. */
static int kind_of_column(uint32_t version, uint32_t column)
{
    return column == DW_SECT_INFO                       ? DEBUG_INFO
           : column == DW_SECT_ABBREV                   ? DEBUG_ABBREV
           : column == DW_SECT_STR_OFFSETS              ? DEBUG_STR_OFFSETS
           : column == DW_SECT_RNGLISTS && version == 5 ? DEBUG_RNGLISTS
                                                        : -1;
}

/* A package's units share its strings, and its index gives each a part of the other sections. */
static bool take_from_package(struct split_unit *unit, const struct split_file *package,
                              uint64_t id)
{
    struct cursor index = cursor_of_bytes(package->index);
    struct {
        uint32_t version, columns, units, slots;
    } header;
    if (!CURSOR_READ(&index, &header) || (header.version != 2 && header.version != 5))
        return false;
    struct cursor ids = cursor_split(&index, (uint64_t)header.slots * sizeof id);
    struct cursor rows = cursor_split(&index, (uint64_t)header.slots * sizeof(uint32_t));
    struct cursor columns = cursor_split(&index, (uint64_t)header.columns * sizeof(uint32_t));
    uint32_t row = index.has_failed ? 0 : find_row(ids, rows, header.slots, id);
    uint64_t cells = (uint64_t)header.units * header.columns;
    if (row == 0 || row > header.units || cells > index.left / (2 * sizeof(uint32_t)))
        return false;

    unit->sections[DEBUG_STR] = cursor_of_bytes(package->sections[DEBUG_STR]);
    for (uint32_t column = 0; column < header.columns; column++) {
        int kind = kind_of_column(header.version, word_at(columns, column));
        uint64_t cell = (uint64_t)(row - 1) * header.columns + column;
        if (kind >= 0)
            unit->sections[kind] = cursor_part(cursor_of_bytes(package->sections[kind]),
                                               word_at(index, cell), word_at(index, cells + cell));
    }
    return true;
}

static uint64_t id_of(Dwarf_CU *unit)
{
    uint64_t id = 0;
    dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    return id;
}

/* A unit from another build would give wrong names, so it must have the skeleton's id. */
static bool find_root(struct split_unit *unit, uint64_t id)
{
    uint8_t type;
    dwarf_view_open(&unit->view, unit->sections);
    for (Dwarf_CU *each = NULL; dwarf_get_units(unit->view.dwarf, each, &each, &unit->version,
                                                &type, &unit->root, NULL) == 0;)
        if ((type == DW_UT_split_compile || type == DW_UT_skeleton) && id_of(each) == id)
            return true;
    dwarf_view_close(&unit->view);
    return false;
}

/* GCC gives each type unit a section of the same name. */
static bool take_from_file(struct split_unit *unit, struct split_file *file, uint64_t id)
{
    Elf_Scn *info = debug_section_find(file->elf, DEBUG_INFO, true);
    while (info) {
        for (int kind = 0; kind <= LAST_OWN_SECTION; kind++)
            unit->sections[kind] = cursor_of_bytes(file->sections[kind]);
        if (find_root(unit, id))
            return true;
        info = debug_section_next(file->elf, info, "info.dwo");
        g_bytes_unref(file->sections[DEBUG_INFO]);
        file->sections[DEBUG_INFO] = debug_section_unpack(file->elf, info);
    }
    return false;
}

/*
 * Where it was written; then, for a build that has been moved or that hides its folder, beside the
 * program and from each folder above that.
 */
static GPtrArray *list_places(const struct split_units *units, Dwarf_Die *skeleton)
{
    GPtrArray *places = g_ptr_array_new_with_free_func(g_free);
    const char *name = skeleton_link(skeleton);
    const char *built_in = string_attribute(skeleton, DW_AT_comp_dir) ?: "";
    g_autofree char *folder = g_path_get_dirname(units->path);
    g_autofree char *last_name = g_path_get_basename(name);
    g_autofree char *written =
        g_build_filename(g_path_is_absolute(name) ? "" : built_in, name, NULL);
    bool is_known = g_path_is_absolute(written);
    if (is_known)
        g_ptr_array_add(places, g_strdup(written));
    g_ptr_array_add(places, g_build_filename(folder, last_name, NULL));
    for (int up = 0; up < MAX_FOLDERS_UP && !g_path_is_absolute(name); up++) {
        g_ptr_array_add(places, g_build_filename(folder, is_known ? name : written, NULL));
        char *slash = strrchr(folder, '/');
        if (!slash || slash == folder)
            break;
        *slash = '\0';
    }
    return places;
}

static char *explain(const struct split_units *units, const char *sought, const char *mismatched)
{
    g_autofree char *program = g_path_get_basename(units->path);
    g_autofree char *package = g_strconcat(units->path, ".dwp", NULL);
    mismatched = mismatched ?: units->package ? package : NULL;
    return g_strdup_printf(
        "inlined calls in %s may be left out: %s %s; put this build's .dwo files "
        "or %s.dwp beside it",
        program, mismatched ?: sought,
        mismatched ? "does not match it" : "is missing or unreadable", program);
}

struct split_unit *split_unit_open(struct split_units *units, Dwarf_Die *skeleton, char **problem)
{
    struct split_unit *unit = g_new0(struct split_unit, 1);
    uint64_t id = id_of(skeleton->cu);
    dwarf_lowpc(skeleton, &unit->base);
    unit->sections[DEBUG_ADDR] =
        cursor_after(units->sections[DEBUG_ADDR],
                     offset_attribute(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base));
    unit->sections[DEBUG_RANGES] =
        cursor_after(units->sections[DEBUG_RANGES],
                     offset_attribute(skeleton, DW_AT_GNU_ranges_base, DW_AT_GNU_ranges_base));
    bool is_found =
        units->package && take_from_package(unit, units->package, id) && find_root(unit, id);

    g_autoptr(GPtrArray) places = list_places(units, skeleton);
    const char *mismatched = NULL;
    for (guint i = 0; i < places->len && !is_found; i++) {
        unit->file = open_file(units->root, places->pdata[i]);
        is_found = unit->file && take_from_file(unit, unit->file, id);
        if (unit->file && !is_found) {
            mismatched = mismatched ?: places->pdata[i];
            g_clear_pointer(&unit->file, close_file);
        }
    }
    if (!is_found) {
        *problem = explain(units, places->pdata[0], mismatched);
        close_unit(unit);
        return NULL;
    }
    g_ptr_array_add(units->open, unit);
    return unit;
}

Dwarf_Die split_unit_root(const struct split_unit *unit)
{
    return unit->root;
}

/* Where a list of DWARF 5 starts in its section, or 0. A table after the header has the offsets. */
static ptrdiff_t find_list(const struct split_unit *unit, Dwarf_Attribute *ranges)
{
    struct cursor section = unit->sections[DEBUG_RNGLISTS];
    size_t width = word_at(section, 0) == LONG_FORMAT ? sizeof(uint64_t) : sizeof(uint32_t);
    size_t table = width == sizeof(uint64_t) ? 20 : 12;
    Dwarf_Word number;
    if (dwarf_formudata(ranges, &number) != 0 || number >= section.left)
        return 0;
    if (dwarf_whatform(ranges) != DW_FORM_rnglistx)
        return (ptrdiff_t)number;
    struct cursor entry = cursor_after(section, table + number * width);
    uint64_t offset = cursor_unsigned(&entry, width);
    return entry.has_failed || offset >= section.left ? 0 : (ptrdiff_t)(table + offset);
}

/* libdw takes the base to be zero at the start of a list, and takes ours anywhere else. */
ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t at,
                            Dwarf_Addr *base, struct range *range)
{
    Dwarf_Attribute list;
    if (at != 0 || !dwarf_attr(die, DW_AT_ranges, &list))
        return dwarf_ranges(die, at, base, &range->start, &range->end);
    if (unit->version >= 5) {
        *base = unit->base;
        at = find_list(unit, &list);
        return at ? dwarf_ranges(die, at, base, &range->start, &range->end) : 0;
    }
    /* An older list may be at offset 0, but all its entries count from the base. */
    at = dwarf_ranges(die, 0, base, &range->start, &range->end);
    if (at > 1 && *base == 0) {
        *base = unit->base;
        *range = (struct range){range->start + *base, range->end + *base};
    }
    return at;
}
