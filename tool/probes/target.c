#include "probes/target.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/error.h"

struct mapping {
    uint64_t start, end, offset, inode;
    unsigned major, minor;
    char permissions[5];
    const char *name;
};

static void free_object(void *data)
{
    struct target_object *object = data;
    g_free(object->name);
    g_free(object->path);
    g_free(object->map_file);
    g_array_unref(object->notes);
    g_free(object);
}

bool target_read(const struct target *target, uint64_t address, void *bytes, size_t size)
{
    return pread(target->memory, bytes, size, address) == (ssize_t)size;
}

bool target_write(const struct target *target, uint64_t address, const void *bytes, size_t size)
{
    return pwrite(target->memory, bytes, size, address) == (ssize_t)size;
}

char *target_read_string(const struct target *target, uint64_t address, size_t most)
{
    g_autoptr(GString) text = g_string_new(NULL);
    while (text->len < most) {
        char chunk[256];
        ssize_t size = pread(target->memory, chunk, sizeof chunk, address + text->len);
        if (size <= 0)
            break;
        g_string_append_len(text, chunk, size);
        if (memchr(chunk, '\0', size))
            return g_strdup(text->str);
    }
    return NULL;
}

static bool same_file(const struct mapping *a, const struct mapping *b)
{
    return a->inode == b->inode && a->major == b->major && a->minor == b->minor;
}

static char *find_descriptor(pid_t pid, const struct mapping *mapping)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        if (stat(path, &status) == 0 && status.st_ino == mapping->inode &&
            status.st_dev == makedev(mapping->major, mapping->minor))
            return g_steal_pointer(&path);
    }
    return NULL;
}

static char *find_path(pid_t pid, const struct mapping *mapping)
{
    if (g_str_has_suffix(mapping->name, " (deleted)")) {
        g_autofree char *program = g_strdup_printf("/proc/%d/exe", pid);
        g_autofree char *program_name = g_file_read_link(program, NULL);
        return g_strcmp0(program_name, mapping->name) == 0 ? g_steal_pointer(&program)
                                                           : find_descriptor(pid, mapping);
    }
    /* The process may have a file system of its own. */
    g_autofree char *inside = g_strdup_printf("/proc/%d/root%s", pid, mapping->name);
    struct stat theirs, ours;
    bool differs = stat(inside, &theirs) == 0 &&
                   (stat(mapping->name, &ours) != 0 || ours.st_ino != theirs.st_ino ||
                    ours.st_dev != theirs.st_dev);
    return differs ? g_steal_pointer(&inside) : g_strdup(mapping->name);
}

/* From memory, since the file may have been replaced or stripped of its sections. */
static void read_segments(const struct target *target, struct target_object *object,
                          uint64_t header, const struct mapping *code)
{
    Elf64_Ehdr file;
    if (!target_read(target, header, &file, sizeof file) ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_ident[EI_CLASS] != ELFCLASS64)
        return;
    g_autofree Elf64_Phdr *segments = g_new(Elf64_Phdr, file.e_phnum);
    if (!target_read(target, header + file.e_phoff, segments, file.e_phnum * sizeof *segments))
        return;
    for (const Elf64_Phdr *each = segments; each < segments + file.e_phnum; each++) {
        if (each->p_type == PT_NOTE)
            g_array_append_vals(object->notes, each, 1);
        if (each->p_type == PT_LOAD && each->p_flags & PF_X && !object->located &&
            code->offset < each->p_offset + each->p_filesz) {
            object->bias = code->start - code->offset + each->p_offset - each->p_vaddr;
            object->located = true;
        }
    }
}

static struct target_object *add_object(struct target *target, const struct mapping *header,
                                        const struct mapping *code)
{
    struct target_object *object = g_new(struct target_object, 1);
    *object = (struct target_object){
        .start = code->start,
        .name = g_strdup(code->name),
        .path = find_path(target->pid, code),
        .map_file = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, target->pid,
                                    code->start, code->end),
        .notes = g_array_new(false, false, sizeof(Elf64_Phdr)),
    };
    read_segments(target, object, header->start, code);
    g_ptr_array_add(target->objects, object);
    return object;
}

static bool parse_file_mapping(const char *line, struct mapping *mapping)
{
    int name_at = 0;
    sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &mapping->start,
           &mapping->end, mapping->permissions, &mapping->offset, &mapping->major, &mapping->minor,
           &mapping->inode, &name_at);
    mapping->name = line + name_at;
    return name_at && mapping->name[0] == '/';
}

static bool find_objects(struct target *target, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", target->pid);
    g_autofree char *text = NULL;
    g_autoptr(GError) failure = NULL;
    if (!g_file_get_contents(path, &text, NULL, &failure))
        return failure->code == G_FILE_ERROR_NOENT
                   ? FAIL(error, ESRCH, "there is no process %d", target->pid)
                   : FAIL(error, EACCES, "cannot look into process %d; run as its owner or as root",
                          target->pid);
    if (!*text)
        return FAIL(error, ESRCH, "process %d has exited, or is a kernel thread", target->pid);

    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    struct mapping header = {0}, mapping;
    struct target_object *object = NULL;
    for (char **line = lines; *line; line++) {
        if (!parse_file_mapping(*line, &mapping))
            continue;
        if (mapping.offset == 0) {
            header = mapping;
            object = NULL;
        }
        if (mapping.permissions[2] != 'x' || !same_file(&header, &mapping))
            continue;
        object = object ?: add_object(target, &header, &mapping);
        object->end = mapping.end;
    }
    return true;
}

struct target *target_open(pid_t pid, bool writable, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
    int fd = open(path, (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC);
    int memory = fd < 0 ? -errno : fd;
    struct target *target = g_new(struct target, 1);
    *target = (struct target){pid, memory, g_ptr_array_new_with_free_func(free_object)};
    if (find_objects(target, error)) {
        if (!writable || memory >= 0)
            return target;
        error_set(error, -memory, "cannot write to process %d: %s; run as root", pid,
                  g_strerror(-memory));
    }
    target_close(target);
    return NULL;
}

void target_close(struct target *target)
{
    if (target->memory >= 0)
        close(target->memory);
    g_ptr_array_unref(target->objects);
    g_free(target);
}

const struct target_object *target_object_at(const struct target *target, uint64_t address)
{
    for (unsigned i = 0; i < target->objects->len; i++) {
        const struct target_object *object = target->objects->pdata[i];
        if (object->start <= address && address < object->end)
            return object;
    }
    return NULL;
}

int target_object_open(const struct target_object *object)
{
    const char *paths[] = {object->map_file, object->path};
    int fd = -1;
    /* Opening a mapped device could have effects. */
    for (size_t i = 0; fd < 0 && i < G_N_ELEMENTS(paths); i++)
        if (paths[i] && g_file_test(paths[i], G_FILE_TEST_IS_REGULAR))
            fd = open(paths[i], O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd;
}
