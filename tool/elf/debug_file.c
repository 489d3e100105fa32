/*
 * libdwfl has one call for all of these, but it goes to the network whenever the disk has nothing,
 * and names are needed sooner than that.
 */
#include "elf/debug_file.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <stdatomic.h>
#include <zlib.h>

#include "base/standalone.h"
#include "process/root.h"

#define DEBUG_ROOT "/usr/lib/debug"

enum {
    MAX_UNPACKED = 256 << 20
};

/* A debug file from another build would give wrong names, so it must prove itself. */
static struct elf_image open_matching(int root, const char *path, GBytes *build_id,
                                      GElf_Word checksum)
{
    struct elf_image image = {.fd = open_if_regular(root_resolve(root, path))};
    g_autoptr(Elf) elf = elf_image_open(&image);
    bool matches = false;
    if (elf && build_id) {
        g_autoptr(GBytes) its_id = elf_build_id(elf);
        matches = its_id && g_bytes_equal(its_id, build_id);
    } else if (elf) {
        size_t size;
        const char *bytes = elf_rawfile(elf, &size);
        matches = bytes && crc32_z(0, (const Bytef *)bytes, size) == checksum;
    }
    if (!matches)
        elf_image_clear(&image);
    return image;
}

static char *path_by_build_id(GBytes *build_id)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(build_id, &size);
    GString *path = g_string_new(DEBUG_ROOT "/.build-id/");
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(path, "%02x%s", bytes[i], i == 0 ? "/" : "");
    return g_string_free(g_string_append(path, ".debug"), FALSE);
}

struct elf_image debug_file_with_id(GBytes *build_id, int root, const char *path)
{
    g_autofree char *by_id = path_by_build_id(build_id);
    struct elf_image image = open_matching(root, by_id, build_id, 0);
    if (image.fd < 0 && root != OUR_ROOT)
        image = open_matching(OUR_ROOT, by_id, build_id, 0);
    return image.fd < 0 && path ? open_matching(root, path, build_id, 0) : image;
}

struct elf_image debug_file_find(Elf *stripped, int root, const char *path)
{
    g_autoptr(GBytes) build_id = elf_build_id(stripped);
    struct elf_image image = build_id ? debug_file_with_id(build_id, root, NULL) : NO_ELF_IMAGE;
    GElf_Word checksum = 0;
    const char *link = dwelf_elf_gnu_debuglink(stripped, &checksum);
    if (!link || strchr(link, '/'))
        return image;

    g_autofree char *folder = g_path_get_dirname(path);
    const char *places[][2] = {{folder, ".debug"}, {DEBUG_ROOT, folder}, {folder, ""}};
    for (size_t i = 0; i < G_N_ELEMENTS(places) && image.fd < 0; i++) {
        g_autofree char *candidate = g_build_filename(places[i][0], places[i][1], link, NULL);
        image = open_matching(root, candidate, build_id, checksum);
    }
    return image;
}

struct elf_image debug_file_unpack(Elf *stripped)
{
    struct elf_image image = NO_ELF_IMAGE;
    const Elf_Data *packed = elf_contents(elf_find_section(stripped, ".gnu_debugdata"));
    lzma_ret result = LZMA_BUF_ERROR;
    for (size_t room = 1 << 20; packed && result == LZMA_BUF_ERROR && room <= MAX_UNPACKED;
         room *= 4) {
        g_autofree uint8_t *bytes = g_malloc(room);
        uint64_t memory_limit = MAX_UNPACKED;
        size_t taken = 0, size = 0;
        result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed->d_buf, &taken,
                                           packed->d_size, bytes, &size, room);
        if (result == LZMA_OK)
            image.bytes = g_bytes_new(bytes, size);
    }
    return image;
}

/* On demand, as elfutils does, because it brings all of libcurl with it. */
static void *load_debuginfod(char **problem)
{
    static _Atomic bool has_told;
    void *library = IS_STANDALONE ? NULL : dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (!library && !*problem && !atomic_exchange(&has_told, true))
        *problem = g_strconcat("DEBUGINFOD_URLS is not used, so some code has no lines: ",
                               IS_STANDALONE ? "unspool as a single file cannot download; install "
                                               "its package, or the debug files"
                                             : "install libdebuginfod",
                               NULL);
    return library;
}

struct elf_image debug_file_download(GBytes *build_id, char **problem)
{
    struct elf_image image = NO_ELF_IMAGE;
    const char *servers = g_getenv("DEBUGINFOD_URLS");
    void *library = build_id && servers && *servers ? load_debuginfod(problem) : NULL;
    if (!library)
        return image;

    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(void *, const void *, int, char **) = dlsym(library, "debuginfod_find_debuginfo");
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    void *client = begin();
    if (client) {
        int fd =
            find(client, g_bytes_get_data(build_id, NULL), (int)g_bytes_get_size(build_id), NULL);
        image.fd = MAX(fd, -1);
        end(client);
    }
    return image;
}
