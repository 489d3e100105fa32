#include "code/elf_image.h"

#include <elfutils/libdwelf.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGE = 4096
};

/* libelf maps files, and anyone may truncate one. What is gone then reads as zeros. */
static void replace_lost_page(int number, siginfo_t *fault, void *context G_GNUC_UNUSED)
{
    void *page = (void *)((uintptr_t)fault->si_addr & -(uintptr_t)PAGE);
    if (fault->si_code != BUS_ADRERR ||
        mmap(page, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
            page)
        signal(number, SIG_DFL);
}

static void *start_libelf(void *unused)
{
    elf_version(EV_CURRENT);
    sigaction(SIGBUS,
              &(struct sigaction){.sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO}, NULL);
    return unused;
}

void elf_image_clear(struct elf_image *image)
{
    if (image->fd >= 0)
        close(image->fd);
    g_clear_pointer(&image->bytes, g_bytes_unref);
    *image = NO_ELF_IMAGE;
}

Elf *elf_image_open(const struct elf_image *image)
{
    static GOnce started = G_ONCE_INIT;
    g_once(&started, start_libelf, NULL);

    g_autoptr(Elf) elf = NULL;
    if (image->bytes)
        elf = elf_memory((char *)g_bytes_get_data(image->bytes, NULL),
                         g_bytes_get_size(image->bytes));
    else if (image->fd >= 0)
        elf = elf_begin(image->fd, ELF_C_READ_MMAP, NULL);
    const Elf64_Ehdr *header = elf_kind(elf) == ELF_K_ELF ? elf64_getehdr(elf) : NULL;
    return header && header->e_ident[EI_DATA] == ELFDATA2LSB ? g_steal_pointer(&elf) : NULL;
}

struct elf_image elf_image_without_sections(const struct elf_image *image)
{
    g_autoptr(GMappedFile) copy =
        image->fd >= 0 ? g_mapped_file_new_from_fd(image->fd, TRUE, NULL) : NULL;
    if (!copy || g_mapped_file_get_length(copy) < sizeof(Elf64_Ehdr))
        return NO_ELF_IMAGE;
    Elf64_Ehdr *header = (Elf64_Ehdr *)g_mapped_file_get_contents(copy);
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    return (struct elf_image){.fd = -1, .bytes = g_mapped_file_get_bytes(copy)};
}

const char *elf_section_name(Elf *elf, Elf_Scn *section)
{
    const Elf64_Shdr *header = elf64_getshdr(section);
    size_t names;
    const char *name = header && elf_getshdrstrndx(elf, &names) == 0
                           ? elf_strptr(elf, names, header->sh_name)
                           : NULL;
    return name ? name : "";
}

Elf_Scn *elf_find_section(Elf *elf, const char *name)
{
    Elf_Scn *section = NULL;
    while ((section = elf_nextscn(elf, section)) &&
           strcmp(elf_section_name(elf, section), name) != 0)
        continue;
    return section;
}

Elf_Data *elf_contents(Elf_Scn *section)
{
    const Elf64_Shdr *header = elf64_getshdr(section);
    if (!header || ((header->sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0))
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf && data->d_size ? data : NULL;
}

GBytes *elf_build_id(Elf *elf)
{
    enum {
        MAX_BUILD_ID = 64
    };
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    return size > 1 && size <= MAX_BUILD_ID ? g_bytes_new(id, size) : NULL;
}

const Elf64_Phdr *elf_segments(Elf *elf, size_t *count)
{
    const Elf64_Phdr *segments = elf64_getphdr(elf);
    if (!segments || elf_getphdrnum(elf, count) != 0)
        *count = 0;
    return segments;
}
