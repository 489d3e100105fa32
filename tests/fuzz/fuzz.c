#include "fuzz.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const char *seed_folder;

void fuzz_add_seed(const void *bytes, size_t size)
{
    static int count;
    g_autofree char *path = g_strdup_printf("%s/made-%d", seed_folder, ++count);
    g_assert_true(g_file_set_contents_full(path, bytes, size, 0, 0644, NULL));
}

int LLVMFuzzerInitialize(int *argc G_GNUC_UNUSED, char ***argv G_GNUC_UNUSED)
{
    /* GLib merely logs a misuse, such as the index that it has refused. */
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    seed_folder = getenv("UNSPOOL_SEED_FOLDER");
    if (seed_folder && fuzz_make_seeds)
        fuzz_make_seeds();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz(bytes, size);
    return 0;
}

const char *fuzz_file(const void *bytes, size_t size)
{
    static int fd;
    static char path[32];
    if (!*path) {
        fd = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    g_assert_true(pwrite(fd, bytes, size, 0) == (ssize_t)size && ftruncate(fd, size) == 0);
    return path;
}

FILE *fuzz_nowhere(void)
{
    static FILE *stream;
    return stream = stream ? stream : fopen("/dev/null", "we");
}

void fuzz_check_printable(const char *text)
{
    g_assert_true(!text || g_utf8_validate(text, -1, NULL));
    for (const char *at = text; at && *at; at = g_utf8_next_char(at))
        g_assert_false(g_unichar_iscntrl(g_utf8_get_char(at)));
}
