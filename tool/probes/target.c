#include "probes/target.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "process/loaded_elf.h"
#include "process/root.h"

static void free_object(void *data)
{
    struct target_object *object = data;
    g_free(object->path);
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

static bool is_nameless(const struct mapping *mapping)
{
    return g_str_has_suffix(mapping->path, " (deleted)");
}

static char *find_descriptor(pid_t pid, const struct mapping *mapping)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        if (stat(path, &status) == 0 && status.st_ino == mapping->inode &&
            status.st_dev == mapping->device)
            return g_steal_pointer(&path);
    }
    return NULL;
}

/* The path that a tracer would use, or NULL. */
static char *find_path(pid_t pid, const struct mapping *mapping)
{
    if (is_nameless(mapping)) {
        g_autofree char *program = g_strdup_printf("/proc/%d/exe", pid);
        g_autofree char *program_name = g_file_read_link(program, NULL);
        return g_strcmp0(program_name, mapping->path) == 0 ? g_steal_pointer(&program)
                                                           : find_descriptor(pid, mapping);
    }
    /* The process may have a file system of its own. */
    g_autofree char *inside = g_strdup_printf("/proc/%d/root%s", pid, mapping->path);
    struct stat theirs, ours;
    bool differs = stat(inside, &theirs) == 0 &&
                   (stat(mapping->path, &ours) != 0 || ours.st_ino != theirs.st_ino ||
                    ours.st_dev != theirs.st_dev);
    return differs ? g_steal_pointer(&inside) : g_strdup(mapping->path);
}

static void locate(const struct target *target, struct target_object *object, uint64_t header)
{
    const struct mapping *code = object->code;
    g_autoptr(GArray) segments = loaded_segments(target->memory, header);
    for (guint i = 0; i < segments->len && !object->located; i++) {
        const Elf64_Phdr *each = &g_array_index(segments, Elf64_Phdr, i);
        if (each->p_type == PT_LOAD && each->p_flags & PF_X &&
            code->offset < each->p_offset + each->p_filesz) {
            object->bias = code->start - code->offset + each->p_offset - each->p_vaddr;
            object->located = true;
        }
    }
}

static struct target_object *add_object(struct target *target, const struct mapping *header,
                                        const struct mapping *code)
{
    pid_t tid = target->process.tid;
    char *path = find_path(tid, code);
    struct target_object *object = g_new(struct target_object, 1);
    *object = (struct target_object){
        .code = code,
        .path = path
                    ?: g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, code->start,
                                       code->end),
        .is_hidden = !path,
    };
    locate(target, object, header->start);
    g_ptr_array_add(target->objects, object);
    return object;
}

static void find_objects(struct target *target)
{
    const struct mapping *header = NULL;
    struct target_object *object = NULL;
    for (guint i = 0; i < target->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(target->mappings, struct mapping, i);
        if (mapping->path[0] == '/' && mapping->offset == 0) {
            header = mapping;
            object = NULL;
        }
        if (header && mapping->executable && mapping->inode == header->inode &&
            mapping->device == header->device) {
            object = object ?: add_object(target, header, mapping);
            object->end = mapping->end;
        }
    }
}

struct target *target_open(pid_t pid, bool writable, GError **error)
{
    /* Yama refuses the memory, but still shows the mappings. */
    struct process process;
    g_autoptr(GError) refusal = NULL;
    process_open(&process, pid, &refusal);

    g_autofree char *path = g_strdup_printf("/proc/%d/mem", process.tid);
    int fd = open(path, (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC);
    int memory = fd < 0 ? -errno : fd;
    g_autoptr(target_t) target = g_new(struct target, 1);
    *target = (struct target){process, memory, process_mappings(&process),
                              g_ptr_array_new_with_free_func(free_object)};
    if (target->mappings->len > 0 && (memory >= 0 || !writable)) {
        find_objects(target);
        return g_steal_pointer(&target);
    }
    if (refusal)
        g_propagate_error(error, g_steal_pointer(&refusal));
    else if (target->mappings->len == 0)
        error_set(error, ESRCH, "process %d has exited", pid);
    else
        error_set(error, -memory, "cannot write to process %d: %s; run as root", pid,
                  g_strerror(-memory));
    return NULL;
}

void target_close(struct target *target)
{
    if (target->memory >= 0)
        close(target->memory);
    g_ptr_array_unref(target->objects);
    g_array_unref(target->mappings);
    g_free(target);
}

const struct target_object *target_object_at(const struct target *target, uint64_t address)
{
    for (unsigned i = 0; i < target->objects->len; i++) {
        const struct target_object *object = target->objects->pdata[i];
        if (object->code->start <= address && address < object->end)
            return object;
    }
    return NULL;
}

int target_object_open(const struct target *target, const struct target_object *object)
{
    int root = process_open_root(&target->process);
    int fd = mapping_open(&target->process, root, object->code);
    if (root != OUR_ROOT)
        close(root);
    /* An ordinary user reaches a file that has no name only by the process's descriptor. */
    if (fd < 0 && is_nameless(object->code))
        fd = open_if_regular(open(object->path, O_PATH | O_CLOEXEC));
    return fd;
}
