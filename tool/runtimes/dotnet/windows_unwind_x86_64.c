/*
 * The information lists a prologue's steps, last first, and says nothing of epilogues. Those have a
 * fixed form instead, so that they can be recognised: one change to rsp, pops, and a return or a
 * tail call.
 */
#include "runtimes/dotnet/windows_unwind.h"

#include <stdlib.h>

enum {
    VERSION = 1,
    FLAG_CHAINED = 4,
    REX_W = 8,
};

enum {
    STEP_PUSH = 0,
    STEP_ALLOCATE_LARGE = 1,
    STEP_ALLOCATE_SMALL = 2,
    STEP_SET_FRAME = 3,
    STEP_SAVE = 4,
    STEP_SAVE_FAR = 5,
    STEP_SET_FRAME_LARGE = 11, /* .NET's own */
};

struct unwind_info {
    uint8_t version : 3, flags : 5;
    uint8_t prologue_size, slot_count;
    uint8_t frame_register : 4, frame_offset : 4;
    uint16_t slots[UINT8_MAX + 2];
};

/* The stack as far as it has been undone: how deep, and which register was pushed where. */
struct undoing {
    struct rule rule;
    int64_t depth;
    int64_t pushed_at[REGISTER_COUNT];
    uint32_t pushed;
};

static unsigned dwarf_number(unsigned encoding)
{
    static const uint8_t first_eight[] = {X86_RAX, X86_RCX, X86_RDX, X86_RBX,
                                          X86_RSP, X86_RBP, X86_RSI, X86_RDI};
    return encoding < 8 ? first_eight[encoding] : encoding;
}

static void restore(struct undoing *undoing, unsigned encoding, int64_t place)
{
    undoing->pushed |= REGISTER_BIT(dwarf_number(encoding));
    undoing->pushed_at[dwarf_number(encoding)] = place;
}

static void pop(struct undoing *undoing, unsigned encoding)
{
    restore(undoing, encoding, undoing->depth);
    undoing->depth += WORD_SIZE;
}

static bool finish(struct undoing *undoing, struct rule *rule)
{
    int64_t cfa = undoing->depth + WORD_SIZE;
    if (cfa != (int32_t)cfa)
        return false;
    *rule = undoing->rule;
    rule->offset = (int32_t)cfa;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if ((undoing->pushed & CALLEE_SAVED & REGISTER_BIT(number)) &&
            !rule_add_saved(rule, number, undoing->pushed_at[number] - cfa))
            rule->lost_mask |= REGISTER_BIT(number);
    return true;
}

/* A switch also jumps through a register, so tail calls are marked by a needless REX.W. */
static bool leaves(const uint8_t *bytes, uint64_t pc, uint64_t start, uint64_t end)
{
    int32_t distance;
    memcpy(&distance, bytes + 1, sizeof distance);
    uint64_t target = pc + 1 + sizeof distance + distance;
    return bytes[0] == 0xc3 || (bytes[0] == 0xff && bytes[1] == 0x25) ||
           (bytes[0] == 0xe9 && (target <= start || target >= end)) ||
           (bytes[0] >> 4 == 4 && (bytes[0] & REX_W) && bytes[1] == 0xff &&
            (bytes[2] >> 3 & 7) == 4);
}

static bool undo_epilogue(const struct code_reader *memory, uint64_t pc, uint64_t start,
                          uint64_t end, struct undoing *undoing)
{
    uint8_t bytes[2 * CALLEE_SAVED_COUNT + 8] = {0};
    memory->read(memory->context, pc, bytes, sizeof bytes);
    const uint8_t *at = bytes;
    for (int pops = 0; pops < CALLEE_SAVED_COUNT; pops++) {
        bool is_high = at[0] == 0x41;
        if (at[is_high] >> 3 != 0x58 >> 3)
            break;
        pop(undoing, is_high * 8 + (at[is_high] & 7));
        at += 1 + is_high;
    }
    return at > bytes || leaves(at, pc, start, end);
}

static unsigned slots_taken(unsigned step, unsigned operand)
{
    if (step == STEP_SET_FRAME_LARGE || step == STEP_SAVE_FAR)
        return 3;
    return step == STEP_ALLOCATE_LARGE ? 2 + (operand != 0) : 1 + (step == STEP_SAVE);
}

static bool undo_prologue(const struct unwind_info *info, uint64_t offset, struct undoing *undoing)
{
    int64_t bottom = 0; /* of the frame, from the base register */
    for (const uint16_t *slot = info->slots; slot < info->slots + info->slot_count;) {
        unsigned done_at = *slot & 0xff, step = *slot >> 8 & 0xf, operand = *slot >> 12;
        bool is_long = slots_taken(step, operand) == 3;
        int64_t amount = is_long ? slot[1] | (int64_t)slot[2] << 16 : slot[1];
        slot += slots_taken(step, operand);
        if (step > STEP_SAVE_FAR && step != STEP_SET_FRAME_LARGE)
            return false; /* the rest are for registers that Linux does not preserve */
        if (done_at > offset)
            continue;
        if (step == STEP_PUSH) {
            pop(undoing, operand);
        } else if (step == STEP_ALLOCATE_SMALL) {
            undoing->depth += (int64_t)(operand + 1) * WORD_SIZE;
        } else if (step == STEP_ALLOCATE_LARGE) {
            undoing->depth += is_long ? amount : amount * WORD_SIZE;
        } else if (step == STEP_SAVE || step == STEP_SAVE_FAR) {
            restore(undoing, operand, bottom + (is_long ? amount : amount * WORD_SIZE));
        } else {
            undoing->rule.base = dwarf_number(info->frame_register);
            undoing->depth = bottom = -16 * (is_long ? amount : info->frame_offset);
        }
    }
    return true;
}

bool runtime_function_rule(const struct code_reader *memory, uint64_t base,
                           const struct runtime_function *function, site_key key, struct rule *rule)
{
    struct unwind_info info = {0};
    size_t size = memory->read(memory->context, base + function->unwind_info, &info, sizeof info);
    if (size < offsetof(struct unwind_info, slots) + info.slot_count * sizeof *info.slots ||
        info.version != VERSION || (info.flags & FLAG_CHAINED))
        return false;
    struct undoing undoing = {{.kind = RULE_OFFSET, .base = REGISTER_SP}};
    uint64_t pc = key_pc(key), start = base + function->start, end = base + function->end;
    bool is_in_epilogue = !key_is_return(key) && undo_epilogue(memory, pc, start, end, &undoing);
    return (is_in_epilogue || undo_prologue(&info, pc - start, &undoing)) && finish(&undoing, rule);
}

static int compare_to_function(const void *key, const void *element)
{
    uint64_t offset = *(const uint64_t *)key;
    const struct runtime_function *function = element;
    return (offset >= function->end) - (offset < function->start);
}

const struct runtime_function *runtime_function_find(const struct runtime_function *functions,
                                                     size_t count, uint64_t offset)
{
    return count ? bsearch(&offset, functions, count, sizeof *functions, compare_to_function)
                 : NULL;
}
