#include "process/mappings.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "process/root.h"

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
        unsigned major, minor;
        int path_at = 0;
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
                   &mapping.start, &mapping.end, permissions, &mapping.offset, &major, &minor,
                   &mapping.inode, &path_at) != 7)
            continue;
        mapping.device = makedev(major, minor);
        mapping.executable = permissions[2] == 'x';
        mapping.is_shared = permissions[3] == 's';
        mapping.path = g_strdup(line + path_at);
        g_array_append_val(mappings, mapping);
    }
    return mappings;
}

/*
 * Layered file systems show one device in /proc and another to stat(). Only a file that anyone may
 * read, or one that is under the process's own root, is taken on its inode number alone.
 */
static int open_if_same(int handle, const struct mapping *mapping, bool is_its_own)
{
    struct stat file;
    if (handle < 0)
        return -1;
    if (fstat(handle, &file) == 0 && file.st_ino == mapping->inode &&
        (is_its_own || file.st_dev == mapping->device || (file.st_mode & S_IROTH)))
        return open_if_regular(handle);
    close(handle);
    return -1;
}

static _Atomic int offered_file = -1;

void mapping_offer_file(int fd)
{
    offered_file = fd;
}

int mapping_open(const struct process *process, int root, const struct mapping *mapping)
{
    int fd = open_if_same(root_resolve(root, mapping->path), mapping, root != OUR_ROOT);
    if (fd < 0 && g_str_has_prefix(mapping->path, "/memfd:"))
        fd = open_if_same(fcntl(offered_file, F_DUPFD_CLOEXEC, 0), mapping, false);
    if (fd >= 0)
        return fd;

    /* These outlive the file's name, though the first is for root alone. */
    g_autofree char *by_range = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
                                                process->tid, mapping->start, mapping->end);
    g_autofree char *program = g_strdup_printf("/proc/%d/exe", process->tid);
    if ((fd = open_if_same(open(by_range, O_PATH | O_CLOEXEC), mapping, true)) >= 0 ||
        (fd = open_if_same(open(program, O_PATH | O_CLOEXEC), mapping, true)) >= 0)
        return fd;
    /* /proc shows the files of a process in a chroot by our names for them. */
    return root == OUR_ROOT ? -1
                            : open_if_same(root_resolve(OUR_ROOT, mapping->path), mapping, false);
}
