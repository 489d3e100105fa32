#include "arch/aarch64/decoder.h"
#include "runtimes/ruby/machine.h"

enum {
    MAX_STRAIGHT_RUN = 48,
    MAX_DECODED_FUNCTION = 64 << 10,
    MAX_THREAD_OFFSET = 1 << 20,

    /* In generated code. */
    CONTROL_REGISTER = 19,
    CONTEXT_REGISTER,
    VALUES_REGISTER,
};

/* Stands for the thread pointer. No address is like it. */
#define THREAD_POINTER (UINT64_C(1) << 62)

const register_set ruby_jit_registers =
    REGISTER_BIT(VALUES_REGISTER) | REGISTER_BIT(CONTEXT_REGISTER) | REGISTER_BIT(CONTROL_REGISTER);

static uint64_t word_at(const struct source *source, uint64_t address)
{
    uint64_t word;
    return PROCESS_READ(source_process(source), address, &word) ? word : 0;
}

/* Runs an instruction on registers that are 0 unless known. Returns where it loads from, or 0. */
static uint64_t run(const struct source *source, uint32_t word, const struct instruction *one,
                    uint64_t *x)
{
    unsigned to = word & 31;
    uint64_t result = 0, place = 0;
    if ((word & ~31U) == 0xd53bd040) /* MRS from TPIDR_EL0 */
        result = THREAD_POINTER;
    else if ((word & 0xffe00000) == 0xf2800000) /* MOVK, of the lowest part */
        result = x[to] | (word >> 5 & UINT16_MAX);
    else if ((word & 0xffe0fc00) == 0xf8606800) /* LDR from the sum of two registers */
        place = x[word >> 5 & 31] + x[word >> 16 & 31];
    else if (one->operation == OP_LOAD && one->count == 1)
        place = x[one->from] + one->amount;
    else if (one->operation == OP_ADDRESS)
        result = source->library->bias + one->target;
    else if (one->operation == OP_CONSTANT)
        result = one->amount;
    else if (one->operation == OP_ADD)
        result = x[one->from] + one->amount;
    else if (one->operation == OP_ADD_REGISTER)
        result = x[one->from] + x[one->other] * one->amount;
    if (one->written == REGISTER_BIT(to))
        x[to] = place ? word_at(source, place) : result;
    return place;
}

/*
 * rb_errinfo() returns a field of the context and does nothing else, so it is run up to its first
 * load from the thread's storage. A library calls a descriptor, whose second word is the offset,
 * unless it was loaded too late to have a fixed one.
 */
bool ruby_find_thread_variable(const struct source *source, struct ruby_thread_variable *variable)
{
    const struct code *library = source->library;
    const struct code_reader code = {library->module->ops->read, library->module};
    uint64_t x[NO_DATA] = {0}, pc = source_symbol(source, "rb_errinfo") - library->bias;
    for (int i = 0; i < MAX_STRAIGHT_RUN; i++) {
        uint32_t word = instruction_word(&code, pc);
        struct instruction one = instruction_decode(word, pc);
        uint64_t place = run(source, word, &one, x);
        if (place >= THREAD_POINTER) {
            *variable = (struct ruby_thread_variable){place - THREAD_POINTER};
            return variable->offset > 0 && variable->offset < MAX_THREAD_OFFSET;
        }
        pc += INSTRUCTION_SIZE;
        if ((one.operation == OP_CALL || one.operation == OP_JUMP) && one.target)
            pc = one.target;
        else if (one.operation == OP_CALL && x[one.from])
            x[REGISTER_RESULT] = word_at(source, x[REGISTER_ARGUMENT_1] + WORD_SIZE);
        else if (one.operation == OP_CALL || instruction_ends_run(&one))
            break;
    }
    return false;
}

void ruby_list_callees(struct module *module, uint64_t function, GArray *callees)
{
    struct range own;
    if (!module_function(module, function, &own) || own.end - own.start > MAX_DECODED_FUNCTION)
        return;
    const struct code_reader code = {module->ops->read, module};
    for (uint64_t pc = own.start; pc < own.end; pc += INSTRUCTION_SIZE) {
        struct instruction one = instruction_at(&code, pc);
        if (one.operation != OP_ADDRESS && one.target && !range_holds(own, one.target))
            g_array_append_val(callees, one.target);
    }
}

bool ruby_is_jit_code(const uint8_t *bytes, size_t size)
{
    static const uint32_t signs[][2] = {
        {0xf8010293},             /* stur x19, [x20, #16] */
        {0xf8008275},             /* stur x21, [x19, #8] */
        {0xf8408275},             /* ldur x21, [x19, #8] */
        {0xf84107f5, 0xf84107f4}, /* x21 is popped, and then x20 */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        if (memmem(bytes, size, signs[i], signs[i][1] ? sizeof signs[i] : INSTRUCTION_SIZE))
            return true;
    return false;
}

bool ruby_follows_indirect_call(const struct code_reader *code, uint64_t address)
{
    struct instruction one = instruction_at(code, address - INSTRUCTION_SIZE);
    return one.operation == OP_CALL && !one.target;
}

/* Ruby 3.1 has no YJIT for arm64. */
bool ruby_is_filling_frame(const struct code_reader *code G_GNUC_UNUSED, uint64_t pc G_GNUC_UNUSED)
{
    return false;
}
