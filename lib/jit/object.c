/*
 * The object is already linked: every address in it is the process's own, and its .text has no
 * bytes. Darwin has no <elf.h>, and its debugger reads these objects too, so the structures are
 * here.
 */
#include "jit/object.h"

#include "jit/dwarf.h"
#include "jit/machine.h"

struct header {
    uint8_t identity[16];
    uint16_t type, machine;
    uint32_t version;
    uint64_t entry, segments, sections;
    uint32_t flags;
    uint16_t size, segment_size, segment_count, section_size, section_count, names_section;
};

_Static_assert(sizeof(struct header) == USP_ELF_HEADER_SIZE, "an Elf64_Ehdr");

struct section {
    uint32_t name, type;
    uint64_t flags, address, offset, size;
    uint32_t link, info;
    uint64_t alignment, entry_size;
};

struct symbol {
    uint32_t name;
    uint8_t info, other;
    uint16_t section;
    uint64_t address, size;
};

enum {
    TYPE_EXECUTABLE = 2,
    SECTION_BYTES = 1,
    SECTION_SYMBOLS = 2,
    SECTION_STRINGS = 3,
    SECTION_NO_BYTES = 8,
    LOADED_CODE = 6,
    GLOBAL_FUNCTION = 0x12,

    TEXT = 1,
    STRINGS = 2,
    MAX_SECTIONS = 8,
};

/* The function's name follows these in the one string table. */
static const char section_names[] =
    "\0.text\0.strtab\0.symtab\0.eh_frame\0.debug_abbrev\0.debug_info\0.debug_line";

struct object {
    struct usp_bytes *out;
    const usp_jit_function *function;
    struct section sections[MAX_SECTIONS];
    uint16_t count;
};

static void put_strings(struct usp_bytes *out, const usp_jit_function *function)
{
    usp_put(out, section_names, sizeof section_names);
    usp_put_string(out, function->name);
}

static void put_symbols(struct usp_bytes *out, const usp_jit_function *function)
{
    const struct symbol symbols[] = {
        {0},
        {sizeof section_names, GLOBAL_FUNCTION, 0, TEXT, (uintptr_t)function->code,
         function->code_size},
    };
    usp_put(out, symbols, sizeof symbols);
}

static void add_section(struct object *object, const char *name, struct section section,
                        void (*put)(struct usp_bytes *, const usp_jit_function *))
{
    while (strcmp(section_names + section.name, name) != 0)
        section.name += strlen(section_names + section.name) + 1;
    usp_align(object->out);
    section.offset = object->out->size;
    if (put) {
        put(object->out, object->function);
        section.size = object->out->size - section.offset;
    }
    object->sections[object->count++] = section;
}

static void add_sections(struct object *object)
{
    const usp_jit_function *function = object->function;
    const struct section text = {.type = SECTION_NO_BYTES,
                                 .flags = LOADED_CODE,
                                 .address = (uintptr_t)function->code,
                                 .size = function->code_size};
    const struct section symbols = {
        .type = SECTION_SYMBOLS, .link = STRINGS, .info = 1, .entry_size = sizeof(struct symbol)};
    const struct section frame = {.type = SECTION_BYTES,
                                  .address = usp_jit_frame_address(function)};
    const struct section plain = {.type = SECTION_BYTES};

    object->count = TEXT;
    add_section(object, ".text", text, NULL);
    add_section(object, ".strtab", (struct section){.type = SECTION_STRINGS}, put_strings);
    add_section(object, ".symtab", symbols, put_symbols);
    if (function->step_count || function->eh_frame_size)
        add_section(object, ".eh_frame", frame, usp_jit_put_frame);
    if (function->line_count) {
        add_section(object, ".debug_abbrev", plain, usp_jit_put_abbreviations);
        add_section(object, ".debug_info", plain, usp_jit_put_info);
        add_section(object, ".debug_line", plain, usp_jit_put_lines);
    }
}

void usp_jit_put_object(struct usp_bytes *out, const usp_jit_function *function)
{
    struct header header = {
        .identity = "\177ELF\2\1\1", /* 64 bits, little-endian */
        .type = TYPE_EXECUTABLE,
        .machine = usp_jit_machine.elf_machine,
        .version = 1,
        .size = sizeof header,
    };
    usp_put(out, &header, sizeof header);
    if (!function)
        return;
    struct object object = {out, function};
    add_sections(&object);
    usp_align(out);
    header.sections = out->size;
    header.section_size = sizeof(struct section);
    header.section_count = object.count;
    header.names_section = STRINGS;
    usp_put(out, object.sections, object.count * sizeof(struct section));
    usp_patch(out, 0, &header, sizeof header);
}
