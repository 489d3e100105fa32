/*
 * YJIT keeps no table that could be read. But it compiles instructions one by one, in order, and
 * two kinds of landmark in its code name theirs: a guard, whose exit stores that instruction's pc,
 * and the store of the next one's pc before a call. So what lies between two landmarks, with no
 * jump or change of frame, was made from the instructions between theirs.
 */
#include "runtimes/ruby/positions.h"

#include "arch/x86_64/decoder.h"
#include "base/cursor.h"
#include "runtimes/ruby/layout.h"

enum {
    CONTROL_REGISTER = X86_R13,
    REACH = 128, /* in bytes, either way */
    LONGEST_EXIT = 160,
    MAX_REMEMBERED = 1 << 14,
};

/* Code is patched, so a position counts only while the bytes around it stay. */
struct position {
    uint8_t bytes[2 * REACH];
    struct range instructions;
};

/* Decodes a copy of some code, in which addresses are offsets. */
struct scan {
    struct cursor bytes;
    struct decoded last, one;
};

static bool advance(struct scan *scan)
{
    scan->last = scan->one;
    return x86_decode(&(struct code_reader){x86_read_cursor, &scan->bytes}, scan->last.end,
                      &scan->one);
}

static uint64_t constant_moved(const struct decoded *one)
{
    return one->instruction.mnemonic == ZYDIS_MNEMONIC_MOV &&
                   one->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE
               ? one->operands[1].imm.value.u
               : 0;
}

/* 0 unless the instruction stores one. */
static uint64_t stored_pc(const struct scan *scan)
{
    const ZydisDecodedOperand *to = &scan->one.operands[0], *from = &scan->one.operands[1];
    if (scan->one.instruction.mnemonic != ZYDIS_MNEMONIC_MOV ||
        x86_field_base(to, CONTROL_PC) != CONTROL_REGISTER)
        return 0;
    if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return constant_moved(&scan->one);
    return x86_register(from) == x86_register(&scan->last.operands[0]) ? constant_moved(&scan->last)
                                                                       : 0;
}

/* An exit pops the saved registers as soon as it has stored its pc. */
static bool is_leaving(struct scan scan)
{
    return advance(&scan) && scan.one.instruction.mnemonic == ZYDIS_MNEMONIC_POP;
}

/* 0 if the code there is no exit. */
static uint64_t pc_of_exit(const struct process *process, uint64_t address)
{
    uint8_t bytes[LONGEST_EXIT];
    struct scan scan = {cursor_of(bytes, process_read(process, address, bytes, sizeof bytes))};
    while (advance(&scan) && scan.one.instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_NONE)
        if (stored_pc(&scan))
            return is_leaving(scan) ? stored_pc(&scan) : 0;
    return 0;
}

/* An address within the instruction that this one belongs to, or 0 if it is no landmark. */
static uint64_t landmark(const struct process *process, uint64_t origin, const struct scan *scan)
{
    const ZydisDecodedInstruction *instruction = &scan->one.instruction;
    if (instruction->meta.category == ZYDIS_CATEGORY_COND_BR)
        return pc_of_exit(process, origin + scan->one.end + instruction->raw.imm[0].value.s);
    return stored_pc(scan) && !is_leaving(*scan) ? stored_pc(scan) - WORD_SIZE : 0;
}

static bool ends_run(const struct decoded *one)
{
    ZydisInstructionCategory category = one->instruction.meta.category;
    return category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_RET ||
           x86_writes(one, CONTROL_REGISTER);
}

/* Decoding that begins amid an instruction soon falls into step. Stops just before the middle. */
static bool scan_first_half(const struct process *process, uint64_t origin, struct scan *scan,
                            uint64_t *before, bool *is_for_call)
{
    bool has_stored = false;
    while (scan->one.end < REACH && advance(scan)) {
        uint64_t mark = landmark(process, origin, scan);
        if (mark || ends_run(&scan->one))
            *before = mark;
        *is_for_call = has_stored && scan->one.instruction.mnemonic == ZYDIS_MNEMONIC_CALL;
        has_stored = (has_stored || (mark && stored_pc(scan))) && !ends_run(&scan->one) &&
                     scan->one.instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_NONE;
    }
    return scan->one.end == REACH;
}

static struct range work_out(const struct process *process, site_key key, struct cursor bytes)
{
    uint64_t origin = key_pc(key) - REACH, before = 0, after = 0;
    struct scan scan;
    bool is_for_call = false, is_in_step = false;
    for (uint64_t start = 0; start < MAX_INSTRUCTION_SIZE && !is_in_step; start++) {
        scan = (struct scan){bytes, .one.end = start};
        before = 0;
        is_in_step = scan_first_half(process, origin, &scan, &before, &is_for_call);
    }
    if (!is_in_step)
        return (struct range){0};
    if (key_is_return(key) && is_for_call)
        after = before;
    while (before && !after && advance(&scan) && !ends_run(&scan.one))
        after = landmark(process, origin, &scan);
    return before && before <= after ? (struct range){before, after + WORD_SIZE}
                                     : (struct range){0};
}

struct range ruby_position_at(GHashTable *positions, const struct process *process, site_key key)
{
    struct position found;
    const struct position *known = g_hash_table_lookup(positions, GSIZE_TO_POINTER(key));
    if (!PROCESS_READ(process, key_pc(key) - REACH, &found.bytes))
        return (struct range){0};
    if (known && memcmp(known->bytes, found.bytes, sizeof found.bytes) == 0)
        return known->instructions;
    if (g_hash_table_size(positions) >= MAX_REMEMBERED)
        g_hash_table_remove_all(positions);
    found.instructions = work_out(process, key, cursor_of(found.bytes, sizeof found.bytes));
    g_hash_table_insert(positions, GSIZE_TO_POINTER(key), g_memdup2(&found, sizeof found));
    return found.instructions;
}
