#include "runtimes/dotnet/assembly.h"

#include <unistd.h>

#include "process/mappings.h"
#include "process/root.h"
#include "runtimes/dotnet/metadata.h"

enum {
    /* In a PE file. */
    HEADERS_SIZE = 4096,
    NEXT_HEADER = 60,
    SECTION_COUNT = 6,
    OPTIONAL_SIZE = 20,
    OPTIONAL_HEADER = 24,
    MAGIC_64 = 0x20b,
    DIRECTORIES_32 = 96,
    DIRECTORIES_64 = 112,
    DIRECTORY_DEBUG = 6,
    DIRECTORY_RUNTIME = 14,
    RUNTIME_HEADER_SIZE = 72,
    DEBUG_CODEVIEW = 2,
    DEBUG_EMBEDDED_PDB = 17,
    PORTABLE = 0x504d,
    MAX_DEBUG_ENTRIES = 16,
    MAX_CODEVIEW = 4096,
    MAX_PART = 256 << 20,

    /* Columns. */
    TYPE_NAME = 1,
    TYPE_NAMESPACE = 2,
    TYPE_FIRST_METHOD = 5,
    METHOD_NAME = 3,
    NESTING_INNER = 0,
    NESTING_OUTER = 1,
    MAX_NESTING = 32,
};

struct directory {
    uint32_t address, size;
};

struct section {
    char name[8];
    uint32_t size, address, file_size, file_offset, unused[4];
};

struct debug_entry {
    uint32_t flags, time;
    uint16_t major, minor;
    uint32_t type, size, address, file_offset;
};

struct image {
    const struct process *process;
    uint64_t start;
    bool is_flat; /* as in its file, and not as its sections ask */
    struct cursor directories, sections;
};

struct assembly {
    void *bytes;
    struct metadata metadata;
    uint64_t guid_address; /* of the GUID that each build has anew */
    struct pdb *pdb;
};

static uint64_t locate(const struct image *image, uint32_t address)
{
    struct cursor rest = image->sections;
    for (struct section section; image->is_flat && CURSOR_READ(&rest, &section);)
        if (address - section.address < section.file_size)
            return image->start + section.file_offset + (address - section.address);
    return image->is_flat ? 0 : image->start + address;
}

static struct directory directory_at(const struct image *image, unsigned number)
{
    struct directory directory;
    CURSOR_READ_AT(image->directories, number * sizeof directory, &directory);
    return directory;
}

static void find_tables(struct image *image, struct cursor headers)
{
    uint32_t next;
    uint16_t count, size, magic;
    CURSOR_READ_AT(headers, NEXT_HEADER, &next);
    struct cursor header = cursor_after(headers, next);
    CURSOR_READ_AT(header, SECTION_COUNT, &count);
    CURSOR_READ_AT(header, OPTIONAL_SIZE, &size);
    CURSOR_READ_AT(header, OPTIONAL_HEADER, &magic);
    image->directories = cursor_after(
        header, OPTIONAL_HEADER + (magic == MAGIC_64 ? DIRECTORIES_64 : DIRECTORIES_32));
    image->sections = cursor_part(header, OPTIONAL_HEADER + size, count * sizeof(struct section));
}

static bool read_metadata(struct assembly *self, const struct image *image)
{
    struct {
        uint32_t size, version;
        struct directory metadata;
    } header;
    if (!PROCESS_READ(image->process, locate(image, directory_at(image, DIRECTORY_RUNTIME).address),
                      &header) ||
        header.size != RUNTIME_HEADER_SIZE || header.metadata.size > MAX_PART)
        return false;
    uint64_t address = locate(image, header.metadata.address);
    g_free(self->bytes);
    self->bytes = process_copy(image->process, address, header.metadata.size);
    if (!metadata_parse(&self->metadata, cursor_of(self->bytes, header.metadata.size)) ||
        self->metadata.guids.left < PDB_GUID_SIZE)
        return false;
    self->guid_address = address + (self->metadata.guids.at - (uint8_t *)self->bytes);
    return true;
}

static char *file_at(const struct process *process, uint64_t address)
{
    g_autoptr(GArray) mappings = process_mappings(process);
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        if (mapping->inode && mapping->start <= address && address < mapping->end)
            return g_strdup(mapping->path);
    }
    return NULL;
}

/* Beside the assembly, or else where it was built, which may have been on Windows. */
static int open_pdb(const struct image *image, char *built_as)
{
    g_autofree char *file = file_at(image->process, image->start);
    g_autofree char *folder = g_path_get_dirname(file ?: "");
    g_autofree char *name = g_path_get_basename(g_strdelimit(built_as, "\\", '/'));
    g_autofree char *beside = g_build_filename(folder, name, NULL);
    const char *paths[] = {beside, built_as};
    int root = process_open_root(image->process), fd = -1;
    for (size_t i = 0; i < G_N_ELEMENTS(paths) && fd < 0; i++)
        fd = g_path_is_absolute(paths[i]) ? open_if_regular(root_resolve(root, paths[i])) : -1;
    if (root != OUR_ROOT)
        close(root);
    return fd;
}

static struct pdb *read_codeview(const struct image *image, const struct debug_entry *entry)
{
    struct {
        uint32_t signature;
        uint8_t guid[PDB_GUID_SIZE];
        uint32_t age;
        char path[MAX_CODEVIEW];
    } record = {0};
    process_read(image->process, locate(image, entry->address), &record,
                 MIN(entry->size, sizeof record - 1));
    int fd = *record.path ? open_pdb(image, record.path) : -1;
    return fd >= 0 ? pdb_of_file(fd, record.guid) : NULL;
}

/* One that is embedded comes after the entry that names a file. */
static struct pdb *find_pdb(const struct image *image)
{
    struct directory directory = directory_at(image, DIRECTORY_DEBUG);
    struct debug_entry entries[MAX_DEBUG_ENTRIES];
    size_t size = process_read(image->process, locate(image, directory.address), entries,
                               MIN(directory.size, sizeof entries));
    for (const struct debug_entry *entry = entries + size / sizeof *entries; entry-- > entries;) {
        if (entry->type == DEBUG_CODEVIEW && entry->minor == PORTABLE)
            return read_codeview(image, entry);
        void *bytes = entry->type == DEBUG_EMBEDDED_PDB && entry->size <= MAX_PART
                          ? process_copy(image->process, locate(image, entry->address), entry->size)
                          : NULL;
        if (bytes)
            return pdb_of_embedded(g_bytes_new_take(bytes, entry->size));
    }
    return NULL;
}

struct assembly *assembly_read(const struct process *process, uint64_t image)
{
    uint8_t headers[HEADERS_SIZE];
    struct image loaded = {process, image};
    find_tables(&loaded, cursor_of(headers, process_read(process, image, headers, sizeof headers)));
    struct assembly *self = g_new0(struct assembly, 1);
    for (int flat = 0; flat <= 1; flat++) {
        loaded.is_flat = flat;
        if (read_metadata(self, &loaded)) {
            self->pdb = find_pdb(&loaded);
            return self;
        }
    }
    assembly_free(self);
    return NULL;
}

void assembly_free(struct assembly *assembly)
{
    g_clear_pointer(&assembly->pdb, pdb_unref);
    g_free(assembly->bytes);
    g_free(assembly);
}

bool assembly_is_loaded(const struct assembly *assembly, const struct process *process)
{
    uint8_t guid[PDB_GUID_SIZE];
    return PROCESS_READ(process, assembly->guid_address, &guid) &&
           memcmp(guid, assembly->metadata.guids.at, sizeof guid) == 0;
}

struct pdb *assembly_pdb(const struct assembly *assembly)
{
    return assembly->pdb;
}

static const char *text_at(const struct metadata *metadata, enum metadata_table table, uint32_t row,
                           unsigned column)
{
    return cursor_string_at(metadata->strings, metadata_cell(metadata, table, row, column)) ?: "";
}

/* Or 0. The table is sorted. */
static uint32_t outer_type(const struct metadata *metadata, uint32_t type)
{
    for (uint32_t low = 1, end = metadata->tables[TABLE_NESTING].count + 1; low < end;) {
        uint32_t middle = low + (end - low) / 2;
        uint32_t inner = metadata_cell(metadata, TABLE_NESTING, middle, NESTING_INNER);
        if (inner == type)
            return metadata_cell(metadata, TABLE_NESTING, middle, NESTING_OUTER);
        if (inner < type)
            low = middle + 1;
        else
            end = middle;
    }
    return 0;
}

static void prepend_type(const struct metadata *metadata, uint32_t type, GString *name)
{
    for (int depth = 0; type && depth < MAX_NESTING; depth++) {
        const char *space = text_at(metadata, TABLE_TYPE, type, TYPE_NAMESPACE);
        g_autofree char *part =
            g_strdup_printf("%.512s%s%.512s%c", space, *space ? "." : "",
                            text_at(metadata, TABLE_TYPE, type, TYPE_NAME), depth ? '+' : '.');
        g_string_prepend(name, part);
        type = outer_type(metadata, type);
    }
}

char *assembly_method_name(const struct assembly *assembly, uint32_t type, uint32_t method)
{
    const struct metadata *metadata = &assembly->metadata;
    uint32_t first = metadata_cell(metadata, TABLE_TYPE, type, TYPE_FIRST_METHOD);
    uint32_t end = metadata_cell(metadata, TABLE_TYPE, type + 1, TYPE_FIRST_METHOD)
                       ?: metadata->tables[TABLE_METHOD].count + 1;
    if (first == 0 || method < first || method >= end)
        return NULL;
    GString *name = g_string_new(text_at(metadata, TABLE_METHOD, method, METHOD_NAME));

    /* The body of an async method or an iterator M is MoveNext, in a nested type "<M>d__7". */
    const char *own = text_at(metadata, TABLE_TYPE, type, TYPE_NAME), *closing = strrchr(own, '>');
    if (g_str_equal(name->str, "MoveNext") && *own == '<' && closing && closing[1] == 'd') {
        g_string_append_len(g_string_truncate(name, 0), own + 1, closing - own - 1);
        type = outer_type(metadata, type);
    }
    prepend_type(metadata, type, name);
    return g_string_free(name, FALSE);
}
