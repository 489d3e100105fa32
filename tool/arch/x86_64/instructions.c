#include "arch/arch.h"

#include <Zydis/Zydis.h>
#include <string.h>
#include <sys/ucontext.h>

/* Decoding from anywhere falls into step within a few instructions. */
enum {
    SEARCHED = 512,
    TO_FALL_INTO_STEP = 32,
};

static bool decode(const uint8_t *bytes, size_t size, ZydisDecodedInstruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, instruction));
}

bool arch_follows_call(const struct code_reader *code, uint64_t address)
{
    /* Less its prefixes, which change nothing here, a call takes two to seven bytes. */
    enum {
        SHORTEST_CALL = 2,
        LONGEST_CALL = 7
    };
    uint8_t bytes[LONGEST_CALL];
    size_t size = LONGEST_CALL;
    while (size >= SHORTEST_CALL && code->read(code->context, address - size, bytes, size) != size)
        size--;

    for (size_t length = SHORTEST_CALL; length <= size; length++) {
        ZydisDecodedInstruction instruction;
        if (decode(bytes + size - length, length, &instruction) && instruction.length == length &&
            instruction.mnemonic == ZYDIS_MNEMONIC_CALL)
            return true;
    }
    return false;
}

bool arch_is_sigreturn(const struct code_reader *code, uint64_t address)
{
    /* mov $SYS_rt_sigreturn, %rax; syscall. Every C library and runtime spells it this way. */
    static const uint8_t stub[] = {0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05};
    static const size_t instruction_offsets[] = {0, 7};

    for (size_t i = 0; i < sizeof instruction_offsets / sizeof *instruction_offsets; i++) {
        uint8_t bytes[sizeof stub];
        size_t size =
            code->read(code->context, address - instruction_offsets[i], bytes, sizeof bytes);
        if (size == sizeof stub && memcmp(bytes, stub, sizeof stub) == 0)
            return true;
    }
    return false;
}

uint64_t arch_signal_frame_offset(unsigned number)
{
    static const uint8_t places[REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    };
    return offsetof(ucontext_t, uc_mcontext.gregs) + places[number] * sizeof(greg_t);
}

uint64_t arch_function_end(const struct code_reader *code, uint64_t start, uint64_t limit)
{
    uint8_t bytes[4096];
    size_t size = code->read(code->context, start, bytes,
                             limit - start < sizeof bytes ? limit - start : sizeof bytes);
    ZydisDecodedInstruction instruction;
    for (size_t at = 0, furthest = 0; decode(bytes + at, size - at, &instruction);) {
        at += instruction.length;
        ZydisInstructionCategory category = instruction.meta.category;
        bool is_jump = category == ZYDIS_CATEGORY_UNCOND_BR;
        if ((is_jump || category == ZYDIS_CATEGORY_COND_BR) && instruction.raw.imm[0].is_relative) {
            size_t target = at + instruction.raw.imm[0].value.s;
            if (target > furthest && target < limit - start)
                furthest = target;
        }
        if ((is_jump || category == ZYDIS_CATEGORY_RET) && at > furthest)
            return start + at;
    }
    return limit;
}

/* As `lea` from the pc does, or a `mov` in code that has a fixed place. Prefixes are left out. */
uint64_t arch_find_reference(const uint8_t *code, size_t size, uint64_t start, uint64_t target)
{
    for (size_t at = 2; at + sizeof(int32_t) <= size; at++) {
        int32_t operand;
        memcpy(&operand, code + at, sizeof operand);
        bool is_lea = start + at + sizeof operand + operand == target && code[at - 2] == 0x8d &&
                      (code[at - 1] & 0xc7) == 5;
        if (is_lea || ((uint32_t)operand == target && (code[at - 1] & 0xf8) == 0xb8))
            return start + at - 1 - is_lea;
    }
    return 0;
}

uint64_t arch_find_jump_out(const struct code_reader *code, uint64_t address, uint64_t start,
                            uint64_t end)
{
    uint8_t bytes[4096];
    size_t size = code->read(code->context, address, bytes,
                             end - address < sizeof bytes ? end - address : sizeof bytes);
    ZydisDecodedInstruction instruction;
    for (size_t at = 0; decode(bytes + at, size - at, &instruction);) {
        at += instruction.length;
        uint64_t target = address + at + instruction.raw.imm[0].value.s;
        if (instruction.meta.category == ZYDIS_CATEGORY_UNCOND_BR &&
            instruction.raw.imm[0].is_relative && (target < start || target >= end))
            return target;
    }
    return 0;
}

uint64_t arch_find_addition(const struct code_reader *code, uint64_t start, uint64_t end,
                            int32_t constant)
{
    uint8_t bytes[4096];
    size_t size = code->read(code->context, start, bytes,
                             end - start < sizeof bytes ? end - start : sizeof bytes);
    ZydisDecodedInstruction instruction;
    for (size_t at = 0; decode(bytes + at, size - at, &instruction); at += instruction.length)
        if ((instruction.mnemonic == ZYDIS_MNEMONIC_ADD &&
             instruction.raw.imm[0].value.s == constant) ||
            (instruction.mnemonic == ZYDIS_MNEMONIC_LEA && instruction.raw.disp.value == constant))
            return start + at;
    return 0;
}

/* An entry stub runs straight through, makes a call, and has nothing to return to. */
uint64_t arch_entry_stub_end(const struct code_reader *code, uint64_t entry)
{
    uint8_t bytes[128];
    size_t size = code->read(code->context, entry, bytes, sizeof bytes);
    size_t after_call = 0;
    ZydisDecodedInstruction instruction;

    for (size_t at = 0; decode(bytes + at, size - at, &instruction);) {
        at += instruction.length;
        ZydisInstructionCategory category = instruction.meta.category;
        if (category == ZYDIS_CATEGORY_CALL)
            after_call = at;
        else if (instruction.mnemonic == ZYDIS_MNEMONIC_HLT || category == ZYDIS_CATEGORY_UNCOND_BR)
            return entry + (after_call ? at : 0);
        else if (category == ZYDIS_CATEGORY_RET || category == ZYDIS_CATEGORY_COND_BR)
            break;
    }
    return entry;
}

/* musl's has no table to say so. The ABI has the first frame clear the frame pointer. */
bool arch_is_thread_start(const struct code_reader *code, uint64_t address)
{
    static const uint8_t clears_rbp[] = {0x31, 0xed}, exits[] = {0xb0, 0x3c, 0x0f, 0x05};
    enum {
        BEFORE = 8,
        AFTER = 12
    };
    uint8_t bytes[BEFORE + AFTER];
    return code->read(code->context, address - BEFORE, bytes, sizeof bytes) == sizeof bytes &&
           memmem(bytes, BEFORE, clears_rbp, sizeof clears_rbp) &&
           memmem(bytes + BEFORE, AFTER, exits, sizeof exits);
}

bool arch_follows_clone(const struct code_reader *code, uint64_t address)
{
    /* mov $SYS_clone or $SYS_clone3, %eax; syscall. Then come a test and two branches. */
    static const uint8_t clone[] = {0xb8, 0x38, 0, 0, 0, 0x0f, 0x05},
                         clone3[] = {0xb8, 0xb3, 1, 0, 0, 0x0f, 0x05};
    uint8_t bytes[sizeof clone + 5];
    return code->read(code->context, address - sizeof bytes, bytes, sizeof bytes) == sizeof bytes &&
           (memmem(bytes, sizeof bytes, clone, sizeof clone) ||
            memmem(bytes, sizeof bytes, clone3, sizeof clone3));
}

static bool is_trap(const ZydisDecodedInstruction *instruction)
{
    return instruction->mnemonic == ZYDIS_MNEMONIC_INT3 ||
           instruction->mnemonic == ZYDIS_MNEMONIC_HLT ||
           instruction->mnemonic == ZYDIS_MNEMONIC_UD2;
}

static bool ends_run(const ZydisDecodedInstruction *instruction)
{
    return instruction->meta.category == ZYDIS_CATEGORY_RET ||
           instruction->meta.category == ZYDIS_CATEGORY_UNCOND_BR || is_trap(instruction);
}

static bool may_end_function(const ZydisDecodedInstruction *instruction)
{
    return ends_run(instruction) || instruction->meta.category == ZYDIS_CATEGORY_CALL ||
           instruction->mnemonic == ZYDIS_MNEMONIC_NOP;
}

uint64_t arch_find_prologue(const struct code_reader *code, uint64_t address)
{
    enum {
        PUSH_RBX = 0x53,
        PUSH_RBP = 0x55,
        PUSH_R15 = 0x57
    };
    uint8_t bytes[SEARCHED];
    if (code->read(code->context, address - SEARCHED, bytes, SEARCHED) != SEARCHED)
        return 0;
    size_t at = 0, found = 0;
    ZydisDecodedInstruction instruction;
    for (bool may_be_entry = false; at < SEARCHED; at += instruction.length) {
        if (!decode(bytes + at, SEARCHED - at, &instruction)) {
            if (at >= TO_FALL_INTO_STEP)
                return 0;
            instruction.length = 1;
            continue;
        }
        bool saves_register =
            instruction.mnemonic == ZYDIS_MNEMONIC_PUSH &&
            (instruction.raw.rex.B
                 ? instruction.opcode >= PUSH_RBP - 1 && instruction.opcode <= PUSH_R15
                 : instruction.opcode == PUSH_RBX || instruction.opcode == PUSH_RBP);
        if (may_be_entry && (saves_register || instruction.mnemonic == ZYDIS_MNEMONIC_ENDBR64))
            found = at;
        may_be_entry = at >= TO_FALL_INTO_STEP && may_end_function(&instruction);
    }
    return found ? address - SEARCHED + found : 0;
}

uint64_t arch_find_run(const struct code_reader *code, uint64_t address)
{
    uint8_t bytes[SEARCHED];
    size_t size = SEARCHED, at = 0, found = 0;
    while (size > TO_FALL_INTO_STEP &&
           code->read(code->context, address - size, bytes, size) != size)
        size /= 2;
    ZydisDecodedInstruction instruction;
    while (size > TO_FALL_INTO_STEP && at < size) {
        if (!decode(bytes + at, size - at, &instruction)) {
            at++;
            continue;
        }
        at += instruction.length;
        if (at >= TO_FALL_INTO_STEP && ends_run(&instruction))
            found = at;
    }
    return found ? address - size + found : 0;
}

bool arch_is_dead_end(const struct code_reader *code, uint64_t address)
{
    uint8_t bytes[32];
    size_t size = code->read(code->context, address, bytes, sizeof bytes);
    bool has_called = false;
    ZydisDecodedInstruction instruction;
    for (size_t at = 0; decode(bytes + at, size - at, &instruction); at += instruction.length) {
        /* A bare int3 is more likely to be padding that a stray word points to. */
        if (is_trap(&instruction))
            return has_called || instruction.mnemonic != ZYDIS_MNEMONIC_INT3;
        if (ends_run(&instruction) || instruction.meta.category == ZYDIS_CATEGORY_COND_BR)
            break;
        has_called |= instruction.meta.category == ZYDIS_CATEGORY_CALL;
    }
    return false;
}

/* Of a branch, jump or call that ends at `next`. 0 if that depends on a register. */
static uint64_t find_target(const struct code_reader *memory,
                            const ZydisDecodedInstruction *instruction, uint64_t next)
{
    enum {
        RM_RIP = 5
    };
    uint64_t target = 0;
    if (instruction->raw.imm[0].is_relative)
        target = next + instruction->raw.imm[0].value.s;
    else if (instruction->raw.modrm.mod == 0 && instruction->raw.modrm.rm == RM_RIP)
        memory->read(memory->context, next + instruction->raw.disp.value, &target, sizeof target);
    return target;
}

bool arch_may_call(const struct code_reader *memory, uint64_t return_address, uint64_t function)
{
    enum {
        SHORTEST_FIXED_CALL = 5,
        LONGEST_FIXED_CALL = 6,
        MAX_RUNS = 32
    };
    uint8_t bytes[SEARCHED];
    uint64_t runs[MAX_RUNS] = {0};
    ZydisDecodedInstruction instruction;
    for (size_t length = SHORTEST_FIXED_CALL; length <= LONGEST_FIXED_CALL && !runs[0]; length++) {
        if (memory->read(memory->context, return_address - length, bytes, length) != length)
            return false;
        if (decode(bytes, length, &instruction) && instruction.length == length &&
            instruction.mnemonic == ZYDIS_MNEMONIC_CALL)
            runs[0] = find_target(memory, &instruction, return_address);
    }
    if (!runs[0])
        return true;
    for (size_t run = 0, count = 1; run < count; run++) {
        if (runs[run] == function)
            return true;
        size_t size = runs[run] ? memory->read(memory->context, runs[run], bytes, sizeof bytes) : 0;
        for (size_t at = 0; count < MAX_RUNS && decode(bytes + at, size - at, &instruction);) {
            at += instruction.length;
            if (instruction.meta.category == ZYDIS_CATEGORY_COND_BR ||
                instruction.meta.category == ZYDIS_CATEGORY_UNCOND_BR)
                runs[count++] = find_target(memory, &instruction, runs[run] + at);
            if (ends_run(&instruction))
                break;
        }
    }
    return false;
}
