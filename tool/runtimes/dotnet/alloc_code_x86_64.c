#include "runtimes/dotnet/alloc_code.h"

#include "arch/x86_64/decoder.h"
#include "elf/elf_module.h"

#define LARGEST_OBJECT UINT64_C(0x7fffffffffffffe0)

enum {
    OLD_HEAP_FLAGS = 0x60,
    CONTEXT_LIMIT = 8,
    CONTEXT_LARGE_BYTES = 24,
    MAX_CANDIDATES = 64,
};

/* The refill is the first call for generation 0 after the limit has been compared. */
static bool read_function(const struct code_reader *code, uint64_t end, struct alloc_code *found)
{
    bool tests_flags = false, has_compared = false;
    int zeroed = -1;
    for (struct decoded at = {.end = found->function};
         at.end < end && x86_decode(code, at.end, &at);) {
        const ZydisDecodedOperand *to = &at.operands[0], *from = &at.operands[1];
        ZydisMnemonic does = at.instruction.mnemonic;
        tests_flags |=
            does == ZYDIS_MNEMONIC_TEST && at.instruction.raw.imm[0].value.u == OLD_HEAP_FLAGS;
        has_compared |= does == ZYDIS_MNEMONIC_CMP && x86_field_base(from, CONTEXT_LIMIT) >= 0;
        if (does == ZYDIS_MNEMONIC_ADD && x86_field_base(to, CONTEXT_LARGE_BYTES) >= 0 &&
            x86_register(from) >= 0) {
            found->large = at.start;
            found->large_register = x86_register(from);
        }
        bool has_this = zeroed == X86_R8;
        if (does == ZYDIS_MNEMONIC_CALL && has_compared && !found->refill &&
            (has_this || zeroed == REGISTER_ARGUMENT_4)) {
            found->refill = at.start;
            found->context_register = has_this ? REGISTER_ARGUMENT_2 : REGISTER_ARGUMENT_1;
            found->size_register = has_this ? REGISTER_ARGUMENT_3 : REGISTER_ARGUMENT_2;
        }
        if (does == ZYDIS_MNEMONIC_CALL)
            zeroed = -1;
        else if (does == ZYDIS_MNEMONIC_XOR && x86_register(to) == x86_register(from))
            zeroed = x86_register(to);
    }
    return tests_flags && found->refill && found->large;
}

GArray *dotnet_find_alloc_code(struct module *library)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct alloc_code));
    Elf *elf = elf_module_handle(library);
    const section_header *section = elf_section_header(elf_find_section(elf, ".text"));
    uint64_t start = section ? section->sh_addr : 0, constant = LARGEST_OBJECT;
    struct cursor text = elf_loaded_bytes(elf, start, section ? section->sh_size : 0, PF_X);
    const uint8_t *use = text.at;
    for (int tried = 0; text.left && tried < MAX_CANDIDATES &&
                        (use = memmem(use, text.at + text.left - use, &constant, sizeof constant));
         tried++, use += sizeof constant) {
        struct range function;
        if (!module_function(library, start + (use - text.at), &function))
            continue;
        struct alloc_code found = {function.start};
        if (read_function(&(struct code_reader){elf_read_instructions, elf}, function.end, &found))
            g_array_append_val(all, found);
    }
    return all;
}
