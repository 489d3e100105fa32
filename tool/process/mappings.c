#include "process/mappings.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void clear_mapping(void *mapping)
{
    g_free(((struct mapping *)mapping)->path);
}

GArray *process_mappings(const struct process *process)
{
    GArray *mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping));
    g_array_set_clear_func(mappings, clear_mapping);
    g_autofree char *text = process_file(process, "maps", NULL);

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct mapping mapping;
        char permissions[5];
        int path_at = 0;
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
                   &mapping.start, &mapping.end, permissions, &mapping.offset, &mapping.inode,
                   &path_at) != 5)
            continue;
        mapping.executable = permissions[2] == 'x';
        mapping.path = g_strdup(line + path_at);
        g_array_append_val(mappings, mapping);
    }
    return mappings;
}

/* Looks before it opens, because opening a device or a pipe has effects. */
static int open_if_same(const char *path, uint64_t inode)
{
    int handle = open(path, O_PATH | O_CLOEXEC);
    if (handle < 0)
        return -1;
    struct stat file;
    int fd = -1;
    if (fstat(handle, &file) == 0 && S_ISREG(file.st_mode) && file.st_ino == inode) {
        g_autofree char *again = g_strdup_printf("/proc/self/fd/%d", handle);
        fd = open(again, O_RDONLY | O_CLOEXEC);
    }
    close(handle);
    return fd;
}

int mapping_open(const struct process *process, const struct mapping *mapping)
{
    pid_t tid = process->tid;
    g_autofree char *in_its_root = g_strdup_printf("/proc/%d/root%s", tid, mapping->path);
    g_autofree char *by_range = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
                                                mapping->start, mapping->end);
    g_autofree char *program = g_strdup_printf("/proc/%d/exe", tid);
    /* The second outlives the process; the last two outlive the file's name. */
    const char *paths[] = {in_its_root, mapping->path, by_range, program};

    int fd = -1;
    for (size_t i = 0; i < G_N_ELEMENTS(paths) && fd < 0; i++)
        fd = open_if_same(paths[i], mapping->inode);
    return fd;
}
