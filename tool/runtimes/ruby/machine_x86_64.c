#include "arch/x86_64/decoder.h"
#include "runtimes/ruby/layout.h"
#include "runtimes/ruby/machine.h"

enum {
    MAX_STRAIGHT_RUN = 32,
    MAX_DECODED_FUNCTION = 64 << 10,
    THREAD_BLOCKS = 8, /* in glibc and musl alike */
    LONGEST_CALL = 8,

    /* In generated code. */
    VALUES_REGISTER = X86_RBX,
    CONTEXT_REGISTER = X86_R12,
    CONTROL_REGISTER = X86_R13,
};

const register_set ruby_jit_registers =
    REGISTER_BIT(VALUES_REGISTER) | REGISTER_BIT(CONTEXT_REGISTER) | REGISTER_BIT(CONTROL_REGISTER);

static const ZydisDecodedOperand *loaded_by(const struct decoded *one)
{
    ZydisMnemonic mnemonic = one->instruction.mnemonic;
    bool is_load = (mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_LEA) &&
                   one->operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY;
    return is_load ? &one->operands[1] : NULL;
}

/*
 * rb_errinfo() returns a field of the context and does nothing else, so it shows the way there. A
 * library passes two words of its GOT to __tls_get_addr() or to a descriptor's function, or loads
 * an offset from one. A program has the offset in an instruction.
 */
bool ruby_find_thread_variable(const struct source *source, struct ruby_thread_variable *variable)
{
    const struct code *library = source->library;
    const struct code_reader code = {library->module->ops->read, library->module};
    struct decoded one = {.end = source_symbol(source, "rb_errinfo") - library->bias};
    uint64_t words[2] = {0};
    int64_t offset = 0;
    bool has_called = false, has_thread_pointer = false;
    *variable = (struct ruby_thread_variable){.blocks = THREAD_BLOCKS};
    for (int i = 0; i < MAX_STRAIGHT_RUN && x86_decode(&code, one.end, &one) &&
                    one.instruction.meta.category != ZYDIS_CATEGORY_RET;
         i++) {
        has_called |= one.instruction.meta.category == ZYDIS_CATEGORY_CALL;
        const ZydisDecodedOperand *from = loaded_by(&one);
        if (one.instruction.mnemonic == ZYDIS_MNEMONIC_MOV &&
            one.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            offset = one.operands[1].imm.value.s;
        if (!from)
            continue;
        int64_t displacement = from->mem.disp.value;
        if (from->mem.base == ZYDIS_REGISTER_RIP) {
            if (!PROCESS_READ(source_process(source), library->bias + one.end + displacement,
                              &words))
                return false;
            offset = (int64_t)words[one.instruction.mnemonic == ZYDIS_MNEMONIC_LEA];
        } else if (from->mem.segment == ZYDIS_REGISTER_FS) {
            has_thread_pointer |= from->mem.base == ZYDIS_REGISTER_NONE && displacement == 0;
            variable->offset = offset + displacement;
            if ((int64_t)variable->offset < 0) /* the stack's canary is above */
                return true;
        } else if (has_thread_pointer && displacement < 0) {
            variable->offset = displacement;
            return true;
        } else if (has_called && x86_register_number(from->mem.base) == X86_RAX) {
            variable->module = words[0];
            variable->offset = words[1] + displacement;
            return variable->module != 0;
        }
    }
    return false;
}

void ruby_list_callees(struct module *module, uint64_t function, GArray *callees)
{
    struct range own;
    if (!module_function(module, function, &own) || own.end - own.start > MAX_DECODED_FUNCTION)
        return;
    const struct code_reader code = {module->ops->read, module};
    for (struct decoded one = {.end = own.start};
         one.end < own.end && x86_decode(&code, one.end, &one);) {
        uint64_t target = one.end + one.instruction.raw.imm[0].value.s;
        if (one.instruction.raw.imm[0].is_relative && !range_holds(own, target))
            g_array_append_val(callees, target);
    }
}

bool ruby_is_jit_code(const uint8_t *bytes, size_t size)
{
    static const char *const signs[] = {
        "\x4d\x89\x6c\x24\x10",     /* mov %r13, 16(%r12) */
        "\x41\x55\x41\x54\x53\x49", /* push %r13; push %r12; push %rbx; and a move to one */
        "\x5b\x41\x5c\x41\x5d\xb8", /* the pops, and then Qundef is returned */
        "\x5b\x41\x5c\x41\x5d\xc3", "\x49\x89\x5d\x08", /* mov %rbx, 8(%r13) */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        if (memmem(bytes, size, signs[i], strlen(signs[i])))
            return true;
    return false;
}

bool ruby_follows_indirect_call(const struct code_reader *code, uint64_t address)
{
    struct decoded one;
    for (uint64_t size = 2; size <= LONGEST_CALL; size++)
        if (x86_decode(code, address - size, &one) && one.end == address &&
            one.instruction.meta.category == ZYDIS_CATEGORY_CALL &&
            !(one.instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE))
            return true;
    return false;
}

/* The frame of a method in C is filled in through a scratch register. */
bool ruby_is_filling_frame(const struct code_reader *code, uint64_t pc)
{
    struct decoded one = {.end = pc};
    for (int i = 0; i < MAX_STRAIGHT_RUN && x86_decode(code, one.end, &one) &&
                    one.instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_NONE;
         i++) {
        const ZydisDecodedOperand *to = &one.operands[0];
        if (x86_field_base(to, CONTEXT_TOP_FRAME) == CONTEXT_REGISTER)
            return false;
        int base = MAX(x86_field_base(to, CONTROL_ISEQ), x86_field_base(to, CONTROL_ENVIRONMENT));
        if (one.instruction.mnemonic == ZYDIS_MNEMONIC_MOV &&
            (base == CONTROL_REGISTER || base == X86_RCX))
            return true;
    }
    return false;
}
