/*
 * libbpf can attach a static probe, but it finds the sites anew for each process, and it cannot
 * read an argument that names a variable.
 */
#include "usdt/sites.h"

#include <bpf/bpf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "elf/symbols.h"
#include "probe/patterns.h"
#include "probes/notes.h"
#include "process/root.h"
#include "spans/pairs.h"

#define LOADER_BREAKPOINT "_dl_debug_state" /* where debuggers learn of libraries */

enum {
    MAX_PLAIN_FILES = 4096
};

struct probed_file {
    struct places places;
    char *path;
    bool is_loader;
};

struct probe_sites {
    const struct bpf_programs *programs;
    const char *patterns;
    bool wants_stacks;
    GHashTable *files, *plain_files; /* by a string that says which file it is */
    uint64_t matched;
    uint32_t count;
    struct probe_site *sites[MAX_SITES]; /* never moved, since another thread reads it */
};

static void free_file(void *value)
{
    struct probed_file *file = value;
    close(file->places.file);
    g_free(file->path);
    g_array_unref(file->places.offsets);
    g_array_unref(file->places.semaphores);
    g_array_unref(file->places.ids);
    g_free(file);
}

struct probe_sites *probe_sites_new(const struct bpf_programs *programs, const char *patterns,
                                    bool wants_stacks)
{
    struct probe_sites *self = g_new0(struct probe_sites, 1);
    self->programs = programs;
    self->patterns = patterns;
    self->wants_stacks = wants_stacks;
    self->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_file);
    self->plain_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return self;
}

void probe_sites_free(struct probe_sites *self)
{
    for (uint32_t id = 0; id < self->count; id++) {
        g_free(self->sites[id]->provider);
        g_free(self->sites[id]->name);
        g_free(self->sites[id]);
    }
    g_hash_table_unref(self->files);
    g_hash_table_unref(self->plain_files);
    g_free(self);
}

struct probe_site *probe_sites_get(struct probe_sites *self, uint64_t id)
{
    return __atomic_load_n(&self->sites[id], __ATOMIC_ACQUIRE);
}

uint64_t probe_sites_matched(const struct probe_sites *self)
{
    return __atomic_load_n(&self->matched, __ATOMIC_RELAXED);
}

/* 0 unless the address is in a segment that has that permission. */
static uint64_t offset_in_file(Elf *elf, uint64_t address, uint32_t permission)
{
    size_t count;
    for (const Elf64_Phdr *segment = elf_segments(elf, &count); count-- > 0; segment++)
        if (segment->p_type == PT_LOAD && (segment->p_flags & permission) &&
            address - segment->p_vaddr < segment->p_filesz)
            return address - segment->p_vaddr + segment->p_offset;
    return 0;
}

static bool add_place(struct probed_file *file, Elf *elf, uint64_t address, uint64_t semaphore,
                      uint64_t id)
{
    uint64_t offset = address ? offset_in_file(elf, address, PF_X) : 0;
    semaphore = semaphore ? offset_in_file(elf, semaphore, PF_W) : 0;
    if (offset) {
        g_array_append_val(file->places.offsets, offset);
        g_array_append_val(file->places.semaphores, semaphore);
        g_array_append_val(file->places.ids, id);
    }
    return offset;
}

static void add_site(struct probe_sites *self, Elf *elf, const struct listed_probe *probe)
{
    struct probe_site *site = g_new(struct probe_site, 1);
    *site = (struct probe_site){g_strdup(probe->provider), g_strdup(probe->name),
                                .arguments.wants_stack = self->wants_stacks};
    struct site_operands *arguments = &site->arguments;
    /* Some assemblers put a space inside an operand, after a comma. */
    g_auto(GStrv) operands = g_regex_split_simple("(?<!,) ", probe->operands, G_REGEX_RAW, 0);
    for (char **text = operands; *text && arguments->count < MAX_OPERANDS; text++) {
        uint32_t number = arguments->count;
        arguments->operands[number] = operand_parse(*text, elf, probe->site, &site->types[number]);
        arguments->count += **text != '\0';
    }
    bpf_map_update_elem(bpf_programs_fd(self->programs, "sites"), &self->count, arguments, BPF_ANY);
    __atomic_store_n(&self->sites[self->count++], site, __ATOMIC_RELEASE);
}

/* The kernel enables sites in turn as the program runs. No start may be seen without its end. */
static int compare_turns(const void *one, const void *other)
{
    const struct listed_probe *const *first = one, *const *second = other;
    return probe_starts_pair((*first)->name) - probe_starts_pair((*second)->name);
}

static void add_probes(struct probe_sites *self, struct probed_file *file, Elf *elf)
{
    g_autoptr(GPtrArray) listing = listing_new();
    probes_read_notes(file->places.file, file->path, listing, NULL);
    g_ptr_array_sort(listing, compare_turns);
    for (guint i = 0; i < listing->len && self->count < MAX_SITES; i++) {
        const struct listed_probe *probe = listing->pdata[i];
        uint64_t matching = usp_patterns_match(self->patterns, probe->provider, probe->name);
        /* To raise the library's doorbell would publish its lazy providers. */
        if (matching && strcmp(probe->provider, "unspool") != 0 &&
            add_place(file, elf, probe->site, probe->semaphore, self->count)) {
            add_site(self, elf, probe);
            __atomic_fetch_or(&self->matched, matching, __ATOMIC_RELAXED);
        }
    }
}

static bool is_named(const char *path, const char *pattern)
{
    g_autofree char *name = g_path_get_basename(path);
    return g_pattern_match_simple(pattern, name);
}

/* musl's is its C library too, and only a link to that may have the usual name. */
static bool may_be_loader(const char *path)
{
    return is_named(path, "ld-*") || is_named(path, "libc.so");
}

/* Takes the descriptor. */
static struct probed_file *read_file(struct probe_sites *self, int fd, const char *path,
                                     bool as_loader)
{
    struct probed_file *file = g_new(struct probed_file, 1);
    struct places places = {fd, bpf_programs_fd(self->programs, as_loader ? "on_load" : "on_hit"),
                            g_array_new(FALSE, FALSE, sizeof(uint64_t)),
                            g_array_new(FALSE, FALSE, sizeof(uint64_t)),
                            g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    *file = (struct probed_file){places, g_strdup(path), as_loader};
    g_autoptr(Elf) elf = elf_image_open(&(struct elf_image){fd});
    if (elf && as_loader)
        add_place(file, elf, elf_find_symbol(elf, LOADER_BREAKPOINT), 0, 0);
    else if (elf)
        add_probes(self, file, elf);
    if (file->places.offsets->len == 0)
        g_clear_pointer(&file, free_file);
    return file;
}

const struct probed_file *probe_sites_of(struct probe_sites *self, const struct process *process,
                                         const struct mapping *mapping, enum site_kind kind)
{
    bool as_loader = kind == SITES_OF_LOADER;
    /* The library's own probes are recorded through its buffers, with their types. */
    if (!mapping->inode || is_named(mapping->path, "memfd:unspool-probes*") ||
        is_named(mapping->path, "unspool-*-*.so*") || (as_loader && !may_be_loader(mapping->path)))
        return NULL;
    int root = process_open_root(process);
    int fd = mapping_open(process, root, mapping);
    if (root != OUR_ROOT)
        close(root);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return NULL;

    g_autofree char *key = g_strdup_printf("%d:%ju:%ju:%jd.%ld", kind, (uintmax_t)status.st_dev,
                                           (uintmax_t)status.st_ino, (intmax_t)status.st_mtime,
                                           status.st_mtim.tv_nsec);
    struct probed_file *file = g_hash_table_lookup(self->files, key);
    if (file || g_hash_table_contains(self->plain_files, key)) {
        close(fd);
        return file;
    }
    if (g_hash_table_size(self->plain_files) == MAX_PLAIN_FILES)
        g_hash_table_remove_all(self->plain_files);
    file = read_file(self, fd, mapping->path, as_loader);
    g_hash_table_insert(file ? self->files : self->plain_files, g_steal_pointer(&key), file);
    return file;
}

bool probed_file_is_loader(const struct probed_file *file)
{
    return file->is_loader;
}

const char *probed_file_path(const struct probed_file *file)
{
    return file->path;
}

const struct places *probed_file_places(const struct probed_file *file)
{
    return &file->places;
}
