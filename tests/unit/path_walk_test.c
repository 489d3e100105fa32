#include "process/path_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glib.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/same_file.h"
#include "unit.h"

static const char *const links[][2] = {
    {"absolute", "/a/b"},  {"a/up", ".."},         {"a/b/out", "../../../../secret"},
    {"a/b/near", "../f"},  {"loop", "loop"},       {"a/top", "/"},
    {"chain", "absolute"}, {"a/dangling", "none"}, {"a/slash", "f/"},
};

static char *folder;
static int root;

static int make_tree(void **state G_GNUC_UNUSED)
{
    folder = g_dir_make_tmp(NULL, NULL);
    bool is_made = chdir(folder) == 0 && g_mkdir_with_parents("root/a/b", 0700) == 0 &&
                   g_file_set_contents("secret", "", 0, NULL) &&
                   g_file_set_contents("root/a/f", "", 0, NULL);
    root = open("root", O_PATH);
    for (size_t i = 0; i < G_N_ELEMENTS(links); i++)
        is_made = is_made && symlinkat(links[i][1], root, links[i][0]) == 0;
    return !is_made;
}

static int remove_entry(const char *path, const struct stat *file G_GNUC_UNUSED,
                        int type G_GNUC_UNUSED, struct FTW *place G_GNUC_UNUSED)
{
    return remove(path);
}

static int remove_tree(void **state G_GNUC_UNUSED)
{
    int result = nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    g_free(folder);
    return result;
}

static void assert_leads_to(const char *path, const char *expected)
{
    struct stat file;
    assert_int_equal(stat(expected, &file), 0);
    int fd = path_walk(root, path, false);
    assert_true(fd_is_file(fd, &file));
    close(fd);
}

static void assert_fails(int from, const char *path, int failure)
{
    assert_int_equal(path_walk(from, path, false), -1);
    assert_int_equal(errno, failure);
}

TEST(links_and_parents_stay_inside)
{
    assert_leads_to("/chain/near", "root/a/f");
    assert_leads_to("/absolute/..", "root/a");
    assert_leads_to("/../a/up/../..", "root");
    assert_fails(root, "/../secret", ENOENT);
    assert_fails(root, "/a/b/out", ENOENT);
    assert_fails(root, "/loop", ELOOP);
}

TEST(links_in_proc_are_not_followed)
{
    int top = open("/", O_PATH);
    g_autofree char *path = g_strdup_printf("/proc/%d/cwd/secret", getpid());
    assert_fails(top, path, ELOOP);
    close(top);
}

static void assert_agrees(const char *path, bool wants_folder)
{
    struct open_how how = {O_PATH | (wants_folder ? O_DIRECTORY : 0), .resolve = RESOLVE_IN_ROOT};
    int theirs;
    do
        theirs = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    while (theirs < 0 && errno == EAGAIN);
    int failure = errno;
    if (theirs < 0 && (failure == ENOSYS || failure == EPERM))
        skip();
    int ours = path_walk(root, path, wants_folder);
    struct stat file;
    if (theirs < 0 ? ours >= 0 || errno != failure
                   : fstat(theirs, &file) != 0 || !fd_is_file(ours, &file))
        fail_msg("%s", path);
    close(ours);
    close(theirs);
}

TEST(every_short_path_means_what_it_does_to_the_kernel)
{
    const char *const names[] = {"",    ".",    "..",   "a",   "b",     "f",     "up",
                                 "out", "near", "loop", "top", "chain", "slash", "dangling"};
    const size_t count = G_N_ELEMENTS(names);
    for (size_t i = 0; i < count * count * count * count; i++) {
        g_autoptr(GString) path = g_string_new(NULL);
        for (size_t rest = i; rest > 0 || path->len == 0; rest /= count)
            g_string_append_printf(path, "/%s", names[rest % count]);
        assert_agrees(path->str, false);
        assert_agrees(path->str, true);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(links_and_parents_stay_inside),
        cmocka_unit_test(links_in_proc_are_not_followed),
        cmocka_unit_test(every_short_path_means_what_it_does_to_the_kernel),
    };
    return cmocka_run_group_tests(tests, make_tree, remove_tree);
}
