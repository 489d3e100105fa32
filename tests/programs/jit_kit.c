#include "jit_kit.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

enum {
    ADJUSTMENT_SIZE = 7,
    FDE_START_FIELD = JIT_FDE_OFFSET + 8
};

struct jit_descriptor __jit_debug_descriptor = {1};

void __jit_debug_register_code(void);
__attribute__((noinline)) void __jit_debug_register_code(void)
{
    __asm__ volatile("" ::: "memory");
}

void jit_emit(struct jit_function *function, const void *bytes, size_t size)
{
    memcpy(function->code + function->size, bytes, size);
    function->size += size;
}

void jit_begin(struct jit_function *function, const char *name, void *code, uint32_t frame_size)
{
    *function = (struct jit_function){name, code, 0, frame_size};
    jit_emit(function, "\x48\x81\xec", 3); /* sub $frame_size, %rsp */
    jit_emit(function, &frame_size, 4);
}

void jit_emit_call(struct jit_function *function, const void *target)
{
    jit_emit(function, "\x48\xb8", 2); /* movabs $target, %rax */
    jit_emit(function, &target, 8);
    jit_emit(function, "\xff\xd0", 2); /* call *%rax */
}

void jit_emit_load(struct jit_function *function, const void *address)
{
    jit_emit(function, "\xa1", 1); /* movabs address, %eax */
    jit_emit(function, &address, 8);
}

static void make_eh_frame(struct jit_function *function)
{
    const uint32_t cfa = function->frame_size + 8, body = function->size - ADJUSTMENT_SIZE - 1;
    const struct {
        uint32_t cie_length, cie_id;
        uint8_t cie[16];
        uint32_t fde_length, distance_to_cie;
        uint64_t start, size;
        uint8_t fde[16];
        uint32_t terminator;
    } table = {
        20,
        0,
        /* Absolute addresses; the CFA is rsp + 8, with the return address below it. */
        {1, 'z', 'R', 0, 1, 0x78, 16, 1, 0, 0x0c, 7, 8, 0x90, 1},
        36,
        JIT_FDE_OFFSET + 4,
        (uintptr_t)function->code,
        function->size,
        /* The CFA moves after the first instruction, and moves back before the last. */
        {0, 0x40 | ADJUSTMENT_SIZE, 0x0e, (cfa & 0x7f) | 0x80, cfa >> 7, 0x03, body & 0xff,
         body >> 8, 0x0e, 8},
    };
    memcpy(function->eh_frame, &table, sizeof table);
}

void jit_end(struct jit_function *function)
{
    jit_emit(function, "\x48\x81\xc4", 3); /* add $frame_size, %rsp */
    jit_emit(function, &function->frame_size, 4);
    jit_emit(function, "\xc3", 1);
    make_eh_frame(function);
}

enum {
    TEXT = 1,
    EH_FRAME,
    SYMTAB,
    STRTAB,
    RELA,
    SECTION_COUNT
};

struct object {
    Elf64_Ehdr header;
    Elf64_Shdr sections[SECTION_COUNT];
    Elf64_Sym symbols[2];
    Elf64_Rela relocation;
    uint8_t eh_frame[sizeof((struct jit_function *)0)->eh_frame];
    char section_names[48], name[64];
};

#define PART(member) offsetof(struct object, member), sizeof((struct object *)0)->member

static void make_object(struct jit_function *function, bool relocatable)
{
    uintptr_t code = (uintptr_t)function->code;
    struct object object = {
        {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         relocatable ? ET_REL : ET_EXEC,
         EM_X86_64,
         EV_CURRENT,
         .e_shoff = offsetof(struct object, sections),
         .e_ehsize = sizeof(Elf64_Ehdr),
         .e_shentsize = sizeof(Elf64_Shdr),
         .e_shnum = SECTION_COUNT - !relocatable,
         .e_shstrndx = STRTAB},
        {
            [TEXT] = {1, SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR, code, 0, function->size},
            [EH_FRAME] = {12, SHT_PROGBITS, SHF_ALLOC, (uintptr_t)function->eh_frame,
                          PART(eh_frame)},
            [SYMTAB] = {22, SHT_SYMTAB, 0, 0, PART(symbols), STRTAB, 1, 8, sizeof(Elf64_Sym)},
            [STRTAB] = {30, SHT_STRTAB, 0, 0, offsetof(struct object, section_names),
                        sizeof object.section_names + sizeof object.name},
            [RELA] = {7, SHT_RELA, 0, 0, PART(relocation), SYMTAB, EH_FRAME, 8, sizeof(Elf64_Rela)},
        },
        {[1] = {sizeof object.section_names, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, TEXT,
                relocatable ? 0 : code, function->size}},
        {FDE_START_FIELD, ELF64_R_INFO(1, R_X86_64_64)},
        .section_names = "\0.text\0.rela.eh_frame\0.symtab\0.strtab",
    };
    snprintf(object.name, sizeof object.name, "%s", function->name);
    memcpy(object.eh_frame, function->eh_frame, sizeof object.eh_frame);
    if (relocatable)
        memset(object.eh_frame + FDE_START_FIELD, 0, 8);
    memcpy(function->object, &object, sizeof object);
}

static void notify(struct jit_code_entry *entry, uint32_t action)
{
    __jit_debug_descriptor.relevant = entry;
    __jit_debug_descriptor.action = action;
    __jit_debug_register_code();
}

void jit_tell_debugger(struct jit_function *function, bool relocatable)
{
    make_object(function, relocatable);
    struct jit_code_entry *entry = &function->entry;
    *entry = (struct jit_code_entry){__jit_debug_descriptor.first, NULL, function->object,
                                     sizeof(struct object)};
    if (entry->next)
        entry->next->previous = entry;
    __atomic_store_n(&__jit_debug_descriptor.first, entry, __ATOMIC_RELEASE);
    notify(entry, 1);
}

void jit_untell_debugger(struct jit_function *function)
{
    struct jit_code_entry *entry = &function->entry;
    *(entry->previous ? &entry->previous->next : &__jit_debug_descriptor.first) = entry->next;
    if (entry->next)
        entry->next->previous = entry->previous;
    notify(entry, 2);
}
