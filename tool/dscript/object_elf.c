#include <errno.h>
#include <unistd.h>

#include "base/elf_sections.h"
#include "base/error.h"
#include "dscript/object.h"
#include "dscript/toolchain.h"

static const char property_section[] = ".note.gnu.property";

static GBytes *read_properties(Elf *elf)
{
    GElf_Shdr header;
    Elf_Data *data = elf_rawdata(elf_next_named(elf, NULL, property_section, &header), NULL);
    return data && data->d_buf ? g_bytes_new(data->d_buf, data->d_size) : NULL;
}

bool elf_object_read_kind(GBytes *bytes, struct object_kind *kind)
{
    elf_version(EV_CURRENT);
    g_autoptr(Elf) elf = elf_memory((char *)g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header))
        return false;
    *kind = (struct object_kind){
        .is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64,
        .big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB,
        .machine = header.e_machine,
        .flags = header.e_flags,
        .os_abi = header.e_ident[EI_OSABI],
        .properties = header.e_type == ET_REL ? read_properties(elf) : NULL,
    };
    return true;
}

enum {
    STRINGS_INDEX = 1,
    SEMAPHORES_INDEX,
    SEMAPHORE_SIZE = 2,
};

struct writer {
    Elf *elf;
    GString *strings; /* of both sections and symbols */
};

static size_t add_string(struct writer *writer, const char *text)
{
    size_t offset = writer->strings->len;
    g_string_append_c(g_string_append(writer->strings, text), '\0');
    return offset;
}

static Elf_Data *add_section(struct writer *writer, const char *name, GElf_Shdr header,
                             const void *bytes, size_t size)
{
    Elf_Scn *section = elf_newscn(writer->elf);
    header.sh_name = add_string(writer, name);
    gelf_update_shdr(section, &header);
    Elf_Data *data = elf_newdata(section);
    if (!data)
        g_error("libelf: %s", elf_errmsg(-1)); /* out of memory */
    data->d_buf = (void *)bytes;
    data->d_size = size;
    data->d_align = MAX(header.sh_addralign, 1);
    data->d_type = header.sh_type == SHT_SYMTAB ? ELF_T_SYM : ELF_T_BYTE;
    return data;
}

static void write_file_header(Elf *elf, const struct object_kind *kind)
{
    GElf_Ehdr header = {
        .e_ident =
            {[EI_DATA] = kind->big_endian ? ELFDATA2MSB : ELFDATA2LSB, [EI_OSABI] = kind->os_abi},
        .e_type = ET_REL,
        .e_machine = kind->machine,
        .e_version = EV_CURRENT,
        .e_flags = kind->flags,
        .e_shstrndx = STRINGS_INDEX,
    };
    gelf_newehdr(elf, kind->is_64_bit ? ELFCLASS64 : ELFCLASS32);
    gelf_update_ehdr(elf, &header);
}

static bool write_elf(int fd, const struct object_kind *kind, const GPtrArray *semaphores)
{
    g_autoptr(Elf) elf = elf_begin(fd, ELF_C_WRITE, NULL);
    if (!elf)
        return false;
    write_file_header(elf, kind);
    g_autoptr(GString) strings = g_string_new_len("", 1);
    struct writer writer = {elf, strings};
    size_t word = kind->is_64_bit ? 8 : 4, count = semaphores->len;
    g_autofree void *zeros = g_malloc0_n(count, SEMAPHORE_SIZE);
    g_autofree void *symbols = g_new0(GElf_Sym, count + 1);

    Elf_Data *string_data =
        add_section(&writer, ".strtab", (GElf_Shdr){.sh_type = SHT_STRTAB}, NULL, 0);
    add_section(&writer, ".probes",
                (GElf_Shdr){.sh_type = SHT_PROGBITS,
                            .sh_flags = SHF_ALLOC | SHF_WRITE,
                            .sh_addralign = SEMAPHORE_SIZE},
                zeros, count * SEMAPHORE_SIZE);
    Elf_Data *symbol_data = add_section(
        &writer, ".symtab",
        (GElf_Shdr){
            .sh_type = SHT_SYMTAB, .sh_link = STRINGS_INDEX, .sh_info = 1, .sh_addralign = word},
        symbols, gelf_fsize(elf, ELF_T_SYM, count + 1, EV_CURRENT));
    /* Without it the linker makes the stack executable. */
    add_section(&writer, ".note.GNU-stack", (GElf_Shdr){.sh_type = SHT_PROGBITS}, NULL, 0);
    if (kind->properties)
        add_section(&writer, property_section,
                    (GElf_Shdr){.sh_type = SHT_NOTE, .sh_flags = SHF_ALLOC, .sh_addralign = word},
                    g_bytes_get_data(kind->properties, NULL), g_bytes_get_size(kind->properties));

    for (size_t i = 0; i < count; i++)
        gelf_update_sym(symbol_data, i + 1,
                        &(GElf_Sym){.st_name = add_string(&writer, semaphores->pdata[i]),
                                    .st_info = GELF_ST_INFO(STB_WEAK, STT_OBJECT),
                                    .st_other = STV_HIDDEN,
                                    .st_shndx = SEMAPHORES_INDEX,
                                    .st_value = i * SEMAPHORE_SIZE,
                                    .st_size = SEMAPHORE_SIZE});
    string_data->d_buf = strings->str;
    string_data->d_size = strings->len;
    return elf_update(elf, ELF_C_WRITE) >= 0;
}

GBytes *elf_object_write(const struct object_kind *kind, const GPtrArray *semaphores,
                         GError **error)
{
    g_autofree char *path = NULL;
    int fd = toolchain_scratch_file("", &path, error);
    if (fd < 0)
        return NULL;
    char *bytes;
    gsize size;
    bool done = write_elf(fd, kind, semaphores)
                    ? g_file_get_contents(path, &bytes, &size, error)
                    : FAIL(error, 0, "cannot make the object: %s", elf_errmsg(-1));
    close(fd);
    return done ? g_bytes_new_take(bytes, size) : NULL;
}
