#include "collect/anchors.h"

#include <elf.h>
#include <stdlib.h>
#include <unistd.h>

#include "trace/handshake.h"

enum {
    MAX_SEGMENTS = 64,
    MAX_NOTES_SIZE = 64 << 10,
    MAX_ANCHORS = 16,
};

struct anchor_note {
    Elf64_Nhdr header;
    char name[(sizeof ANCHOR_NOTE_NAME + 3) / 4 * 4];
    int32_t distance;
};

static void search_notes(int memory, uint64_t address, size_t size, GArray *anchors)
{
    static const struct anchor_note wanted = {
        {sizeof ANCHOR_NOTE_NAME, sizeof wanted.distance, ANCHOR_NOTE_TYPE}, ANCHOR_NOTE_NAME};
    const size_t fixed = offsetof(struct anchor_note, distance);
    g_autofree char *notes = g_malloc(size);
    ssize_t got = pread(memory, notes, size, address);
    const char *note = got >= (ssize_t)sizeof wanted
                           ? memmem(notes, got - sizeof wanted.distance, &wanted, fixed)
                           : NULL;
    if (!note || anchors->len == MAX_ANCHORS)
        return;
    int32_t distance;
    memcpy(&distance, note + fixed, sizeof distance);
    uint64_t anchor = address + (note - notes) + fixed + distance;
    g_array_append_val(anchors, anchor);
}

/* `start` is where the first byte of some file is mapped. */
static void search_file(int memory, uint64_t start, GArray *anchors)
{
    Elf64_Ehdr header;
    if (pread(memory, &header, sizeof header, start) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return;
    Elf64_Phdr segments[MAX_SEGMENTS];
    size_t size = MIN(header.e_phnum, MAX_SEGMENTS) * sizeof *segments;
    if (pread(memory, segments, size, start + header.e_phoff) != (ssize_t)size)
        return;

    const Elf64_Phdr *end = segments + size / sizeof *segments, *first_load = segments;
    while (first_load < end && first_load->p_type != PT_LOAD)
        first_load++;
    if (first_load == end)
        return;
    uint64_t bias = start - (first_load->p_vaddr - first_load->p_offset);
    for (const Elf64_Phdr *segment = segments; segment < end; segment++)
        if (segment->p_type == PT_NOTE)
            search_notes(memory, bias + segment->p_vaddr, MIN(segment->p_memsz, MAX_NOTES_SIZE),
                         anchors);
}

GArray *anchors_find(pid_t pid, int memory)
{
    GArray *anchors = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid);
    g_autofree char *maps = NULL;
    if (!g_file_get_contents(path, &maps, NULL, NULL))
        return anchors;
    /* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
        const char *permissions = strchr(line, ' ');
        if (permissions && permissions[1] == 'r' && strstr(permissions, "p 00000000 ") &&
            strchr(permissions, '/'))
            search_file(memory, strtoull(line, NULL, 16), anchors);
    }
    return anchors;
}
