#include "process/root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/path_walk.h"

/* Two mount namespaces can share a root folder, but not its mount. */
static bool is_our_root(int root)
{
    struct statx ours, theirs;
    return statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) == 0 &&
           statx(root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &theirs) == 0 &&
           ours.stx_ino == theirs.stx_ino && ours.stx_mnt_id == theirs.stx_mnt_id;
}

static int open_root(const struct process *process)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/root", process->tid);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static int open_within(int root, const char *path, int flags)
{
    struct open_how how = {O_PATH | O_CLOEXEC | flags,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    /* Old kernels lack it, sandboxes refuse it, and a ".." fails if anything is renamed meanwhile.
     */
    if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
        return path_walk(root, path, flags & O_DIRECTORY);
    return fd;
}

int process_open_root(const struct process *process)
{
    int root = open_root(process);
    if (root < 0 || !is_our_root(root))
        return root < 0 ? OUR_ROOT : root;
    close(root);
    return OUR_ROOT;
}

int root_resolve(int root, const char *path)
{
    return root == OUR_ROOT ? open(path, O_PATH | O_CLOEXEC) : open_within(root, path, 0);
}

int process_open_folder(const struct process *process, const char *path)
{
    int root = open_root(process);
    if (root < 0)
        return -1;
    int folder = open_within(root, path, O_DIRECTORY);
    close(root);
    return folder;
}

int open_if_regular(int handle)
{
    if (handle < 0)
        return -1;
    struct stat file;
    g_autofree char *again = g_strdup_printf("/proc/self/fd/%d", handle);
    int fd =
        fstat(handle, &file) == 0 && S_ISREG(file.st_mode) ? open(again, O_RDONLY | O_CLOEXEC) : -1;
    close(handle);
    return fd;
}
