/*
 * An SDT note holds three addresses (the site, the section .stapsdt.base and the semaphore) and
 * three strings (the provider, the name and the arguments, such as "-4@%edi 8@[sp, 8]").
 */
#include "probes/notes.h"

#include <errno.h>

#include "base/cursor.h"
#include "base/elf_sections.h"
#include "base/error.h"
#include "base/text.h"

enum {
    NT_STAPSDT = 3
};

struct notes {
    Elf *elf;
    const char *path;
    uint64_t base; /* where .stapsdt.base is now; prelinking moves it and leaves the notes */
    GPtrArray *listing;
};

static void add_argument(struct listed_probe *probe, const char *text)
{
    char *end;
    long size = strtol(text, &end, 10);
    g_autofree char *type = NULL;
    if (end > text && g_str_has_prefix(end, "f@"))
        type = g_strdup(labs(size) == 4 ? "float" : labs(size) == 8 ? "double" : "long double");
    else if (*end == '@' && size >= -16 && size <= 16 && size != 0)
        type = g_strdup_printf("%sint%ld_t", size < 0 ? "" : "u", labs(size) * 8);
    /* Early notes gave no size. */
    listed_probe_add_argument(probe, type ?: "long", NULL);
}

static void add_arguments(struct listed_probe *probe, const char *text)
{
    bool in_brackets = false;
    for (const char *c = text; *c; c++) {
        if (*c != ' ' && !in_brackets && (c == text || c[-1] == ' '))
            add_argument(probe, c);
        in_brackets = *c == '[' || *c == '(' || (in_brackets && *c != ']' && *c != ')');
    }
}

static uint64_t read_address(Elf *elf, struct cursor *note)
{
    size_t size = gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT);
    uint64_t address = cursor_unsigned(note, size);
    bool is_big_endian = elf_getident(elf, NULL)[EI_DATA] == ELFDATA2MSB;
    return is_big_endian ? GUINT64_SWAP_LE_BE(address) >> (sizeof address - size) * CHAR_BIT
                         : address;
}

static bool add_note(const struct notes *notes, struct cursor note)
{
    uint64_t addresses[3];
    const char *strings[3];
    for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++)
        addresses[i] = read_address(notes->elf, &note);
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        if (!(strings[i] = cursor_string(&note)))
            return false;
    struct listed_probe *probe = listing_add(notes->listing, strings[0], strings[1], notes->path);
    add_arguments(probe, strings[2]);
    probe->semaphore = addresses[2];
    uint64_t moved = notes->base ? notes->base - addresses[1] : 0;
    if (probe->semaphore)
        probe->semaphore += moved;
    probe->site = addresses[0] + moved;
    probe->operands = text_printable(strings[2], -1);
    return true;
}

static bool add_section(const struct notes *notes, Elf_Scn *section)
{
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data || (data->d_size && !data->d_buf))
        return false;
    for (size_t offset = 0, owner, description; offset < data->d_size;) {
        GElf_Nhdr note;
        if (!(offset = gelf_getnote(data, offset, &note, &owner, &description)))
            return false;
        const char *bytes = data->d_buf;
        if (note.n_type == NT_STAPSDT && note.n_namesz == sizeof "stapsdt" &&
            memcmp(bytes + owner, "stapsdt", sizeof "stapsdt") == 0 &&
            !add_note(notes, cursor_of(bytes + description, note.n_descsz)))
            return false;
    }
    return true;
}

bool probes_read_notes(int fd, const char *path, GPtrArray *listing, GError **error)
{
    elf_version(EV_CURRENT);
    g_autoptr(Elf) elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Ehdr file;
    if (!elf || !gelf_getehdr(elf, &file))
        return FAIL(error, ENOEXEC,
                    "%s is not an ELF file, Mach-O or DOF; give a program or a library, or -p PID",
                    path);
    if (file.e_shoff && !elf_nextscn(elf, NULL))
        return FAIL(error, 0, "%s is cut short: its section headers are missing", path);

    struct notes notes = {elf, path, .listing = listing};
    GElf_Shdr header;
    if (elf_next_named(elf, NULL, ".stapsdt.base", &header))
        notes.base = header.sh_addr;
    for (Elf_Scn *each = NULL; (each = elf_next_named(elf, each, ".note.stapsdt", &header));)
        if (header.sh_type == SHT_NOTE && !add_section(&notes, each))
            return FAIL(error, 0, "%s has a damaged note in .note.stapsdt", path);
    return true;
}
