/* System calls are made directly, since another preloaded library may be faking their answers. */
#include "alloc/preload.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "sys/posix.h"

enum {
    MAX_SCRIPTS = 5,  /* that the kernel follows, each naming the next as its interpreter */
    FIRST_LINE = 256, /* all that it reads of one */
};

struct image {
    const char *bytes;
    uint64_t size;
    const Elf64_Phdr *segments;
    unsigned segment_count;
};

const char *usp_preload_lookup(char *const *environment, const char *prefix)
{
    const char *value = NULL;
    for (size_t length = strlen(prefix); environment && *environment; environment++)
        if (strncmp(*environment, prefix, length) == 0)
            value = *environment + length;
    return value;
}

struct usp_file_id usp_preload_identify(const char *path)
{
    struct stat file = {0};
    USP_SYSCALL(newfstatat, AT_FDCWD, path, &file, 0);
    return (struct usp_file_id){file.st_dev, file.st_ino};
}

static bool can_run(const char *path, struct stat *file)
{
    return USP_SYSCALL(newfstatat, AT_FDCWD, path, file, 0) == 0 && S_ISREG(file->st_mode) &&
           USP_SYSCALL(faccessat, AT_FDCWD, path, X_OK) == 0;
}

const char *usp_preload_search(const char *name, char found[PATH_MAX])
{
    if (strchr(name, '/'))
        return name;
    size_t name_size = strlen(name) + 1;
    for (const char *folder = getenv("PATH") ?: "/bin:/usr/bin", *end;; folder = end + 1) {
        end = strchrnul(folder, ':');
        if ((size_t)(end - folder) + 1 + name_size <= PATH_MAX) {
            char *slash = mempcpy(found, folder, end - folder);
            *slash = '/';
            memcpy(slash + (end > folder), name, name_size);
            if (can_run(found, &(struct stat){0}))
                return found;
        }
        if (!*end)
            return NULL;
    }
}

/* NULL unless the file has all of these bytes. */
static const void *part_of(const struct image *image, uint64_t offset, uint64_t size)
{
    return offset <= image->size && size <= image->size - offset ? image->bytes + offset : NULL;
}

static const void *segment_of(const struct image *image, uint32_t type, uint64_t *size)
{
    for (unsigned i = 0; i < image->segment_count; i++)
        if (image->segments[i].p_type == type)
            return part_of(image, image->segments[i].p_offset, *size = image->segments[i].p_filesz);
    return NULL;
}

static const void *loaded_at(const struct image *image, uint64_t address, uint64_t size)
{
    for (unsigned i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return part_of(image, segment->p_offset + (address - segment->p_vaddr), size);
    }
    return NULL;
}

/* A sanitizer must be the first to define malloc(). Its runtime is a library, or is linked in. */
static bool names_sanitizer(const char *text, size_t size)
{
    static const char *const signs[] = {"libasan.",
                                        "libtsan.",
                                        "liblsan.",
                                        "libhwasan.",
                                        "libclang_rt",
                                        "__interceptor_malloc",
                                        "__sanitizer_symbolize_code"};
    for (size_t i = 0; text && i < sizeof signs / sizeof *signs; i++)
        if (memmem(text, size, signs[i], strlen(signs[i])))
            return true;
    return false;
}

static bool is_sanitized(const struct image *image)
{
    uint64_t size = 0, names = 0, names_size = 0;
    const char *entries = segment_of(image, PT_DYNAMIC, &size);
    for (uint64_t at = 0; entries && at + sizeof(Elf64_Dyn) <= size; at += sizeof(Elf64_Dyn)) {
        Elf64_Dyn entry;
        memcpy(&entry, entries + at, sizeof entry);
        if (entry.d_tag == DT_STRTAB)
            names = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_STRSZ)
            names_size = entry.d_un.d_val;
    }
    return names_sanitizer(loaded_at(image, names, names_size), names_size);
}

static enum omission judge_image(const struct preload *preload, struct image image)
{
    const Elf64_Ehdr *header = part_of(&image, 0, sizeof *header);
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_phoff % _Alignof(Elf64_Phdr))
        return OMITS_FOREIGN;
    image.segments = part_of(&image, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
    image.segment_count = image.segments ? header->e_phnum : 0;
    uint64_t size = 0;
    const char *name = segment_of(&image, PT_INTERP, &size);
    if (!name || !memchr(name, '\0', size))
        return OMITS_STATIC;
    struct usp_file_id loader = usp_preload_identify(name);
    if (loader.device != preload->loader.device || loader.inode != preload->loader.inode)
        return OMITS_OTHER_LIBC;
    return is_sanitized(&image) ? OMITS_SANITIZED : OMITS_NOTHING;
}

/* The loader then ignores LD_PRELOAD. */
static bool gains_privilege(int fd, const struct stat *file)
{
    long user = USP_SYSCALL(getuid), group = USP_SYSCALL(getgid);
    return (file->st_mode & S_ISUID ? file->st_uid : USP_SYSCALL(geteuid)) != user ||
           (file->st_mode & S_ISGID ? file->st_gid : USP_SYSCALL(getegid)) != group ||
           (user != 0 && USP_SYSCALL(fgetxattr, fd, "security.capability", NULL, 0) > 0);
}

static enum omission judge_program(const struct preload *preload, int fd, const struct stat *file)
{
    if (gains_privilege(fd, file))
        return OMITS_PRIVILEGED;
    long start = USP_SYSCALL(mmap, NULL, file->st_size, PROT_READ, MAP_PRIVATE, fd, 0L);
    if (start < 0)
        return OMITS_FOREIGN;
    enum omission omission = judge_image(preload, (struct image){(char *)start, file->st_size});
    USP_SYSCALL(munmap, start, file->st_size);
    return omission;
}

static enum omission judge_file(const struct preload *preload, const char *path)
{
    char line[FIRST_LINE + 1];
    for (int scripts = 0; scripts <= MAX_SCRIPTS; scripts++) {
        struct stat file;
        if (!can_run(path, &file))
            return OMITS_SILENTLY;
        int fd = usp_sys_open(path, O_RDONLY | O_NONBLOCK, 0);
        if (fd < 0)
            return OMITS_UNREADABLE;
        long size = USP_SYSCALL(read, fd, line, FIRST_LINE);
        bool is_script = size > 2 && line[0] == '#' && line[1] == '!';
        enum omission omission = is_script ? OMITS_NOTHING : judge_program(preload, fd, &file);
        usp_sys_close(fd);
        if (!is_script)
            return omission;
        line[size] = '\0';
        char *interpreter = line + 2 + strspn(line + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        path = interpreter;
    }
    return OMITS_SILENTLY;
}

enum omission usp_preload_judge(const struct preload *preload, const char *path,
                                char *const *environment)
{
    if (!path || usp_preload_lookup(environment, PRELOAD_VARIABLE "=") ||
        usp_preload_lookup(environment, "LD_TRACE_LOADED_OBJECTS="))
        return OMITS_SILENTLY;
    enum omission omission = judge_file(preload, path);
    if (omission)
        return omission;
    const char *others = usp_preload_lookup(environment, "LD_PRELOAD=");
    if (others && names_sanitizer(others, strlen(others)))
        return OMITS_SANITIZED;
    /* This goes by the real user, and without the capabilities that exec is about to drop. */
    return USP_SYSCALL(faccessat, AT_FDCWD, preload->library, R_OK) ? OMITS_NO_LIBRARY
                                                                    : OMITS_NOTHING;
}
