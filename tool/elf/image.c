#include "elf/image.h"

#include <elfutils/libdwelf.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/page_size.h"

/* libelf maps files, and anyone may truncate one. What is gone then reads as zeros. */
static void replace_lost_page(int number, siginfo_t *fault, void *context G_GNUC_UNUSED)
{
    void *page = (void *)((uintptr_t)fault->si_addr & -(uintptr_t)page_size());
    if (fault->si_code != BUS_ADRERR ||
        mmap(page, page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) != page)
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

Elf64_Ehdr elf_header_for_sections(uint16_t count)
{
    return (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = ELF_MACHINE,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shoff = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = count,
        .e_shstrndx = 1};
}

const char *elf_section_name(Elf *elf, Elf_Scn *section)
{
    const section_header *header = elf_section_header(section);
    size_t names;
    const char *name = header && elf_getshdrstrndx(elf, &names) == 0
                           ? elf_strptr(elf, names, header->sh_name)
                           : NULL;
    return name ? name : "";
}

Elf_Scn *elf_find_section(Elf *elf, const char *name)
{
    return elf_next_named(elf, NULL, name, &(GElf_Shdr){0});
}

Elf_Data *elf_contents(Elf_Scn *section)
{
    const section_header *header = elf_section_header(section);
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

const program_header *elf_segments(Elf *elf, size_t *count)
{
    const program_header *segments = elf64_getphdr(elf);
    if (!segments || elf_getphdrnum(elf, count) != 0)
        *count = 0;
    return segments;
}

struct cursor elf_loaded_bytes(Elf *elf, uint64_t address, uint64_t size, uint32_t flags)
{
    size_t count, file_size;
    const program_header *segment = elf_segments(elf, &count);
    const uint8_t *file = (const uint8_t *)elf_rawfile(elf, &file_size);
    for (; file && count-- > 0; segment++) {
        uint64_t into = address - segment->p_vaddr, offset = segment->p_offset + into;
        if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
            into < segment->p_filesz && offset < file_size) {
            uint64_t rest = MIN(segment->p_filesz - into, file_size - offset);
            return cursor_of(file + offset, MIN(size, rest));
        }
    }
    return cursor_of(NULL, 0);
}

const relocation_entry *elf_relocations(Elf_Scn *section, size_t *count)
{
    const section_header *header = elf_section_header(section);
    const Elf_Data *data = header && header->sh_type == SHT_RELA ? elf_contents(section) : NULL;
    *count = data ? data->d_size / sizeof(relocation_entry) : 0;
    return data ? data->d_buf : NULL;
}

struct symbol_table elf_symbol_table(Elf *elf, Elf_Scn *section)
{
    const section_header *header = elf_section_header(section);
    if (!header || (header->sh_type != SHT_SYMTAB && header->sh_type != SHT_DYNSYM))
        return (struct symbol_table){0};
    const Elf_Data *entries = elf_contents(section);
    const Elf_Data *names = elf_contents(elf_getscn(elf, header->sh_link));
    if (!entries || !names || ((const char *)names->d_buf)[names->d_size - 1] != '\0')
        return (struct symbol_table){0};
    return (struct symbol_table){entries->d_buf, entries->d_size / sizeof(Elf64_Sym), names->d_buf,
                                 names->d_size};
}

const char *symbol_table_name(const struct symbol_table *table, size_t index)
{
    bool exists = index < table->count && table->entries[index].st_name < table->names_size;
    return exists ? table->names + table->entries[index].st_name : "";
}

const section_header *elf_symbol_section(Elf *elf, const symbol_entry *symbol)
{
    return symbol->st_shndx < SHN_LORESERVE ? elf_section_header(elf_getscn(elf, symbol->st_shndx))
                                            : NULL;
}

uint64_t elf_symbol_address(Elf *elf, const symbol_entry *symbol)
{
    const section_header *section =
        elf64_getehdr(elf)->e_type == ET_REL ? elf_symbol_section(elf, symbol) : NULL;
    return symbol->st_value + (section ? section->sh_addr : 0);
}

/* One pass over the text is many times quicker than a visit to each name, in no order. */
GPtrArray *symbol_table_search(const struct symbol_table *table, const char *start, size_t size)
{
    GPtrArray *found = g_ptr_array_new();
    g_autofree uint8_t *is_match = NULL; /* a bit for each offset */
    for (const char *at = table->names, *end = at ? at + table->names_size : NULL;
         at && (at = memmem(at, end - at, start, size)); at++) {
        is_match = is_match ?: g_malloc0(table->names_size / CHAR_BIT + 1);
        is_match[(at - table->names) / CHAR_BIT] |= 1 << (at - table->names) % CHAR_BIT;
    }
    for (size_t i = 0; is_match && i < table->count; i++) {
        uint32_t offset = table->entries[i].st_name;
        if (offset < table->names_size && is_match[offset / CHAR_BIT] >> offset % CHAR_BIT & 1 &&
            table->entries[i].st_shndx != SHN_UNDEF)
            g_ptr_array_add(found, (void *)&table->entries[i]);
    }
    return found;
}

uint64_t elf_find_symbol(Elf *elf, const char *name)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        struct symbol_table table = elf_symbol_table(elf, section);
        g_autoptr(GPtrArray) found = symbol_table_search(&table, name, strlen(name) + 1);
        if (found->len > 0)
            return elf_symbol_address(elf, found->pdata[0]);
    }
    return 0;
}

size_t elf_read_instructions(void *elf, uint64_t address, void *bytes, size_t size)
{
    struct cursor code = elf_loaded_bytes(elf, address, size, PF_X);
    if (code.left > 0)
        memcpy(bytes, code.at, code.left);
    return code.left;
}

uint64_t elf_find_import(Elf *elf, const char *name)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        size_t count;
        const relocation_entry *relocations = elf_relocations(section, &count);
        struct symbol_table table = elf_symbol_table(
            elf, count ? elf_getscn(elf, elf_section_header(section)->sh_link) : NULL);
        for (size_t i = 0; i < count; i++)
            if (g_strcmp0(symbol_table_name(&table, ELF64_R_SYM(relocations[i].r_info)), name) == 0)
                return relocations[i].r_offset;
    }
    return 0;
}
