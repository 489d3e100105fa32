/*
 * The kernel is only ever asked for one name in a folder that is already open, and never to follow
 * a link or "..". Those rewrite the path, which is then walked again from the root. So however the
 * tree changes meanwhile, every step leads down from the root.
 */
#include "process/path_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40,
    MAX_STEPS = 4096,
};

struct walk {
    int root, here;
    GString *behind; /* the names that led here, each after a slash */
    GString *ahead;
    int links;
};

/* Takes the descriptor, or -1. Like the other steps, it returns 0 or an errno value. */
static int move_to(struct walk *walk, int fd)
{
    if (fd < 0)
        return errno;
    if (walk->here >= 0)
        close(walk->here);
    walk->here = fd;
    return 0;
}

static int start_again(struct walk *walk, const char *first)
{
    g_string_prepend(walk->ahead, first);
    g_string_truncate(walk->behind, 0);
    return move_to(walk, fcntl(walk->root, F_DUPFD_CLOEXEC, 0));
}

static int go_up(struct walk *walk)
{
    const char *last = strrchr(walk->behind->str, '/');
    g_string_truncate(walk->behind, last ? last - walk->behind->str : 0);
    return start_again(walk, walk->behind->str);
}

/* A link in /proc stands for something that its text need not name. */
static int follow(struct walk *walk, int link)
{
    struct statfs filesystem;
    if (++walk->links > MAX_LINKS || fstatfs(link, &filesystem) != 0 ||
        filesystem.f_type == PROC_SUPER_MAGIC)
        return ELOOP;
    char target[PATH_MAX] = "";
    if (readlinkat(link, "", target, sizeof target - 1) < 0)
        return errno;
    if (*target == '/')
        return start_again(walk, target);
    g_string_prepend(walk->ahead, target);
    return 0;
}

static int go_down(struct walk *walk, const char *name)
{
    int next = openat(walk->here, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (next < 0)
        return errno;
    struct stat file;
    int failure = fstat(next, &file) == 0 ? 0 : errno;
    if (!failure && (S_ISDIR(file.st_mode) || (!S_ISLNK(file.st_mode) && walk->ahead->len == 0))) {
        g_string_append_printf(walk->behind, "/%s", name);
        return move_to(walk, next);
    }
    if (!failure)
        failure = S_ISLNK(file.st_mode) ? follow(walk, next) : ENOTDIR;
    close(next);
    return failure;
}

static int step(struct walk *walk)
{
    const char *start = walk->ahead->str + strspn(walk->ahead->str, "/");
    const char *end = strchrnul(start, '/');
    g_autofree char *name = g_strndup(start, end - start);
    g_string_erase(walk->ahead, 0, end - walk->ahead->str);
    if (!*name || g_str_equal(name, "."))
        return 0;
    return g_str_equal(name, "..") ? go_up(walk) : go_down(walk, name);
}

int path_walk(int root, const char *path, bool wants_folder)
{
    struct walk walk = {root, -1, g_string_new(NULL), g_string_new(wants_folder ? "/" : "")};
    int failure = start_again(&walk, path);
    for (int steps = 0; !failure && walk.ahead->len > 0; steps++)
        failure = steps < MAX_STEPS ? step(&walk) : ELOOP;
    g_string_free(walk.behind, TRUE);
    g_string_free(walk.ahead, TRUE);
    if (!failure)
        return walk.here;
    if (walk.here >= 0)
        close(walk.here);
    errno = failure;
    return -1;
}
