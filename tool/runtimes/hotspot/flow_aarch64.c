#include "arch/aarch64/decoder.h"
#include "runtimes/hotspot/flow.h"
#include "runtimes/hotspot/scope.h"

static size_t read_code(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct flow_source *source = context;
    struct range code = source->blob->code;
    if (!range_holds(code, address) || size > code.end - address)
        return 0;
    memcpy(bytes, source->code + (address - code.start), size);
    return size;
}

/* A far call puts its address together, or goes to a trampoline that ends with it. */
static uint64_t callee_of(const struct code_reader *reader, const struct instruction *call,
                          uint64_t pc)
{
    uint64_t target = call->target;
    if (target) {
        reader->read(reader->context, target + WORD_SIZE, &target, sizeof target);
        return target;
    }
    struct instruction page = instruction_at(reader, pc - UINT64_C(2) * INSTRUCTION_SIZE);
    struct instruction rest = instruction_at(reader, pc - INSTRUCTION_SIZE);
    return page.operation == OP_ADDRESS && rest.operation == OP_ADD ? page.target + rest.amount : 0;
}

static uint8_t register_at(uint32_t word, unsigned first)
{
    uint8_t number = word >> first & REGISTER_SP;
    return number == REGISTER_SP ? NO_REGISTER : number;
}

/* The register from which an instruction of either width takes its value, but for a constant. */
static uint8_t source_of(uint32_t word, bool *is_stepped)
{
    bool is_move = (word & 0x7fe0ffe0) == 0x2a0003e0, widens = (word & 0xfffffc00) == 0x93407c00;
    *is_stepped = (word & 0x1f800000) == 0x11000000;
    return is_move                 ? register_at(word, 16)
           : widens || *is_stepped ? register_at(word, 5)
                                   : NO_REGISTER;
}

static void apply(struct flow_block *block, uint32_t word, register_set written)
{
    bool compares = (word & 0x3f00001f) == 0x3100001f || (word & 0x7f00001f) == 0x6b00001f;
    if (compares || (word & 0x7e000000) == 0x34000000) { /* or branches on zero */
        flow_note_test(block, register_at(word, compares ? 5 : 0));
    }
    bool is_stepped;
    uint8_t from = source_of(word, &is_stepped);
    for (unsigned to = 0; to < REGISTER_SP; to++) {
        if (!(written & REGISTER_BIT(to)))
            continue;
        flow_note_write(block, to, from, is_stepped);
    }
}

static uint64_t jump_target(const struct instruction *one)
{
    return one->operation == OP_JUMP || one->operation == OP_BRANCH ? one->target : 0;
}

GArray *flow_decode(const struct flow_source *source)
{
    struct code_reader reader = {read_code, (void *)source};
    struct range code = source->blob->code;
    g_autofree bool *is_target = g_new0(bool, code.end - code.start + 1);
    for (uint64_t pc = code.start; pc < code.end; pc += INSTRUCTION_SIZE) {
        struct instruction one = instruction_at(&reader, pc);
        if (range_holds(code, jump_target(&one)))
            is_target[one.target - code.start] = true;
    }
    GArray *blocks = g_array_new(FALSE, FALSE, sizeof(struct flow_block));
    for (struct flow_block block = flow_block_at(code.start); block.code.end < code.end;) {
        uint64_t pc = block.code.end, end = block.code.end += INSTRUCTION_SIZE;
        struct instruction one = instruction_at(&reader, pc);
        apply(&block, instruction_word(&reader, pc), one.written);
        uint64_t callee = one.operation == OP_CALL ? callee_of(&reader, &one, pc) : 0;
        block.target = jump_target(&one);
        block.falls_through =
            !instruction_ends_run(&one) && !(callee && source->is_trap(source->context, callee));
        if (block.target || !block.falls_through || end >= code.end ||
            is_target[end - code.start] || scopes_has_point(source->blob, end)) {
            g_array_append_val(blocks, block);
            block = flow_block_at(end);
        }
    }
    return blocks;
}
