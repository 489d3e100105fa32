#include "probes/mach_o.h"

#include <errno.h>

#include "base/error.h"
#include "base/mach_o.h"
#include "probes/dof.h"

/* A universal file holds one program for several processors. This finds the first 64-bit one. */
static struct cursor thin(struct cursor file)
{
    guint32 words[2];
    if (!cursor_copy_at(file, 0, words, sizeof words))
        return NO_BYTES;
    if (words[0] == MH_MAGIC_64)
        return file;
    struct fat_arch slice;
    for (guint32 i = 0; GUINT32_FROM_BE(words[0]) == FAT_MAGIC && i < GUINT32_FROM_BE(words[1]) &&
                        cursor_copy_at(file, sizeof words + i * sizeof slice, &slice, sizeof slice);
         i++)
        if (GUINT32_FROM_BE(slice.cpu_type) & CPU_ARCH_ABI64)
            return cursor_part(file, GUINT32_FROM_BE(slice.offset), GUINT32_FROM_BE(slice.size));
    return NO_BYTES;
}

bool is_mach_o(struct cursor file)
{
    return !thin(file).has_failed;
}

struct reader {
    struct cursor program;
    uint64_t bytes_left; /* so that sections cannot list one image again and again */
    const char *path;
    GPtrArray *listing;
    GError **error;
};

static bool damaged(const struct reader *reader)
{
    return FAIL(reader->error, EINVAL, "%s is a damaged Mach-O file, or is cut short",
                reader->path);
}

static bool read_segment(struct reader *reader, struct cursor command)
{
    struct segment_command segment;
    if (!cursor_copy_at(command, 0, &segment, sizeof segment))
        return damaged(reader);
    for (guint32 i = 0; i < segment.sections; i++) {
        struct section_header section;
        if (!cursor_copy_at(command, sizeof segment + i * sizeof section, &section, sizeof section))
            return damaged(reader);
        if ((section.flags & SECTION_TYPE) != S_DTRACE_DOF)
            continue;
        struct cursor image = cursor_part(reader->program, section.offset, section.size);
        if (image.has_failed || section.size > reader->bytes_left)
            return damaged(reader);
        reader->bytes_left -= section.size;
        if (!probes_read_dof(image, reader->path, reader->listing, reader->error))
            return false;
    }
    return true;
}

bool probes_read_mach_o(struct cursor file, const char *path, GPtrArray *listing, GError **error)
{
    struct cursor program = thin(file);
    struct reader reader = {program, program.left, path, listing, error};
    struct mach_header header;
    if (!cursor_copy_at(program, 0, &header, sizeof header) || header.magic != MH_MAGIC_64)
        return damaged(&reader);

    uint64_t offset = sizeof header;
    for (guint32 i = 0; i < header.commands; i++) {
        struct load_command command;
        if (!cursor_copy_at(program, offset, &command, sizeof command) ||
            command.size < sizeof command)
            return damaged(&reader);
        struct cursor whole = cursor_part(program, offset, command.size);
        if (whole.has_failed)
            return damaged(&reader);
        if (command.type == LC_SEGMENT_64 && !read_segment(&reader, whole))
            return false;
        offset += command.size;
    }
    return true;
}
