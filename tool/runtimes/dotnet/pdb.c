/* The format is in the runtime's docs/design/specs/PortablePdb-Metadata.md. */
#include "runtimes/dotnet/pdb.h"

#include <unistd.h>
#include <zlib.h>

#include "base/small_file.h"
#include "runtimes/dotnet/metadata.h"

enum {
    MAX_PDB = 256 << 20,
    MAX_PATH = 4096,
    DOCUMENT_NAME = 0,
    METHOD_DOCUMENT = 0,
    METHOD_POINTS = 1,
};

struct pdb {
    int fd;
    uint8_t guid[PDB_GUID_SIZE];
    GBytes *embedded;

    bool is_read, is_usable;
    void *bytes;
    struct metadata metadata;
};

struct pdb *pdb_of_file(int fd, const uint8_t guid[PDB_GUID_SIZE])
{
    struct pdb *self = g_atomic_rc_box_new0(struct pdb);
    self->fd = fd;
    memcpy(self->guid, guid, PDB_GUID_SIZE);
    return self;
}

struct pdb *pdb_of_embedded(GBytes *bytes)
{
    struct pdb *self = g_atomic_rc_box_new0(struct pdb);
    *self = (struct pdb){-1, .embedded = bytes};
    return self;
}

struct pdb *pdb_ref(struct pdb *pdb)
{
    return g_atomic_rc_box_acquire(pdb);
}

static void clear_pdb(void *pdb)
{
    struct pdb *self = pdb;
    if (self->fd >= 0)
        close(self->fd);
    g_clear_pointer(&self->embedded, g_bytes_unref);
    g_free(self->bytes);
}

void pdb_unref(struct pdb *pdb)
{
    g_atomic_rc_box_release_full(pdb, clear_pdb);
}

/* A signature and a size, then the file as raw deflate. */
static void *inflate_embedded(GBytes *bytes, size_t *size)
{
    struct cursor rest = cursor_of(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    cursor_u32(&rest);
    uint32_t claimed = cursor_u32(&rest);
    void *inflated = g_malloc(MIN(claimed, MAX_PDB));
    z_stream stream = {(Bytef *)rest.at, rest.left, .next_out = inflated, MIN(claimed, MAX_PDB)};
    *size = inflateInit2(&stream, -MAX_WBITS) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END
                ? stream.total_out
                : 0;
    inflateEnd(&stream);
    return inflated;
}

static bool load(struct pdb *self)
{
    size_t size = 0;
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", self->fd);
    self->bytes = self->embedded ? inflate_embedded(self->embedded, &size)
                                 : small_file_read(path, MAX_PDB, &size);
    if (!metadata_parse(&self->metadata, cursor_of(self->bytes, size)))
        return false;
    const void *guid = cursor_take(&self->metadata.pdb, PDB_GUID_SIZE);
    return guid && (self->embedded || memcmp(guid, self->guid, PDB_GUID_SIZE) == 0);
}

/* A separator, and the blobs that it joins. */
static char *name_document(const struct metadata *metadata, uint32_t document)
{
    struct cursor parts =
        metadata_blob(metadata, metadata_cell(metadata, TABLE_DOCUMENT, document, DOCUMENT_NAME));
    const char separator[] = {(char)cursor_u8(&parts), '\0'};
    GString *name = g_string_new(NULL);
    while (parts.left && name->len < MAX_PATH) {
        struct cursor part = metadata_blob(metadata, metadata_unsigned(&parts));
        g_string_append_len(name, (const char *)part.at, (gssize)MIN(part.left, MAX_PATH));
        g_string_append(name, parts.left ? separator : "");
    }
    return g_string_free(name, FALSE);
}

/* Code that the compiler has hidden counts as the line before it, or else as the first. */
bool pdb_find_line(struct pdb *pdb, uint32_t method, uint32_t offset, struct source_line *line)
{
    pdb->is_usable = pdb->is_read ? pdb->is_usable : load(pdb);
    pdb->is_read = true;
    if (!pdb->is_usable)
        return false;
    const struct metadata *metadata = &pdb->metadata;
    struct cursor points =
        metadata_blob(metadata, metadata_cell(metadata, TABLE_METHOD_LINES, method, METHOD_POINTS));
    metadata_unsigned(&points); /* the signature of its variables */
    uint32_t document = metadata_cell(metadata, TABLE_METHOD_LINES, method, METHOD_DOCUMENT)
                            ?: metadata_unsigned(&points);
    uint32_t found_in = 0, number = 0;
    for (uint32_t at = 0, count = 0; points.left; count++) {
        uint32_t step = metadata_unsigned(&points);
        if (step == 0 && count > 0) {
            document = metadata_unsigned(&points);
            continue;
        }
        if ((at += step) > offset && found_in)
            break;
        uint32_t height = metadata_unsigned(&points), width = metadata_unsigned(&points);
        if (height == 0 && width == 0)
            continue;
        number += found_in ? (uint32_t)metadata_signed(&points) : metadata_unsigned(&points);
        metadata_unsigned(&points); /* its column */
        found_in = document;
    }
    if (!found_in || points.has_failed)
        return false;
    *line = (struct source_line){.file = name_document(metadata, found_in), number};
    return true;
}
