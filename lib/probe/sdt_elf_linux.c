#include "probe/sdt_elf.h"

#include <string.h>
#include <sys/auxv.h>

#include "probe/sdt_arch.h"
#include "sys/image_linux.h"

#define SYMBOL_NAMES "\0unspool_probe"

enum section {
    NO_SECTION,
    BUILD_ID,
    HASH,
    DYNSYM,
    DYNSTR,
    EH_FRAME_HDR,
    EH_FRAME,
    BASE,
    TEXT,
    DYNAMIC,
    PROBES,
    NOTES,
    SHSTRTAB,
    SECTIONS
};

enum {
    SEGMENTS = 6,
    DYNAMIC_ENTRIES = 6,
    NT_STAPSDT = 3,
    NOTE_SIZE_MAX = 1024, /* with names of at most 255 bytes */
};

/* One FDE covers every site, so that debuggers and profilers can unwind from there. */
struct frames {
    struct {
        uint32_t length, id;
        uint8_t version;
        char augmentation[3];
        uint8_t code_alignment, data_alignment;
        uint8_t rest[sizeof usp_sdt_arch.unwind + 1];
    } cie;
    struct {
        uint32_t length, cie_distance;
        int32_t start;
        uint32_t size;
        uint8_t no_rules[8];
    } fde;
    uint32_t end;
};

struct frame_index {
    uint8_t version, encodings[3];
    int32_t frames;
    uint32_t count;
    int32_t start, fde;
};

struct head {
    Elf64_Ehdr file;
    Elf64_Phdr segments[SEGMENTS];
    struct {
        Elf64_Nhdr header;
        char owner[4];
        uint8_t bytes[USP_BUILD_ID_SIZE];
    } build_id;
    uint32_t hash[5];
    Elf64_Sym symbols[2];
    struct frames frames;
    struct frame_index frame_index;
    char symbol_names[sizeof SYMBOL_NAMES];
    char base;
    char section_names[160];
    Elf64_Shdr sections[SECTIONS];
};

#define AT(field) offsetof(struct head, field)
#define EXTENT(field) AT(field), sizeof((struct head *)0)->field

/* Not on the stack, which in a signal handler may be small. */
static union {
    struct head head;
    char bytes[32768];
} buffer;

static uint64_t round_up(uint64_t size, uint64_t unit)
{
    return (size + unit - 1) / unit * unit;
}

struct usp_sdt_layout usp_sdt_layout_for(uint32_t capacity)
{
    uint64_t page = getauxval(AT_PAGESZ);
    struct usp_sdt_layout layout = {.sites = round_up(sizeof(struct head), USP_SITE_SIZE)};
    layout.data = round_up(layout.sites + (uint64_t)capacity * USP_SITE_SIZE, page);
    layout.capacity = (layout.data - layout.sites) / USP_SITE_SIZE;
    layout.gates = layout.data + DYNAMIC_ENTRIES * sizeof(Elf64_Dyn);
    layout.notes = layout.gates + layout.capacity * sizeof(union usp_gate);
    return layout;
}

int usp_sdt_write_body(int fd, const struct usp_sdt_layout *layout, bool short_sites)
{
    const uint8_t *site = usp_sdt_site_code(short_sites);
    uint64_t size = layout->data - layout->sites;
    size_t chunk = size < sizeof buffer ? size : sizeof buffer;
    for (size_t i = 0; i < chunk; i += USP_SITE_SIZE)
        memcpy(buffer.bytes + i, site, USP_SITE_SIZE);

    const Elf64_Dyn dynamic[DYNAMIC_ENTRIES] = {
        {DT_HASH, {AT(hash)}},
        {DT_SYMTAB, {AT(symbols)}},
        {DT_SYMENT, {sizeof(Elf64_Sym)}},
        {DT_STRTAB, {AT(symbol_names)}},
        {DT_STRSZ, {sizeof SYMBOL_NAMES}},
    };
    int error = usp_sys_resize(fd, layout->notes);
    for (uint64_t at = layout->sites; !error && at < layout->data; at += chunk)
        error = usp_sys_write_at(fd, buffer.bytes,
                                 layout->data - at < chunk ? layout->data - at : chunk, at);
    return error ?: usp_sys_write_at(fd, dynamic, sizeof dynamic, layout->data);
}

/* A signature as a note spells it, such as "8@%rdi -4@%rsi". */
struct description {
    const struct usp_signature *signature;
    size_t size; /* with the terminator */
    char text[USP_ARGUMENTS_PORTABLE * sizeof "-8@[sp, 24]"];
};

/* Many probes share a few signatures, so the latest are kept while notes are being written. */
static struct description descriptions[8];

static const struct description *describe(const struct usp_signature *signature)
{
    static size_t oldest;
    const size_t kept = sizeof descriptions / sizeof *descriptions;
    for (size_t i = 0; i < kept; i++)
        if (descriptions[i].signature == signature)
            return &descriptions[i];

    struct description *description = &descriptions[oldest++ % kept];
    char *end = description->text;
    for (unsigned i = 0; i < signature->count && i < USP_ARGUMENTS_PORTABLE; i++) {
        const struct usp_type_facts *type = &usp_types[signature->types[i]];
        if (i > 0)
            *end++ = ' ';
        if (type->is_signed)
            *end++ = '-';
        *end++ = '0' + type->size;
        *end++ = '@';
        end = stpcpy(end, usp_sdt_arch.operands[i]);
    }
    *end++ = '\0';
    description->signature = signature;
    description->size = end - description->text;
    return description;
}

static char *put_address(char *at, uint64_t address)
{
    return mempcpy(at, &address, sizeof address);
}

/* Returns the end of the note. */
static char *put_note(char *start, const struct usp_sdt_layout *layout, uint32_t slot,
                      const struct usp_probe *probe)
{
    static const char owner[] = "stapsdt";
    const struct description *arguments = describe(probe->signature);
    char *contents = mempcpy(start + sizeof(Elf64_Nhdr), owner, sizeof owner);
    char *end = put_address(contents, layout->sites + slot * USP_SITE_SIZE);
    end = put_address(end, AT(base));
    end = put_address(end, layout->gates + slot * sizeof(union usp_gate));
    end = stpcpy(end, probe->provider->name) + 1;
    end = stpcpy(end, probe->name) + 1;
    end = mempcpy(end, arguments->text, arguments->size);
    memset(end, 0, 3);
    Elf64_Nhdr header = {sizeof owner, end - contents, NT_STAPSDT};
    memcpy(start, &header, sizeof header);
    return start + round_up(end - start, 4);
}

int usp_sdt_write_notes(int fd, struct usp_sdt_layout *layout, struct usp_probe *const *slots,
                        uint32_t from, uint32_t to)
{
    memset(descriptions, 0, sizeof descriptions);
    for (uint32_t slot = from; slot < to;) {
        char *end = buffer.bytes;
        for (; slot < to && end <= buffer.bytes + sizeof buffer - NOTE_SIZE_MAX; slot++)
            if (slots[slot])
                end = put_note(end, layout, slot, slots[slot]);
        size_t size = end - buffer.bytes;
        int error = usp_sys_write_at(fd, buffer.bytes, size, layout->notes + layout->notes_size);
        if (error)
            return error;
        layout->notes_size += size;
    }
    return 0;
}

static void fill_sections(struct head *head, const struct usp_sdt_layout *layout)
{
    const struct {
        const char *name;
        uint32_t type, flags;
        uint64_t offset, size;
        uint8_t alignment, entry_size, link, info;
    } sections[SECTIONS] = {
        [BUILD_ID] = {".note.gnu.build-id", SHT_NOTE, SHF_ALLOC, EXTENT(build_id), 4},
        [HASH] = {".hash", SHT_HASH, SHF_ALLOC, EXTENT(hash), 4, 4, DYNSYM},
        [DYNSYM] = {".dynsym", SHT_DYNSYM, SHF_ALLOC, EXTENT(symbols), 8, sizeof(Elf64_Sym), DYNSTR,
                    1},
        [DYNSTR] = {".dynstr", SHT_STRTAB, SHF_ALLOC, EXTENT(symbol_names), 1},
        [EH_FRAME_HDR] = {".eh_frame_hdr", SHT_PROGBITS, SHF_ALLOC, EXTENT(frame_index), 4},
        [EH_FRAME] = {".eh_frame", SHT_PROGBITS, SHF_ALLOC, EXTENT(frames), 8},
        [BASE] = {".stapsdt.base", SHT_PROGBITS, SHF_ALLOC, EXTENT(base), 1},
        [TEXT] = {".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, layout->sites,
                  layout->data - layout->sites, USP_SITE_SIZE},
        [DYNAMIC] = {".dynamic", SHT_DYNAMIC, SHF_ALLOC | SHF_WRITE, layout->data,
                     layout->gates - layout->data, 8, sizeof(Elf64_Dyn), DYNSTR},
        [PROBES] = {".probes", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE, layout->gates,
                    layout->notes - layout->gates, 4},
        /* readelf takes an empty section of notes for a damaged one. */
        [NOTES] = {".note.stapsdt", layout->notes_size ? SHT_NOTE : SHT_NULL, 0, layout->notes,
                   layout->notes_size, 4},
        [SHSTRTAB] = {".shstrtab", SHT_STRTAB, 0, EXTENT(section_names), 1},
    };
    char *name = head->section_names + 1;
    for (int i = NO_SECTION + 1; i < SECTIONS; i++) {
        head->sections[i] = (Elf64_Shdr){
            .sh_name = name - head->section_names,
            .sh_type = sections[i].type,
            .sh_flags = sections[i].flags,
            .sh_addr = sections[i].flags & SHF_ALLOC ? sections[i].offset : 0,
            .sh_offset = sections[i].offset,
            .sh_size = sections[i].size,
            .sh_link = sections[i].link,
            .sh_info = sections[i].info,
            .sh_addralign = sections[i].alignment,
            .sh_entsize = sections[i].entry_size,
        };
        name = stpcpy(name, sections[i].name) + 1;
    }
}

static Elf64_Phdr segment(uint32_t type, uint32_t flags, uint64_t at, uint64_t size,
                          uint64_t alignment)
{
    return (Elf64_Phdr){type, flags, at, at, at, size, size, alignment};
}

static void fill_segments(struct head *head, const struct usp_sdt_layout *layout)
{
    uint64_t page = getauxval(AT_PAGESZ);
    Elf64_Phdr *next = head->segments;
    *next++ = segment(PT_LOAD, PF_R | PF_X, 0, layout->data, page);
    *next++ = segment(PT_LOAD, PF_R | PF_W, layout->data, layout->notes - layout->data, page);
    *next++ = segment(PT_DYNAMIC, PF_R | PF_W, layout->data, layout->gates - layout->data, 8);
    *next++ = segment(PT_NOTE, PF_R, EXTENT(build_id), 4);
    *next++ = segment(PT_GNU_EH_FRAME, PF_R, EXTENT(frame_index), 4);
    /* Without this one, the loader would make the program's stacks executable. */
    *next = segment(PT_GNU_STACK, PF_R | PF_W, 0, 0, 16);
}

static void fill_frames(struct head *head, const struct usp_sdt_layout *layout)
{
    enum {
        MINUS_8 = 0x78, /* in LEB128 */
        UDATA4 = 0x03,
        PCREL_SDATA4 = 0x1b,
        DATAREL_SDATA4 = 0x3b,
    };
    head->frames = (struct frames){
        .cie = {sizeof head->frames.cie - 4, 0, 1, "zR", 1, MINUS_8},
        .fde = {sizeof head->frames.fde - 4, offsetof(struct frames, fde.cie_distance),
                layout->sites - AT(frames.fde.start), layout->data - layout->sites},
    };
    memcpy(head->frames.cie.rest, usp_sdt_arch.unwind, sizeof usp_sdt_arch.unwind);
    head->frame_index = (struct frame_index){
        .version = 1,
        .encodings = {PCREL_SDATA4, UDATA4, DATAREL_SDATA4},
        .frames = (int32_t)AT(frames) - (int32_t)AT(frame_index.frames),
        .count = 1,
        .start = layout->sites - AT(frame_index),
        .fde = (int32_t)AT(frames.fde) - (int32_t)AT(frame_index),
    };
}

int usp_sdt_write_head(int fd, struct usp_sdt_layout *layout)
{
    usp_sys_unique(layout->build_id);
    struct head *head = memset(&buffer.head, 0, sizeof *head);
    head->file = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = usp_sdt_arch.machine,
        .e_version = EV_CURRENT,
        .e_phoff = AT(segments),
        .e_shoff = AT(sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = SEGMENTS,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = SECTIONS,
        .e_shstrndx = SHSTRTAB,
    };
    head->build_id.header = (Elf64_Nhdr){sizeof "GNU", USP_BUILD_ID_SIZE, NT_GNU_BUILD_ID};
    memcpy(head->build_id.owner, "GNU", sizeof "GNU");
    memcpy(head->build_id.bytes, layout->build_id, USP_BUILD_ID_SIZE);
    /* One bucket and two chains, for the one symbol that names all the sites. */
    memcpy(head->hash, (uint32_t[]){1, 2, 1, 0, 0}, sizeof head->hash);
    memcpy(head->symbol_names, SYMBOL_NAMES, sizeof SYMBOL_NAMES);
    head->symbols[1] = (Elf64_Sym){1,
                                   ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                                   STV_DEFAULT,
                                   TEXT,
                                   layout->sites,
                                   layout->data - layout->sites};
    fill_segments(head, layout);
    fill_frames(head, layout);
    fill_sections(head, layout);
    return usp_sys_write_at(fd, head, sizeof *head, 0);
}

bool usp_sdt_is_mapped_at(const struct usp_sdt_layout *layout, const void *base)
{
    const struct head *head = base;
    return memcmp(head->build_id.bytes, layout->build_id, USP_BUILD_ID_SIZE) == 0;
}
