#include "probes/dof.h"

#include <errno.h>

#include "base/error.h"
#include "probe/dof_format.h"

enum {
    STRING_MAX = 128, /* the kernel's limit on the longest kind of name, with its NUL */
};

struct reader {
    struct cursor image;
    struct usp_dof_header header;
    size_t probes_left; /* or providers that share their probes could make a listing of any size */
    const char *path;
    GPtrArray *listing;
};

bool is_dof(struct cursor file)
{
    char magic[sizeof USP_DOF_MAGIC - 1];
    return cursor_copy_at(file, 0, magic, sizeof magic) &&
           memcmp(magic, USP_DOF_MAGIC, sizeof magic) == 0;
}

static bool read_section(const struct reader *reader, uint32_t index,
                         struct usp_dof_section *result)
{
    uint64_t offset = reader->header.section_offset + (uint64_t)index * reader->header.section_size;
    return index < reader->header.section_count &&
           cursor_copy_at(reader->image, offset, result, sizeof *result);
}

static struct cursor contents(const struct reader *reader, uint32_t index, uint32_t type,
                              struct usp_dof_section *section)
{
    return read_section(reader, index, section) && section->type == type
               ? cursor_part(reader->image, section->offset, section->size)
               : NO_BYTES;
}

static const char *string_at(struct cursor strings, uint64_t index)
{
    struct cursor rest = cursor_after(strings, index);
    return cursor_string_at(cursor_split(&rest, MIN(rest.left, STRING_MAX)), 0);
}

static bool add_probe(struct reader *reader, const char *provider, struct cursor strings,
                      const struct usp_dof_probe_entry *entry)
{
    const char *name = string_at(strings, entry->name);
    if (!name || reader->probes_left-- == 0)
        return false;
    struct listed_probe *probe = listing_add(reader->listing, provider, name, reader->path);
    probe->sites = entry->fire_offset_count;
    uint64_t index = entry->native_types;
    for (unsigned i = 0; i < entry->native_count; i++) {
        const char *type = string_at(strings, index);
        if (!type)
            return false;
        listed_probe_add_argument(probe, type, NULL);
        index += strlen(type) + 1;
    }
    return true;
}

static bool add_provider(struct reader *reader, const struct usp_dof_section *own)
{
    struct usp_dof_provider_entry entry;
    if (own->size < sizeof entry ||
        !cursor_copy_at(reader->image, own->offset, &entry, sizeof entry))
        return false;
    struct usp_dof_section section;
    struct cursor strings = contents(reader, entry.strings, USP_DOF_STRINGS, &section);
    struct cursor probes = contents(reader, entry.probes, USP_DOF_PROBES, &section);
    const char *name = !probes.has_failed ? string_at(strings, entry.name) : NULL;
    struct usp_dof_probe_entry probe;
    if (!name || section.entry_size < sizeof probe)
        return false;
    for (uint64_t offset = 0; offset < section.size; offset += section.entry_size)
        if (!cursor_copy_at(probes, offset, &probe, sizeof probe) ||
            !add_probe(reader, name, strings, &probe))
            return false;
    return true;
}

bool probes_read_dof(struct cursor image, const char *path, GPtrArray *listing, GError **error)
{
    size_t size = image.left;
    struct reader reader = {image, {}, size / sizeof(struct usp_dof_probe_entry), path, listing};
    const struct usp_dof_header *header = &reader.header;
    if (!is_dof(image) || !cursor_copy_at(image, 0, &reader.header, sizeof *header))
        return FAIL(error, EINVAL, "%s has DOF without a whole header", path);
    if (header->encoding != USP_DOF_LITTLE_ENDIAN || header->version < 2 ||
        header->version > USP_DOF_VERSION)
        return FAIL(error, ENOTSUP, "%s has DOF that is big-endian, or not of version 2 or 3",
                    path);
    if (header->loaded_size > size)
        return FAIL(error, EINVAL,
                    "%s is cut short: its DOF has %zu of %" G_GUINT64_FORMAT " bytes", path, size,
                    header->loaded_size);

    for (uint32_t i = 0; i < header->section_count; i++) {
        struct usp_dof_section section;
        if (header->section_size < sizeof section || !read_section(&reader, i, &section) ||
            (section.type == USP_DOF_PROVIDER && !add_provider(&reader, &section)))
            return FAIL(error, EINVAL, "%s has damaged DOF, in section %u", path, i);
    }
    return true;
}
