#include "capture/malloc/library.h"

#include <elf.h>
#include <errno.h>
#include <glib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "arch/machine.h"
#include "base/standalone.h"
#include "sys/linux.h"

__asm__(".pushsection .rodata\n"
        "malloc_image: .incbin \"" IMAGE_FILE "\"\n"
        "malloc_image_end:\n"
        ".popsection");
extern G_GNUC_INTERNAL const char malloc_image[], malloc_image_end[];

/* As it is installed, or in a build folder. A path with a space or a colon would be split. */
static char *find_file(void)
{
    static const char *const places[] = {BIN_TO_LIB "/unspool/" MALLOC_LIBRARY,
                                         "lib/unspool/" MALLOC_LIBRARY};
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = program ? g_path_get_dirname(program) : NULL;
    for (size_t i = 0; folder && i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = g_canonicalize_filename(places[i], folder);
        if (!strpbrk(path, " :$") && access(path, R_OK) == 0)
            return g_steal_pointer(&path);
    }
    return NULL;
}

/* A file is better than our copy, which only our own user's processes can reach. */
char *malloc_library_path(int *fd)
{
    char *path = find_file();
    *fd = -1;
    errno = ENOENT;
    if (path || getauxval(AT_SECURE)) /* with file capabilities, our /proc is closed to all */
        return path;
    int memory = usp_sys_memory_file(MALLOC_LIBRARY);
    int error = memory;
    if (memory >= 0)
        error = usp_sys_append(*fd = memory, malloc_image,
                               (uintptr_t)malloc_image_end - (uintptr_t)malloc_image);
    g_autofree char *self = g_file_read_link("/proc/self", NULL);
    errno = error ? -error : ENOENT;
    return error || !self ? NULL : g_strdup_printf("/proc/%s/fd/%d", self, memory);
}

/* The highest number that follows `prefix` anywhere in the bytes, or 0. */
static unsigned highest_after(const char *prefix, const char *bytes, const char *end)
{
    unsigned highest = 0;
    while ((bytes = memmem(bytes, end - bytes, prefix, strlen(prefix)))) {
        unsigned number = 0;
        for (bytes += strlen(prefix); bytes < end && g_ascii_isdigit(*bytes); bytes++)
            number = number * 10 + (*bytes - '0');
        highest = MAX(highest, number);
    }
    return highest;
}

static unsigned glibc_needed(void)
{
    return highest_after("GLIBC_2.", malloc_image, malloc_image_end);
}

/* A glibc that lacks a version that the library needs would refuse to start the program. */
static struct usp_file_id find_system_loader(void)
{
    g_autofree char *loader = NULL;
    size_t size;
    bool will_do = g_file_get_contents(GLIBC_LOADER, &loader, &size, NULL) &&
                   highest_after("release version 2.", loader, loader + size) >= glibc_needed();
    return will_do ? usp_preload_identify(GLIBC_LOADER) : (struct usp_file_id){0};
}

struct usp_file_id malloc_library_loader(void)
{
    if (IS_STANDALONE)
        return find_system_loader();
    const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
    uintptr_t bias = 0;
    for (size_t i = 0; i < getauxval(AT_PHNUM); i++) {
        if (segments[i].p_type == PT_PHDR)
            bias = (uintptr_t)segments - segments[i].p_vaddr;
        else if (segments[i].p_type == PT_INTERP)
            return usp_preload_identify((const char *)(bias + segments[i].p_vaddr));
    }
    return (struct usp_file_id){0};
}

char *malloc_library_explain(enum omission omission, const char *program)
{
    static const char *const reasons[OMISSION_COUNT] = {
        [OMITS_STATIC] = "it is linked statically",
        [OMITS_FOREIGN] = "it is not a 64-bit program",
        [OMITS_OTHER_LIBC] = "it uses another C library than unspool does",
        [OMITS_PRIVILEGED] = "it is setuid, or gains privileges in another way",
        [OMITS_SANITIZED] = "it runs under a sanitizer",
        [OMITS_UNREADABLE] = "its file cannot be read",
        [OMITS_NO_LIBRARY] = "it could not read unspool's library; install unspool where it can",
        [OMITS_OTHER_NETWORK] = "it is in another network namespace",
        [OMITS_SANDBOXED] = "it is under a seccomp filter that unspool is not",
        [OMITS_UNSURE] = "it was started from another folder, or with a very large environment",
    };
    if (IS_STANDALONE && omission == OMITS_OTHER_LIBC)
        return g_strdup_printf("malloc is not sampled in %s or what it starts, though time is: it "
                               "would have to use this system's glibc, of 2.%u or later",
                               program, glibc_needed());
    switch (omission) {
    case OMITS_SHELL:
        return g_strdup_printf("malloc is not sampled in what %s runs with system() or popen(); "
                               "time is",
                               program);
    case OMITS_OWN_MALLOC:
        return g_strdup_printf("malloc is not sampled in %s, which has its own built in; time is",
                               program);
    case OMITS_OWN_NEW:
        return g_strdup_printf("C++'s new is not sampled in %s, whose allocator does not pass it "
                               "to malloc",
                               program);
    case OMITS_RELEASES:
        return g_strdup("some blocks could not be followed until they were freed, so `--measure "
                        "live` is inexact; give --alloc more BYTES");
    default:
        return g_strdup_printf("malloc is not sampled in %s or what it starts, though time is: %s",
                               program, reasons[omission]);
    }
}
