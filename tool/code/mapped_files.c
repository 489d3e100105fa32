#include "code/mapped_files.h"

#include <inttypes.h>
#include <unistd.h>

#include "elf/elf_module.h"
#include "process/root.h"

#define VDSO_PATH "[vdso]"

enum {
    MAX_KEPT = 512, /* each holds a descriptor */
    MAX_SEGMENTS = 64,
    MAX_IMAGE = 256 << 20,
};

struct mapped_files {
    GHashTable *modules; /* by a string that says which file it is */
    struct module *anonymous;
    GData *common;
};

struct mapped_files *mapped_files_new(void)
{
    struct mapped_files *files = g_new(struct mapped_files, 1);
    files->modules =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)module_unref);
    files->anonymous = module_new_bare(FRAME_JIT, JIT_PATH);
    g_datalist_init(&files->common);
    return files;
}

void mapped_files_free(struct mapped_files *files)
{
    g_hash_table_unref(files->modules);
    module_unref(files->anonymous);
    g_datalist_clear(&files->common);
    g_free(files);
}

GData **mapped_files_common(struct mapped_files *files)
{
    return &files->common;
}

static gboolean is_unused(void *key G_GNUC_UNUSED, void *module, void *unused G_GNUC_UNUSED)
{
    return g_atomic_ref_count_compare(&((struct module *)module)->references, 1);
}

/* Takes the key and the image. */
static struct module *find_or_add(struct mapped_files *files, char *key, struct elf_image image,
                                  const char *path)
{
    struct module *module = g_hash_table_lookup(files->modules, key);
    if (module) {
        elf_image_clear(&image);
    } else if ((module = elf_module_new(image, FRAME_NATIVE, path))) {
        if (g_hash_table_size(files->modules) >= MAX_KEPT)
            g_hash_table_foreach_remove(files->modules, is_unused, NULL);
        g_hash_table_insert(files->modules, g_steal_pointer(&key), module);
    }
    g_free(key);
    return module;
}

/* Where the start of the mapping's file is in memory, or 0. */
static uint64_t find_file_start(const struct process *process, const struct mapping *mapping)
{
    if (mapping->offset == 0)
        return mapping->start;
    g_autoptr(GArray) mappings = process_mappings(process);
    uint64_t start = 0;
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *other = &g_array_index(mappings, struct mapping, i);
        if (other->inode == mapping->inode && other->offset == 0 && other->start < mapping->start)
            start = other->start;
    }
    return start;
}

/* Rebuilds what is loaded of a file that cannot be opened: enough to unwind, though not to name. */
static GBytes *copy_loaded_file(const struct process *process, uint64_t start)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    if (!PROCESS_READ(process, start, &header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_phnum > MAX_SEGMENTS ||
        !process_read_all(process, start + header.e_phoff, segments,
                          header.e_phnum * sizeof *segments))
        return NULL;

    g_autoptr(GByteArray) file = g_byte_array_new();
    uint64_t bias = 0;
    for (const program_header *segment = segments; segment < segments + header.e_phnum; segment++) {
        if (segment->p_type != PT_LOAD || (segment->p_flags & PF_W))
            continue;
        if (file->len == 0)
            bias = start - (segment->p_vaddr - segment->p_offset);
        if (segment->p_offset < file->len || segment->p_offset > MAX_IMAGE ||
            segment->p_filesz > MAX_IMAGE)
            return NULL;
        size_t gap = file->len;
        g_byte_array_set_size(file, segment->p_offset + segment->p_filesz);
        memset(file->data + gap, 0, segment->p_offset - gap);
        if (!process_read_all(process, bias + segment->p_vaddr, file->data + segment->p_offset,
                              segment->p_filesz))
            return NULL;
    }
    if (file->len < sizeof header)
        return NULL;
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    memcpy(file->data, &header, sizeof header);
    return g_byte_array_free_to_bytes(g_steal_pointer(&file));
}

static struct module *module_in_memory(struct mapped_files *files, GBytes *bytes, const char *path)
{
    if (!bytes)
        return NULL;
    struct elf_image image = {.fd = -1, .bytes = bytes};
    return find_or_add(files, g_compute_checksum_for_bytes(G_CHECKSUM_MD5, bytes), image, path);
}

static struct module *open_module(struct mapped_files *files, const struct process *process,
                                  int root, const struct mapping *mapping, const char *inode)
{
    bool is_deleted = g_str_has_suffix(mapping->path, " (deleted)");
    g_autofree char *path =
        g_strndup(mapping->path, strlen(mapping->path) - is_deleted * strlen(" (deleted)"));
    struct elf_image image = {.fd = mapping_open(process, root, mapping)};
    if (image.fd < 0)
        return module_in_memory(files, copy_loaded_file(process, find_file_start(process, mapping)),
                                path);

    struct module *module = find_or_add(files, g_strdup(inode), image, path);
    if (module && root != OUR_ROOT)
        elf_module_set_root(module, dup(root));
    return module;
}

static struct module *find_module(struct mapped_files *files, const struct process *process,
                                  const struct mapping *mapping)
{
    if (strcmp(mapping->path, VDSO_PATH) == 0) {
        size_t size = mapping->end - mapping->start;
        void *vdso = process_copy(process, mapping->start, size);
        return module_in_memory(files, vdso ? g_bytes_new_take(vdso, size) : NULL, mapping->path);
    }
    if (mapping->inode == 0)
        return NULL;

    g_autofree char *inode =
        g_strdup_printf("%ju:%" PRIu64, (uintmax_t)mapping->device, mapping->inode);
    /*
     * A module keeps its file open, so that inode's number is never another's. It serves even if
     * the file has been deleted since, or the process has gone and taken its mounts with it.
     */
    struct module *module = g_hash_table_lookup(files->modules, inode);
    if (module && !elf_module_is_overwritten(module))
        return module;
    g_hash_table_remove(files->modules, inode);

    int root = process_open_root(process);
    module = open_module(files, process, root, mapping, inode);
    if (root != OUR_ROOT)
        close(root);
    return module;
}

static bool find_bias(Elf *elf, const struct mapping *mapping, uint64_t *bias)
{
    size_t count;
    const program_header *segments = elf_segments(elf, &count);
    for (const program_header *segment = segments; count-- > 0; segment++) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            mapping->offset < segment->p_offset + segment->p_filesz &&
            segment->p_offset < mapping->offset + (mapping->end - mapping->start)) {
            *bias = mapping->start - mapping->offset - (segment->p_vaddr - segment->p_offset);
            return true;
        }
    }
    return false;
}

/* A file's headers and its notes, among them the build id, tell it from any other. */
static void fingerprint_headers(struct code *code)
{
    Elf *elf = elf_module_handle(code->module);
    size_t count, file_size;
    const program_header *segments = elf_segments(elf, &count), *first = NULL;
    const char *file = elf_rawfile(elf, &file_size);
    uint64_t size = elf64_getehdr(elf)->e_phoff + count * sizeof *segments;
    for (const program_header *segment = segments; count-- > 0; segment++) {
        if (segment->p_type == PT_LOAD && segment->p_offset == 0)
            first = segment;
        if (segment->p_type == PT_NOTE && segment->p_offset < PAGE_BYTES)
            size = MAX(size, segment->p_offset + segment->p_filesz);
    }
    /* An image that was rebuilt from memory differs in the first header. */
    size_t skipped = elf64_getehdr(elf)->e_shoff ? 0 : sizeof(Elf64_Ehdr);
    if (first && file && skipped < size && size <= file_size)
        code_add_fingerprint(code, code->bias + first->p_vaddr + skipped, file + skipped,
                             size - skipped);
}

static struct code *mapped_code(struct module *module, uint64_t bias, uint64_t start, uint64_t end)
{
    struct code *code = code_new(module_ref(module), LIFETIME_MAPPED);
    code->bias = bias;
    code_add_range(code, start, end);
    /* Each fingerprint lengthens a pause, and the vdso is never unloaded. */
    if (module->kind == FRAME_NATIVE && strcmp(module->path, VDSO_PATH) != 0)
        fingerprint_headers(code);
    return code;
}

struct code *mapped_files_map(struct mapped_files *files, const struct process *process,
                              const struct mapping *mapping)
{
    struct module *module = find_module(files, process, mapping);
    uint64_t bias = 0;
    if (!module || !find_bias(elf_module_handle(module), mapping, &bias))
        module = files->anonymous;
    return mapped_code(module, bias, mapping->start, mapping->end);
}

struct code *mapped_code_copy(const struct code *original, uint64_t start, uint64_t end)
{
    struct code *code = mapped_code(original->module, original->bias, start, end);
    code->first_seen = original->first_seen;
    return code;
}
