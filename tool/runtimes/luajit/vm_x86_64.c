/*
 * The interpreter is 16 KB of assembly, with one row of unwind table for all of it and, as a rule,
 * no symbols. It keeps the innermost frame's base in rdx and its pc in rbx, except where it does
 * not: it lends those registers to C, moves them one at a time in calls and returns, and writes
 * results over the frame that it is leaving. The registers alone cannot show which of these is
 * under way, since a recursive call looks the same before and after. So its instructions are
 * followed once, to learn what holds before each of them on every path.
 */
#include "runtimes/luajit/vm.h"

#include "arch/x86_64/decoder.h"
#include "base/ranges.h"
#include "elf/elf_module.h"
#include "runtimes/luajit/layout.h"

const struct c_frame_layout luajit_c_frame = {.thread = 16, .previous = 32, .size = 80};

enum {
    MAX_CODE = 64 << 10,
    MAX_FFI_CALL = 512,
    MAX_GLOBAL_STATE = 16 << 10,
    SAVED_PC = 24, /* in the C frame */
    THREAD_BASE = offsetof(struct lua_thread, base),

    /* Besides distances from the stack pointer to the caller's. */
    DEPTH_UNSEEN = 0,
    DEPTH_UNKNOWN = -1,
    DEPTH_OF_TRACE = -2,
};

/* Where paths meet, only what holds on both remains. */
enum fact {
    IN_RDX = 1 << 0, /* where the base is */
    IN_RBP = 1 << 1,
    IN_THREAD = 1 << 2,
    IN_GLOBAL = 1 << 3,
    HAS_FUNCTION = 1 << 4,
    HAS_LINK = 1 << 5,
    RBX_IS_LINK = 1 << 6,
    RBX_IS_FLIPPED_LINK = 1 << 7, /* its lowest bit, to test for a caller in C */
    RBX_MAY_BE_PC = 1 << 8,
    RBX_IS_AHEAD = 1 << 9, /* it points at the instruction in hand */
    HAS_FRAMES = 1 << 10,  /* if not, rbx is a link that says whether it has */
    IS_EMPTY = 1 << 11,
    IS_ROUTINE = 1 << 12,
    HAS_RETURNED = 1 << 13, /* to C, whose base is in rbx */
    IS_TARGET = 1 << 14,    /* of a jump; only until the flow is followed */

    ANYWHERE = IN_RDX | IN_RBP | IN_THREAD | IN_GLOBAL,
    ABOUT_RBX = RBX_IS_LINK | RBX_IS_FLIPPED_LINK | RBX_IS_AHEAD,
    INTACT = HAS_FUNCTION | HAS_LINK,
    AT_REST = IN_RDX | INTACT | RBX_MAY_BE_PC | HAS_FRAMES,
    EMPTY = IS_EMPTY | ANYWHERE | INTACT | RBX_MAY_BE_PC,
};

struct state {
    uint16_t facts;
    int16_t depth;
};

#define BYTES(text) text, sizeof(text) - 1
#define BRANCH_MARK "\xf3\x0f\x1e\xfa"
#define INTO_TRACE "\x48\x83\xec\x10\x4c\x89\x64\x24\x10\x4c\x89\x6c\x24\x08\xff\xe0"
#define FROM_C "\x55\x53\x41\x57\x41\x56\x48\x83\xec\x28"
#define FROM_CALLBACK "\x53\x41\x57\x41\x56\x48\x83\xec\x28\x4c\x8d\xb5"
#define FFI_PROLOGUE "\x55\x48\x89\xe5\x53"
#define FFI_EPILOGUE "\xc9\xc3"
#define FROM_TRACE "\x48\x8d\x4c\x24\x10"

/* Instructions that say what holds before them, however they are reached. */
static const struct signpost {
    const char *bytes;
    size_t size;
    struct state state;
} signposts[] = {
    {BYTES(FROM_C), {EMPTY, 8}},
    {BYTES(FROM_CALLBACK), {EMPTY, 16}},
    {BYTES("\x48\x83\xc4\x28"), {EMPTY, 80}},                             /* add rsp, 40 */
    {BYTES("\x48\x89\x5a\xf8"), {IN_RDX | RBX_IS_LINK | HAS_FRAMES, 80}}, /* mov [rdx-8], rbx */
    {BYTES(FROM_TRACE), {AT_REST | RBX_IS_AHEAD, DEPTH_OF_TRACE}},
    /* A trace's exit saves all the registers. */
    {BYTES("\x41\x55\x41\x54\x41\x53"), {IN_GLOBAL | INTACT | HAS_FRAMES, DEPTH_OF_TRACE}},
    /* An error is caught, by mov rsp, rdi. */
    {BYTES("\x89\xf0\x48\x89\xfc"), {INTACT | HAS_FRAMES, DEPTH_UNKNOWN}},
    {BYTES("\x48\x83\xe7\xfc\x48\x89\xfc"), {INTACT | HAS_FRAMES, DEPTH_UNKNOWN}},
};

struct flow {
    struct luajit_vm *vm;
    struct cursor bytes;
    struct code_reader reader; /* of offsets */
    struct range routines;
    GArray *pending; /* of uint32_t */
};

static size_t read_code(void *context, uint64_t offset, void *bytes, size_t size)
{
    struct cursor rest = cursor_after(((struct flow *)context)->bytes, offset);
    size = MIN(size, rest.left);
    cursor_copy(&rest, bytes, size);
    return size;
}

static bool begins_with(struct cursor code, const char *bytes, size_t size)
{
    return code.left >= size && memcmp(code.at, bytes, size) == 0;
}

/* The size of the code if it is not there. */
static size_t offset_of(struct cursor code, const char *bytes, size_t size)
{
    const uint8_t *found = code.left ? memmem(code.at, code.left, bytes, size) : NULL;
    return found ? (size_t)(found - code.at) : code.left;
}

static const struct signpost *signpost_at(const struct flow *flow, uint64_t offset)
{
    struct cursor code = cursor_after(flow->bytes, offset);
    if (begins_with(code, BYTES(BRANCH_MARK)))
        code = cursor_after(code, sizeof BRANCH_MARK - 1);
    for (size_t i = 0; i < G_N_ELEMENTS(signposts); i++)
        if (begins_with(code, signposts[i].bytes, signposts[i].size))
            return &signposts[i];
    return NULL;
}

/* Facts only ever go, so this comes to an end. */
static void reach(struct flow *flow, uint64_t offset, struct state state)
{
    if (offset >= flow->bytes.left ||
        range_holds(flow->routines, offset) != !!(state.facts & IS_ROUTINE))
        return;
    const struct signpost *signpost = signpost_at(flow, offset);
    struct state old = {flow->vm->facts[offset], flow->vm->depths[offset]};
    if (signpost)
        state = signpost->state;
    if (old.depth != DEPTH_UNSEEN) {
        state.facts &= old.facts;
        if (state.depth != old.depth)
            state.depth = DEPTH_UNKNOWN;
        if (state.facts == old.facts && state.depth == old.depth)
            return;
    }
    flow->vm->facts[offset] = state.facts;
    flow->vm->depths[offset] = state.depth;
    g_array_append_val(flow->pending, (uint32_t){offset});
}

static bool writes(const struct decoded *decoded, int number)
{
    for (unsigned i = 0; i < decoded->instruction.operand_count; i++)
        if (x86_register(&decoded->operands[i]) == number &&
            (decoded->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            return true;
    return false;
}

static int16_t depth_after(const struct decoded *decoded, int16_t depth)
{
    const ZydisDecodedOperand *to = &decoded->operands[0], *from = &decoded->operands[1];
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
    int64_t change = mnemonic == ZYDIS_MNEMONIC_PUSH  ? WORD_SIZE
                     : mnemonic == ZYDIS_MNEMONIC_POP ? -WORD_SIZE
                                                      : 0;
    if (!change && x86_register(to) == X86_RSP && writes(decoded, X86_RSP)) {
        if (mnemonic == ZYDIS_MNEMONIC_MOV)
            return (int16_t)luajit_c_frame.size;
        if (from->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return DEPTH_UNKNOWN;
        change = mnemonic == ZYDIS_MNEMONIC_SUB ? from->imm.value.s : -from->imm.value.s;
    }
    if (depth < 0)
        return depth;
    return (int16_t)(depth + change > 0 && depth + change < INT16_MAX ? depth + change
                                                                      : DEPTH_UNKNOWN);
}

static bool is_indexed(const ZydisDecodedOperand *operand)
{
    return operand->mem.index != ZYDIS_REGISTER_NONE;
}

static unsigned after_store(const struct decoded *decoded, unsigned facts)
{
    const ZydisDecodedOperand *to = &decoded->operands[0];
    int base = x86_register_number(to->mem.base), from = x86_register(&decoded->operands[1]);
    if (x86_field_base(to, THREAD_BASE) >= 0 && base != X86_RSP)
        return from == X86_RBX                       ? EMPTY /* it is that of the caller in C */
               : from == X86_RDX && (facts & IN_RDX) ? facts | IN_THREAD
                                                     : facts;
    if (x86_field_base(to, -FRAME_LINK) == X86_RDX)
        return from == X86_RBX ? facts | INTACT : facts & ~HAS_LINK;
    if (x86_field_base(to, -FRAME_FUNCTION) == X86_RDX)
        return facts & ~HAS_FUNCTION;
    bool moves_results =
        (facts & RBX_IS_LINK) && (base == X86_RDX || base == X86_R15) && to->mem.disp.value < 0;
    return moves_results ? facts & ~INTACT : facts;
}

static unsigned after_setting_rdx(const struct decoded *decoded, unsigned facts)
{
    const ZydisDecodedOperand *from = &decoded->operands[1];
    int source = x86_register(from);
    unsigned moved = (facts & ~ANYWHERE) | (facts & IN_RDX) | INTACT;
    switch (decoded->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        if (x86_field_base(from, THREAD_BASE) >= 0)
            return facts | IN_RDX | IN_THREAD;
        if ((source == X86_RBP && (facts & IN_RBP)) ||
            ((facts & IN_GLOBAL) && from->type == ZYDIS_OPERAND_TYPE_MEMORY))
            return facts | IN_RDX;
        if (source == X86_RAX && (facts & ANYWHERE) == IN_RDX) /* above the variable arguments */
            return facts;
        break;
    case ZYDIS_MNEMONIC_LEA: /* back to a caller in Lua */
        if (from->mem.base == ZYDIS_REGISTER_RDX && is_indexed(from) &&
            from->mem.disp.value == -FRAME_FUNCTION)
            return (moved & ~ABOUT_RBX) | RBX_MAY_BE_PC;
        break;
    case ZYDIS_MNEMONIC_SUB: /* back to any other */
        if (from->size == 64 && (source == X86_RBX || source == X86_RBP))
            return moved & ~ABOUT_RBX;
        break;
    default:
        break;
    }
    return facts & ~IN_RDX;
}

static unsigned after_setting_rbx(const struct decoded *decoded, unsigned facts)
{
    const ZydisDecodedOperand *from = &decoded->operands[1];
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
    unsigned rest = (facts & ~ABOUT_RBX) | HAS_FRAMES;
    if (mnemonic == ZYDIS_MNEMONIC_NEG)
        return HAS_RETURNED | HAS_FRAMES;
    if (mnemonic == ZYDIS_MNEMONIC_MOV &&
        (x86_field_base(from, -FRAME_LINK) == X86_RDX || x86_field_base(from, SAVED_PC) == X86_RSP))
        return rest | RBX_IS_LINK;
    if (mnemonic == ZYDIS_MNEMONIC_XOR && (facts & RBX_IS_LINK))
        return rest | RBX_IS_FLIPPED_LINK;
    return rest;
}

static unsigned facts_after(const struct decoded *decoded, unsigned facts)
{
    const ZydisDecodedOperand *to = &decoded->operands[0], *from = &decoded->operands[1];
    bool is_move = decoded->instruction.mnemonic == ZYDIS_MNEMONIC_MOV;
    if (facts & IS_ROUTINE)
        return facts;
    if (facts & IS_EMPTY) /* until a coroutine goes on from where it yielded */
        return is_move && x86_field_base(from, -FRAME_LINK) == X86_RDX ? AT_REST | RBX_IS_LINK
                                                                       : facts;
    if (decoded->instruction.operand_count_visible == 2 && to->type == ZYDIS_OPERAND_TYPE_MEMORY &&
        (to->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        return after_store(decoded, facts);
    if (writes(decoded, X86_RDX))
        facts = after_setting_rdx(decoded, facts);
    if (writes(decoded, X86_RBX))
        facts = after_setting_rbx(decoded, facts);
    if (writes(decoded, X86_RBP))
        facts = is_move && x86_register(from) == X86_RDX && (facts & IN_RDX) ? facts | IN_RBP
                                                                             : facts & ~IN_RBP;
    return facts;
}

static bool fetches_bytecode(const struct decoded *decoded)
{
    const ZydisDecodedOperand *from = &decoded->operands[1];
    return decoded->instruction.mnemonic == ZYDIS_MNEMONIC_MOV &&
           from->type == ZYDIS_OPERAND_TYPE_MEMORY && from->mem.base == ZYDIS_REGISTER_RBX &&
           !is_indexed(from) && from->mem.disp.value == 0;
}

/* Where a jump or a call goes, or UINT64_MAX. */
static uint64_t target_of(const struct decoded *decoded)
{
    const ZydisDecodedOperand *operand = &decoded->operands[0];
    return decoded->instruction.operand_count_visible == 1 &&
                   operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative
               ? decoded->end + operand->imm.value.u
               : UINT64_MAX;
}

static bool goes_on(const struct decoded *decoded)
{
    return decoded->instruction.mnemonic != ZYDIS_MNEMONIC_JMP &&
           decoded->instruction.mnemonic != ZYDIS_MNEMONIC_RET;
}

static void follow_call(struct flow *flow, const struct decoded *decoded, struct state *state)
{
    uint64_t target = target_of(decoded);
    if (range_holds(flow->routines, target)) {
        reach(flow, target, (struct state){IS_ROUTINE, WORD_SIZE});
        return;
    }
    /* A step of the collector borrows the C frame, and loads the base again. */
    bool borrows_frame = target < flow->bytes.left && !signpost_at(flow, target);
    if (borrows_frame && state->depth == luajit_c_frame.size)
        reach(flow, target, (struct state){state->facts, (int16_t)(state->depth + WORD_SIZE)});
    if (!(state->facts & IS_EMPTY))
        state->facts &= borrows_frame ? ~IN_RBP : ~(IN_RDX | IN_GLOBAL);
}

static void follow(struct flow *flow, uint32_t offset)
{
    struct decoded decoded;
    if (!x86_decode(&flow->reader, offset, &decoded))
        return;
    struct state state = {flow->vm->facts[offset], flow->vm->depths[offset]};
    if (fetches_bytecode(&decoded) && !(state.facts & (IS_EMPTY | IS_ROUTINE)))
        state.facts |= RBX_IS_AHEAD;
    if (decoded.instruction.mnemonic == ZYDIS_MNEMONIC_CALL) {
        follow_call(flow, &decoded, &state);
        /* What holds during a call is kept at its last byte, where a caller is looked up. */
        flow->vm->facts[decoded.end - 1] = state.facts;
        flow->vm->depths[decoded.end - 1] = state.depth;
    } else {
        state =
            (struct state){facts_after(&decoded, state.facts), depth_after(&decoded, state.depth)};
        reach(flow, target_of(&decoded), state);
    }
    if (goes_on(&decoded))
        reach(flow, decoded.end, state);
}

/* Rounding and the like come between the way back from a trace and the way in from a callback. */
static void survey(struct flow *flow)
{
    uint64_t after = offset_of(flow->bytes, BYTES(FROM_TRACE));
    uint64_t end = offset_of(flow->bytes, BYTES(FROM_CALLBACK));
    flow->routines = (struct range){end, end};
    struct decoded decoded;
    for (uint64_t at = 0; x86_decode(&flow->reader, at, &decoded); at = decoded.end) {
        uint64_t target = target_of(&decoded);
        if (target < flow->bytes.left)
            flow->vm->facts[target] = IS_TARGET;
        if (decoded.instruction.mnemonic == ZYDIS_MNEMONIC_CALL && target > after)
            flow->routines.start = MIN(flow->routines.start, target);
    }
}

/* What nothing in the code leads to is dispatched to, continued at, or called from outside. */
static void follow_all(struct flow *flow)
{
    struct decoded decoded;
    bool is_led_to = false;
    for (uint64_t at = 0; x86_decode(&flow->reader, at, &decoded); at = decoded.end) {
        struct state state = {at < flow->routines.start ? AT_REST : HAS_FRAMES,
                              (int16_t)luajit_c_frame.size};
        if (range_holds(flow->routines, at))
            state = (struct state){IS_ROUTINE, WORD_SIZE};
        if (signpost_at(flow, at) || (!is_led_to && !flow->vm->facts[at]))
            reach(flow, at, state);
        is_led_to = goes_on(&decoded);
    }
    while (flow->pending->len > 0) {
        uint32_t offset = g_array_index(flow->pending, uint32_t, flow->pending->len - 1);
        g_array_set_size(flow->pending, flow->pending->len - 1);
        follow(flow, offset);
    }
    for (uint64_t at = 0; x86_decode(&flow->reader, at, &decoded); at = decoded.end)
        if (fetches_bytecode(&decoded))
            flow->vm->facts[at] |= RBX_IS_AHEAD;
}

/* r14 points to the dispatch table, which follows the global state and the compiler's. */
static bool find_offsets(struct flow *flow)
{
    uint64_t into_trace = offset_of(flow->bytes, BYTES(INTO_TRACE));
    int64_t dispatch = 0, activity = 0, traces = 0, trace_base = 0;
    struct decoded decoded;
    for (uint64_t at = 0; x86_decode(&flow->reader, at, &decoded); at = decoded.end) {
        const ZydisDecodedOperand *to = &decoded.operands[0], *from = &decoded.operands[1];
        if (decoded.instruction.operand_count_visible != 2)
            continue;
        bool is_constant = from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
        bool stores = to->type == ZYDIS_OPERAND_TYPE_MEMORY && to->mem.base == ZYDIS_REGISTER_R14;
        if (x86_register(to) == X86_R14 && is_constant)
            dispatch = (int32_t)from->imm.value.s;
        if (stores && is_constant && to->size == 32 && (int32_t)from->imm.value.s == -1)
            activity = to->mem.disp.value;
        if (at < into_trace && stores && x86_register(from) == X86_RDX)
            trace_base = to->mem.disp.value;
        if (at < into_trace && from->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            from->mem.base == ZYDIS_REGISTER_R14)
            traces = from->mem.disp.value;
    }
    flow->vm->dispatch_table = dispatch;
    flow->vm->running_thread = dispatch + trace_base - RUNNING_TRACE_BASE;
    flow->vm->trace_table = dispatch + traces;
    return dispatch < MAX_GLOBAL_STATE && dispatch + activity == GLOBAL_ACTIVITY &&
           activity < trace_base && trace_base < traces && traces < 0 &&
           offset_of(flow->bytes, BYTES(FROM_C)) < flow->bytes.left;
}

static struct range find_interpreter(struct module *library)
{
    Elf *elf = elf_module_handle(library);
    const section_header *text = elf_section_header(elf_find_section(elf, ".text"));
    if (!text)
        return (struct range){0};
    struct cursor code = elf_loaded_bytes(elf, text->sh_addr, text->sh_size, PF_X);
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct range));
    elf_module_list_functions(library, functions);
    ranges_sort(functions);
    const struct range *found =
        ranges_find(functions, text->sh_addr + offset_of(code, BYTES(INTO_TRACE)));
    return found && found->end - found->start <= MAX_CODE ? *found : (struct range){0};
}

bool luajit_vm_read(struct luajit_vm *vm, const struct source *source)
{
    struct range code = find_interpreter(source->library->module);
    struct flow flow = {vm, elf_loaded_bytes(elf_module_handle(source->library->module), code.start,
                                             code.end - code.start, PF_X)};
    flow.reader = (struct code_reader){read_code, &flow};
    if (!find_offsets(&flow))
        return false;
    uint64_t start = code.start + source->library->bias;
    vm->code = (struct range){start, start + flow.bytes.left};
    vm->facts = g_new0(uint16_t, flow.bytes.left);
    vm->depths = g_new0(int16_t, flow.bytes.left);
    flow.pending = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    survey(&flow);
    follow_all(&flow);
    g_array_unref(flow.pending);
    return true;
}

void luajit_vm_clear(struct luajit_vm *vm)
{
    g_free(vm->facts);
    g_free(vm->depths);
}

static struct state state_at(const struct luajit_vm *vm, uint64_t address)
{
    uint64_t offset = address - vm->code.start;
    return range_holds(vm->code, address)
               ? (struct state){vm->facts[offset], vm->depths[offset]}
               : (struct state){IN_GLOBAL | INTACT | HAS_FRAMES, DEPTH_OF_TRACE};
}

/* The routine that calls C for the FFI comes next. Its table forgets the first and last steps. */
static bool mend_ffi_call(const struct code_reader *reader, uint64_t pc, struct rule *rule)
{
    uint8_t bytes[8];
    struct cursor around =
        cursor_of(bytes, reader->read(reader->context, pc - 1, bytes, sizeof bytes));
    bool has_pushed = begins_with(around, BYTES(FFI_PROLOGUE));
    if (!has_pushed && !begins_with(cursor_after(around, 1), BYTES(FFI_PROLOGUE)) &&
        !begins_with(around, BYTES(FFI_EPILOGUE)))
        return false;
    *rule = (struct rule){RULE_OFFSET, REGISTER_SP, .offset = (1 + has_pushed) * WORD_SIZE};
    return true;
}

bool luajit_vm_routine(const struct luajit_vm *vm, const struct code_reader *reader, site_key key,
                       struct rule *rule)
{
    if (key_address(key) - vm->code.end < MAX_FFI_CALL)
        return !key_is_return(key) && mend_ffi_call(reader, key_pc(key), rule);
    struct state state = state_at(vm, key_address(key));
    if (!(state.facts & IS_ROUTINE) || state.depth <= 0)
        return false;
    *rule = (struct rule){RULE_OFFSET, REGISTER_SP, .offset = state.depth,
                          .lost_mask = state.depth > WORD_SIZE ? REGISTER_BIT(X86_RBX) : 0};
    return true;
}

static uint64_t register_or_0(const struct frame_state *frame, unsigned number)
{
    uint64_t value;
    return frame_register(frame, number, &value) == OUTCOME_OK ? value : 0;
}

static void find_base(unsigned facts, const struct frame_state *frame, struct activation *found)
{
    /* A step out of a routine has forgotten rdx, but has kept its value. */
    if (facts & IN_RDX)
        found->base = frame->registers.value[X86_RDX];
    else if ((facts & IN_RBP) && !(facts & IN_THREAD))
        found->base = register_or_0(frame, X86_RBP);
    found->whereabouts = found->base         ? BASE_GIVEN
                         : facts & IN_THREAD ? BASE_IN_THREAD
                         : facts & IN_GLOBAL ? BASE_OF_TRACE
                                             : BASE_LOST;
}

enum outcome luajit_vm_describe(const struct luajit_vm *vm, site_key key,
                                const struct frame_state *frame, struct activation *found)
{
    struct state state = state_at(vm, key_address(key));
    if (state.depth <= 0 && state.depth != DEPTH_OF_TRACE)
        return OUTCOME_RUNTIME_IN_FLUX;
    uint64_t rbx = register_or_0(frame, X86_RBX), r14 = register_or_0(frame, X86_R14);
    *found = (struct activation){.is_in_trace = state.depth == DEPTH_OF_TRACE,
                                 .depth = luajit_c_frame.size,
                                 .whereabouts = BASE_NONE};
    if (!found->is_in_trace) {
        found->c_frame = frame->registers.value[REGISTER_SP] + state.depth - luajit_c_frame.size;
        found->depth = state.depth;
    } else if (key_is_return(key) && range_holds(vm->code, key_address(key))) {
        found->thread = register_or_0(frame, X86_RBP);
    }
    if ((state.facts & IS_EMPTY) || (!(state.facts & HAS_FRAMES) && link_kind(rbx) == CALLED_BY_C))
        return OUTCOME_OK;
    if (state.facts & HAS_RETURNED) {
        found->whereabouts = BASE_OF_CALLER;
        found->base = rbx;
        return OUTCOME_OK;
    }
    found->global = r14 ? r14 - vm->dispatch_table : 0;
    find_base(state.facts, frame, found);
    found->has_function = state.facts & HAS_FUNCTION;
    found->has_link = state.facts & HAS_LINK;
    if (state.facts & (RBX_IS_LINK | RBX_IS_FLIPPED_LINK))
        found->link = rbx ^ !(state.facts & RBX_IS_LINK);
    else if (state.facts & RBX_MAY_BE_PC)
        found->pc = rbx + (state.facts & RBX_IS_AHEAD ? INSTRUCTION_SIZE : 0);
    return OUTCOME_OK;
}

static void set_saved(struct registers *registers, unsigned number, uint64_t address)
{
    registers->value[number] = address;
    registers->known |= REGISTER_BIT(number);
    registers->in_memory |= REGISTER_BIT(number);
}

enum outcome luajit_vm_leave(const struct activation *activation, struct frame_state *frame)
{
    static const uint8_t pushed[] = {X86_RBP, X86_RBX, X86_R15, X86_R14};
    struct registers *registers = &frame->registers;
    uint64_t cfa = activation->c_frame + luajit_c_frame.size;
    registers->known &= CALLEE_SAVED | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC);
    registers->in_memory &= CALLEE_SAVED;
    for (size_t i = 0; i < G_N_ELEMENTS(pushed) && (i + 2) * WORD_SIZE <= activation->depth; i++)
        set_saved(registers, pushed[i], cfa - (i + 2) * WORD_SIZE);
    if (activation->is_in_trace) {
        set_saved(registers, X86_R12, activation->c_frame);
        set_saved(registers, X86_R13, activation->c_frame - WORD_SIZE);
    }
    registers->value[REGISTER_SP] = cfa;
    return frame_load(frame, cfa + RETURN_SLOT, &registers->value[REGISTER_PC]);
}

/* An add to rsp, if it has a frame, and a jump. */
uint32_t luajit_trace_ending(uint32_t stack_size)
{
    return (stack_size == 0 ? 0 : stack_size <= INT8_MAX ? 4 : 7) + 5;
}

/* Stubs push two bytes and jump. Traces never push. */
bool luajit_is_exit_stub(const struct process *process, uint64_t address)
{
    enum {
        PUSH = 0x6a,
        JUMP = 0xe9,
        SHORT_JUMP = 0xeb,
        INDIRECT_JUMP = 0xff,
    };
    uint8_t code[3];
    return PROCESS_READ(process, address - 2, &code) &&
           (code[2] == PUSH || (code[0] == PUSH && (code[2] == JUMP || code[2] == SHORT_JUMP ||
                                                    code[2] == INDIRECT_JUMP)));
}
