/*
 * libdw's own look-ups need .debug_aranges, which LLVM does not write, and then search a whole unit
 * for each address; a runtime's image may have units of many megabytes. So units and their
 * functions are indexed here, each when it is first needed.
 */
#include "elf/lines.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include "base/ranges.h"
#include "elf/debug_file.h"
#include "elf/demangle.h"
#include "elf/frame_table.h"
#include "profile/frame.h"

enum {
    MAX_NESTING = 256
};

struct indexed {
    struct range range;
    Dwarf_Die die;
};

struct lines {
    Elf *elf;
    Dwarf *dwarf;
    GArray *units;         /* of struct indexed */
    GHashTable *functions; /* a unit to an array of struct indexed */

    struct elf_image shared_image;
    Elf *shared_elf;
    Dwarf *shared;
};

static void index_ranges(GArray *index, Dwarf_Die *die)
{
    struct indexed entry = {.die = *die};
    Dwarf_Addr base;
    for (ptrdiff_t at = 0;
         (at = dwarf_ranges(die, at, &base, &entry.range.start, &entry.range.end)) > 0;)
        if (entry.range.start != 0) /* the linker leaves discarded functions at zero */
            g_array_append_val(index, entry);
}

/*
 * dwz moves what files share into a file that they name. libdw would open any path that it finds
 * there, so it is always given one: the right one, or an empty one.
 */
static void open_shared_part(struct lines *lines, int root)
{
    const char *path;
    const void *id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(lines->dwarf, &path, &id);
    if (size <= 0)
        return;
    g_autoptr(GBytes) build_id = g_bytes_new(id, size);
    lines->shared_image = debug_file_with_id(build_id, root, path);
    if (lines->shared_image.fd < 0)
        lines->shared_image = debug_file_download(build_id);
    for (int attempt = 0; attempt < 2 && !lines->shared; attempt++) {
        if (attempt > 0) {
            elf_end(lines->shared_elf);
            elf_image_clear(&lines->shared_image);
            lines->shared_image = frame_table_wrap(".debug_frame", 0, &size, sizeof size);
        }
        lines->shared_elf = elf_image_open(&lines->shared_image);
        lines->shared =
            lines->shared_elf ? dwarf_begin_elf(lines->shared_elf, DWARF_C_READ, NULL) : NULL;
    }
    dwarf_setalt(lines->dwarf, lines->shared);
}

struct lines *lines_open(const struct elf_image *image, int root)
{
    g_autoptr(Elf) elf = elf_image_open(image);
    Dwarf *dwarf = elf && elf_find_section(elf, ".debug_info")
                       ? dwarf_begin_elf(elf, DWARF_C_READ, NULL)
                       : NULL;
    if (!dwarf)
        return NULL;

    struct lines *lines = g_new(struct lines, 1);
    *lines = (struct lines){
        g_steal_pointer(&elf), dwarf, g_array_new(FALSE, FALSE, sizeof(struct indexed)),
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref), NO_ELF_IMAGE};
    open_shared_part(lines, root);
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        index_ranges(lines->units, &die);
    ranges_sort(lines->units);
    return lines;
}

void lines_close(struct lines *lines)
{
    g_array_unref(lines->units);
    g_hash_table_unref(lines->functions);
    dwarf_end(lines->dwarf);
    elf_end(lines->elf);
    dwarf_end(lines->shared);
    elf_end(lines->shared_elf);
    elf_image_clear(&lines->shared_image);
    g_free(lines);
}

static void index_functions(GArray *index, Dwarf_Die *scope, unsigned nesting)
{
    Dwarf_Die die;
    if (nesting > MAX_NESTING || dwarf_child(scope, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            index_ranges(index, &die);
        else if (tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_structure_type ||
                 tag == DW_TAG_class_type)
            index_functions(index, &die, nesting + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static const struct indexed *find_function(struct lines *lines, Dwarf_Die *unit, uint64_t address)
{
    GArray *index = g_hash_table_lookup(lines->functions, unit->cu);
    if (!index) {
        index = g_array_new(FALSE, FALSE, sizeof(struct indexed));
        index_functions(index, unit, 0);
        ranges_sort(index);
        g_hash_table_insert(lines->functions, unit->cu, index);
    }
    return ranges_find(index, address);
}

/* Moves to the block or inlined call within a scope that holds the address. */
static bool descend(Dwarf_Die *scope, uint64_t address)
{
    if (dwarf_child(scope, scope) != 0)
        return false;
    while (dwarf_haspc(scope, address) <= 0)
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
static char *declaring_file(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Die unit;
    Dwarf_Files *files;
    Dwarf_Half version;
    if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &number) !=
            0 ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (number == 0 && version < 5) || dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return full_path(&unit, dwarf_filesrc(files, number, NULL, NULL));
}

static struct source_line describe(Dwarf_Die *function)
{
    const char *linked = string_attribute(function, DW_AT_linkage_name);
    struct source_line line = {.home = declaring_file(function)};
    if (linked && (g_str_has_prefix(linked, "_Z") || g_str_has_prefix(linked, "_R"))) {
        line.function = demangle(linked, false);
        line.parameters = demangle_parameters(linked);
    } else {
        line.function = tidy_name(g_strdup(string_attribute(function, DW_AT_name)));
    }
    return line;
}

static void place_last(GArray *found, Dwarf_Die *unit, const char *file, uint32_t line)
{
    struct source_line *last = &g_array_index(found, struct source_line, found->len - 1);
    last->file = full_path(unit, file);
    last->line = line;
}

static void add_inlined_calls(Dwarf_Die *unit, Dwarf_Die scope, uint64_t address, GArray *found)
{
    Dwarf_Files *files = NULL;
    dwarf_getsrcfiles(unit, &files, NULL);
    for (unsigned nesting = 0; nesting < MAX_NESTING && descend(&scope, address); nesting++) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        struct source_line callee = describe(&scope);
        if (!callee.function)
            callee.function = g_strdup("[inlined]");
        place_last(found, unit,
                   dwarf_filesrc(files, number_attribute(&scope, DW_AT_call_file), NULL, NULL),
                   number_attribute(&scope, DW_AT_call_line));
        g_array_append_val(found, callee);
    }
}

void lines_at(struct lines *lines, uint64_t address, GArray *found)
{
    const struct indexed *in_unit = ranges_find(lines->units, address);
    if (!in_unit)
        return;
    Dwarf_Die unit = in_unit->die;
    const struct indexed *function = find_function(lines, &unit, address);
    Dwarf_Die outermost = function ? function->die : unit;
    struct source_line first = function ? describe(&outermost) : (struct source_line){0};
    g_array_append_val(found, first);
    if (function)
        add_inlined_calls(&unit, outermost, address, found);

    Dwarf_Line *row = dwarf_getsrc_die(&unit, address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0)
        place_last(found, &unit, dwarf_linesrc(row, NULL, NULL), line);
}
