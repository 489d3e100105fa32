/*
 * libdw's own look-ups need .debug_aranges, which LLVM does not write, and then search a whole unit
 * for each address; a runtime's image may have units of many megabytes. So units and their
 * functions are indexed here, each when it is first needed.
 */
#include "elf/lines.h"

#include <dwarf.h>

#include "base/ranges.h"
#include "elf/debug_file.h"
#include "elf/demangle.h"
#include "elf/mangling.h"
#include "elf/split_units.h"
#include "profile/frame.h"

enum {
    MAX_NESTING = 256
};

struct indexed {
    struct range range;
    Dwarf_Die die;
};

/* A unit that has been asked about. */
struct unit {
    Dwarf_Die die;
    struct split_unit *split; /* or NULL */
    GArray *functions;        /* of struct indexed */
    Dwarf_Files *files;
    Dwarf_Lines *rows;
    size_t row_count;
};

struct dwarf_file {
    Elf *elf;
    GBytes *unpacked[DEBUG_SECTION_COUNT];
    struct cursor sections[DEBUG_SECTION_COUNT];
    struct dwarf_view view;
};

struct lines {
    int root;
    const char *path;
    struct dwarf_file own, shared;
    struct elf_image shared_image;
    GArray *extents;                 /* of struct indexed, for units */
    GHashTable *units;               /* a Dwarf_CU to its struct unit */
    struct split_units *split_units; /* NULL until one is needed */
};

static ptrdiff_t next_range(const struct split_unit *split, Dwarf_Die *die, ptrdiff_t at,
                            Dwarf_Addr *base, struct range *range)
{
    return split ? split_unit_ranges(split, die, at, base, range)
                 : dwarf_ranges(die, at, base, &range->start, &range->end);
}

static void index_ranges(GArray *index, const struct split_unit *split, Dwarf_Die *die)
{
    struct indexed entry = {.die = *die};
    Dwarf_Addr base;
    for (ptrdiff_t at = 0; (at = next_range(split, die, at, &base, &entry.range)) > 0;)
        if (entry.range.start != 0) /* the linker leaves discarded functions at zero */
            g_array_append_val(index, entry);
}

static bool holds(const struct unit *unit, Dwarf_Die *die, uint64_t address)
{
    struct range range;
    Dwarf_Addr base;
    for (ptrdiff_t at = 0; (at = next_range(unit->split, die, at, &base, &range)) > 0;)
        if (range_holds(range, address))
            return true;
    return false;
}

/* Returns the name of a section that it could not unpack, or NULL. */
static const char *open_file(struct dwarf_file *file, const struct elf_image *image)
{
    file->elf = elf_image_open(image);
    for (int kind = 0; file->elf && kind < DEBUG_FRAME; kind++) {
        Elf_Scn *section = debug_section_find(file->elf, kind, false);
        file->unpacked[kind] = debug_section_unpack(file->elf, section);
        file->sections[kind] = cursor_of_bytes(file->unpacked[kind]);
        if (section && !file->unpacked[kind])
            return elf_section_name(file->elf, section);
    }
    if (file->elf)
        dwarf_view_open(&file->view, file->sections);
    return NULL;
}

static void close_file(struct dwarf_file *file)
{
    dwarf_view_close(&file->view);
    for (int kind = 0; kind < DEBUG_SECTION_COUNT; kind++)
        g_bytes_unref(file->unpacked[kind]);
    elf_end(file->elf);
}

/* dwz moves what files share into a file that they name, by a path and a build id. */
static void open_shared_part(struct lines *lines, char **problem)
{
    const Elf_Data *data = elf_contents(elf_find_section(lines->own.elf, ".gnu_debugaltlink"));
    struct cursor link = data ? cursor_of(data->d_buf, data->d_size) : NO_BYTES;
    const char *path = cursor_string(&link);
    if (link.left == 0)
        return;
    g_autoptr(GBytes) build_id = g_bytes_new(link.at, link.left);
    lines->shared_image = debug_file_with_id(build_id, lines->root, path);
    if (lines->shared_image.fd < 0)
        lines->shared_image = debug_file_download(build_id, problem);
    open_file(&lines->shared, &lines->shared_image);
    if (lines->shared.view.dwarf)
        dwarf_setalt(lines->own.view.dwarf, lines->shared.view.dwarf);
}

static void free_unit(void *unit)
{
    g_array_unref(((struct unit *)unit)->functions);
    g_free(unit);
}

struct lines *lines_open(const struct elf_image *image, int root, const char *path, char **problem)
{
    g_autoptr(Elf) elf = elf_image_open(image);
    if (!elf || !debug_section_find(elf, DEBUG_INFO, false))
        return NULL;
    struct lines *lines = g_new(struct lines, 1);
    *lines = (struct lines){root, path, .shared_image = NO_ELF_IMAGE,
                            g_array_new(FALSE, FALSE, sizeof(struct indexed)),
                            g_hash_table_new_full(NULL, NULL, NULL, free_unit)};
    const char *damaged = open_file(&lines->own, image);
    if (damaged && !*problem)
        *problem = g_strdup_printf("%s has no lines or inlined calls: its %s is damaged, or is "
                                   "compressed with neither zlib nor zstd",
                                   path, damaged);
    Dwarf *dwarf = lines->own.view.dwarf;
    if (!dwarf) {
        lines_close(lines);
        return NULL;
    }
    open_shared_part(lines, problem);
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        index_ranges(lines->extents, NULL, &die);
    ranges_sort(lines->extents);
    return lines;
}

void lines_close(struct lines *lines)
{
    g_array_unref(lines->extents);
    g_hash_table_unref(lines->units);
    g_clear_pointer(&lines->split_units, split_units_free);
    close_file(&lines->own);
    close_file(&lines->shared);
    elf_image_clear(&lines->shared_image);
    g_free(lines);
}

static void index_functions(struct unit *unit, Dwarf_Die *scope, unsigned nesting)
{
    Dwarf_Die die;
    if (nesting > MAX_NESTING || dwarf_child(scope, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            index_ranges(unit->functions, unit->split, &die);
        else if (tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_structure_type ||
                 tag == DW_TAG_class_type)
            index_functions(unit, &die, nesting + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

/*
 * LLVM may leave the inlined calls in a skeleton too. In DWARF 4, libdw then takes it for the split
 * unit, which has no lines; so a skeleton's are asked for by their offset.
 */
static void read_skeleton_lines(Dwarf *dwarf, struct unit *unit)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (dwarf_formudata(dwarf_attr(&unit->die, DW_AT_stmt_list, &attribute), &offset) != 0 ||
        dwarf_next_lines(dwarf, offset, &(Dwarf_Off){0}, &(Dwarf_CU *){NULL}, &unit->files, NULL,
                         &unit->rows, &unit->row_count) != 0)
        unit->row_count = 0;
}

static void open_split_part(struct lines *lines, struct unit *unit, char **problem)
{
    if (!g_path_is_absolute(lines->path)) /* a JIT's object, beside which there is nothing */
        return;
    if (!lines->split_units)
        lines->split_units = split_units_new(lines->root, lines->path, lines->own.sections);
    g_autofree char *reason = NULL;
    unit->split = split_unit_open(lines->split_units, &unit->die, &reason);
    *problem = *problem ?: g_steal_pointer(&reason);
}

static struct unit *open_unit(struct lines *lines, Dwarf_Die die, char **problem)
{
    struct unit *unit = g_new(struct unit, 1);
    *unit = (struct unit){die, .functions = g_array_new(FALSE, FALSE, sizeof(struct indexed))};
    if (skeleton_link(&die)) {
        read_skeleton_lines(lines->own.view.dwarf, unit);
        open_split_part(lines, unit, problem);
    } else if (dwarf_getsrclines(&die, &unit->rows, &unit->row_count) == 0) {
        dwarf_getsrcfiles(&die, &unit->files, NULL);
    }
    Dwarf_Die root = unit->split ? split_unit_root(unit->split) : die;
    index_functions(unit, &root, 0);
    ranges_sort(unit->functions);
    g_hash_table_insert(lines->units, die.cu, unit);
    return unit;
}

/* Moves to the block or inlined call within a scope that holds the address. */
static bool descend(const struct unit *unit, Dwarf_Die *scope, uint64_t address)
{
    if (dwarf_child(scope, scope) != 0)
        return false;
    while (!holds(unit, scope, address))
        if (dwarf_siblingof(scope, scope) != 0)
            return false;
    return true;
}

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
    return number;
}

static char *full_path(Dwarf_Die *unit, const char *file)
{
    const char *folder = string_attribute(unit, DW_AT_comp_dir);
    if (file && folder && g_path_is_absolute(folder))
        return g_canonicalize_filename(file, folder);
    return g_strdup(file && g_str_has_prefix(file, "./") ? file + 2 : file);
}

/* dwarf_decl_file() takes file 0 for none, though DWARF 5 counts from there. */
static char *declaring_file(struct unit *unit, Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Die declarer;
    Dwarf_Files *files;
    Dwarf_Half version;
    if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &number) !=
            0 ||
        !dwarf_cu_die(attribute.cu, &declarer, &version, NULL, NULL, NULL, NULL, NULL) ||
        (number == 0 && version < 5))
        return NULL;
    if (attribute.cu == function->cu)
        return full_path(&unit->die, dwarf_filesrc(unit->files, number, NULL, NULL));
    if (skeleton_link(&unit->die) || dwarf_getsrcfiles(&declarer, &files, NULL) != 0)
        return NULL;
    return full_path(&declarer, dwarf_filesrc(files, number, NULL, NULL));
}

static struct source_line describe(struct unit *unit, Dwarf_Die *function)
{
    const char *linked = string_attribute(function, DW_AT_linkage_name);
    struct source_line line = {.home = declaring_file(unit, function)};
    if (linked && (g_str_has_prefix(linked, "_Z") || g_str_has_prefix(linked, "_R"))) {
        line.function = demangle(linked, false);
        line.parameters = mangling_parameters(linked);
    } else {
        line.function = tidy_name(g_strdup(string_attribute(function, DW_AT_name)));
    }
    return line;
}

static void place_last(GArray *found, struct unit *unit, const char *file, uint32_t line)
{
    struct source_line *last = &g_array_index(found, struct source_line, found->len - 1);
    last->file = full_path(&unit->die, file);
    last->line = line;
}

static void add_inlined_calls(struct unit *unit, Dwarf_Die scope, uint64_t address, GArray *found)
{
    for (unsigned nesting = 0; nesting < MAX_NESTING && descend(unit, &scope, address); nesting++) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        struct source_line callee = describe(unit, &scope);
        if (!callee.function)
            callee.function = g_strdup("[inlined]");
        Dwarf_Word file = number_attribute(&scope, DW_AT_call_file);
        place_last(found, unit, dwarf_filesrc(unit->files, file, NULL, NULL),
                   number_attribute(&scope, DW_AT_call_line));
        g_array_append_val(found, callee);
    }
}

/* The last row that starts at or before the address, unless that ends a sequence. */
static Dwarf_Line *find_row(const struct unit *unit, uint64_t address)
{
    size_t low = 0, high = unit->row_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        Dwarf_Addr start = 0;
        dwarf_lineaddr(dwarf_onesrcline(unit->rows, middle), &start);
        if (start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    Dwarf_Line *row = low > 0 ? dwarf_onesrcline(unit->rows, low - 1) : NULL;
    bool is_end;
    return dwarf_lineendsequence(row, &is_end) == 0 && !is_end ? row : NULL;
}

void lines_at(struct lines *lines, uint64_t address, GArray *found, char **problem)
{
    const struct indexed *extent = ranges_find(lines->extents, address);
    if (!extent)
        return;
    struct unit *unit =
        g_hash_table_lookup(lines->units, extent->die.cu) ?: open_unit(lines, extent->die, problem);
    const struct indexed *function = ranges_find(unit->functions, address);
    Dwarf_Die outermost = function ? function->die : unit->die;
    struct source_line first = function ? describe(unit, &outermost) : (struct source_line){0};
    g_array_append_val(found, first);
    if (function)
        add_inlined_calls(unit, outermost, address, found);

    Dwarf_Line *row = find_row(unit, address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0)
        place_last(found, unit, dwarf_linesrc(row, NULL, NULL), line);
}
