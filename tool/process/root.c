#include "process/root.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Two mount namespaces can share a root folder, but not its mount. */
static bool is_our_root(int root)
{
    struct statx ours, theirs;
    return statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) == 0 &&
           statx(root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &theirs) == 0 &&
           ours.stx_ino == theirs.stx_ino && ours.stx_mnt_id == theirs.stx_mnt_id;
}

int process_open_root(const struct process *process)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/root", process->tid);
    int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0 || !is_our_root(root))
        return root < 0 ? OUR_ROOT : root;
    close(root);
    return OUR_ROOT;
}

int root_resolve(int root, const char *path)
{
    struct open_how how = {O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    return root == OUR_ROOT ? open(path, (int)how.flags)
                            : (int)syscall(SYS_openat2, root, path, &how, sizeof how);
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
