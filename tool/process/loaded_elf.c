#include "process/loaded_elf.h"

#include <string.h>
#include <unistd.h>

#include "base/cursor.h"

enum {
    MAX_SEGMENTS = 256,
    MAX_NOTES_SIZE = 64 << 10,
    MAX_FOUND = 256,
};

static bool read_all(int memory, uint64_t address, void *bytes, size_t size)
{
    return pread(memory, bytes, size, address) == (ssize_t)size;
}

GArray *loaded_segments(int memory, uint64_t start)
{
    GArray *segments = g_array_new(FALSE, FALSE, sizeof(Elf64_Phdr));
    Elf64_Ehdr file;
    if (!read_all(memory, start, &file, sizeof file) ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_ident[EI_CLASS] != ELFCLASS64)
        return segments;
    g_array_set_size(segments, MIN(file.e_phnum, MAX_SEGMENTS));
    if (!read_all(memory, start + file.e_phoff, segments->data, segments->len * sizeof(Elf64_Phdr)))
        g_array_set_size(segments, 0);
    return segments;
}

struct search {
    int memory;
    const char *owner;
    GArray *found;
};

static void search_segment(struct search *search, uint64_t address, const Elf64_Phdr *segment)
{
    size_t size = MIN(segment->p_filesz, MAX_NOTES_SIZE), mask = segment->p_align == 8 ? 7 : 3;
    g_autofree char *notes = g_malloc(size);
    if (!read_all(search->memory, address, notes, size))
        return;
    struct cursor rest = cursor_of(notes, size);
    for (Elf64_Nhdr note; search->found->len < MAX_FOUND && CURSOR_READ(&rest, &note);) {
        struct cursor owner = cursor_split(&rest, note.n_namesz);
        cursor_take(&rest, (rest.left - size) & mask);
        size_t contents = size - rest.left;
        struct cursor description = cursor_split(&rest, note.n_descsz);
        cursor_take(&rest, (rest.left - size) & mask);
        int64_t distance = cursor_signed(&description, note.n_descsz >= 8 ? 8 : 4);
        if (description.has_failed || g_strcmp0(cursor_string(&owner), search->owner) != 0 ||
            owner.left)
            continue;
        g_array_append_val(search->found,
                           ((struct pointer_note){note.n_type, address + contents + distance}));
    }
}

static void search_file(struct search *search, uint64_t start)
{
    g_autoptr(GArray) segments = loaded_segments(search->memory, start);
    const Elf64_Phdr *all = (const Elf64_Phdr *)segments->data;
    guint first = 0;
    while (first < segments->len && all[first].p_type != PT_LOAD)
        first++;
    if (first == segments->len)
        return;
    uint64_t bias = start - (all[first].p_vaddr - all[first].p_offset);
    for (guint i = 0; i < segments->len; i++)
        if (all[i].p_type == PT_NOTE)
            search_segment(search, bias + all[i].p_vaddr, &all[i]);
}

GArray *loaded_pointer_notes(int memory, const GArray *mappings, const char *owner)
{
    struct search search = {memory, owner, g_array_new(FALSE, FALSE, sizeof(struct pointer_note))};
    const struct mapping *header = NULL;
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        if (mapping->path[0] == '/' && mapping->offset == 0)
            header = mapping;
        if (header && mapping->executable && mapping->inode == header->inode &&
            mapping->device == header->device)
            search_file(&search, g_steal_pointer(&header)->start);
    }
    return search.found;
}
