/*
 * YJIT's code has no unwind tables, is patched all the time, and is announced to nobody. But none
 * of that matters to a walk: Ruby's calls are jumps there, so it has one native frame of a few
 * saved registers, above which is the return address into the interpreter. Its pages are therefore
 * claimed for good, and that address is searched for. ZJIT makes real calls, with a frame pointer.
 */
#include "runtimes/ruby/loop.h"

#include "base/ranges.h"
#include "elf/function_pieces.h"
#include "runtimes/ruby/machine.h"

enum {
    SMALLEST_CORE = 8 << 10,
    MAX_CALLEES = 256,
    MAX_PUSHED = 24 * WORD_SIZE,
    MAX_JIT_FRAME = 4096,
    MAX_JIT_CALLERS = 1024,
};

#define KEPT_REGISTERS \
    ((CALLEE_SAVED & ~ruby_jit_registers) | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC))

enum loop_part ruby_loop_part(const struct ruby_loop *loop, const struct site *site)
{
    const struct code_site *place = (const struct code_site *)site;
    if (place->module == loop->jit)
        return PART_JIT;
    if (place->module != loop->source->library->module)
        return PART_ELSEWHERE;
    if (ranges_find(loop->exec, place->address))
        return PART_EXEC;
    return ranges_find(loop->core, place->address) ? PART_CORE : PART_LIBRARY;
}

static bool is_in(const struct ruby_loop *loop, GArray *pieces, uint64_t return_address)
{
    return ranges_find(pieces, return_address - 1 - loop->source->library->bias);
}

/* A saved register may point just after a call too, but hardly after one of these. */
static bool may_have_called_jit(struct ruby_loop *loop, uint64_t word)
{
    const struct code *library = loop->source->library;
    if (g_hash_table_contains(loop->jit_callers, GSIZE_TO_POINTER(word)))
        return true;
    if (!ranges_find(library->ranges, word) ||
        !ruby_follows_indirect_call(
            &(struct code_reader){library->module->ops->read, library->module},
            word - library->bias))
        return false;
    if (g_hash_table_size(loop->jit_callers) < MAX_JIT_CALLERS)
        g_hash_table_add(loop->jit_callers, GSIZE_TO_POINTER(word));
    return true;
}

static bool returns_to_jit(const struct ruby_loop *loop, uint64_t word)
{
    const struct source *source = loop->source;
    if (range_map_find(&source->map, word))
        return true;
    struct sites *sites = source->map.context->sites;
    const struct site *site =
        !ranges_find(source->library->ranges, word) && sites_is_return_address(sites, word)
            ? sites_get(sites, key_of_return(word))
            : NULL;
    return site && ruby_loop_part(loop, site) == PART_JIT;
}

/*
 * YJIT leaves the frame pointer as it was, so this may skip frames. That is harmless while those
 * are part of one call of vm_exec(), since Ruby's frames replace them all.
 */
static uint64_t slot_by_frame_pointer(const struct ruby_loop *loop, const struct frame_state *frame,
                                      uint64_t fp)
{
    uint64_t sp = frame->registers.value[REGISTER_SP], word;
    if (fp - sp > MAX_JIT_FRAME || frame_load(frame, fp + WORD_SIZE, &word) != OUTCOME_OK ||
        !(is_in(loop, loop->core, word) || is_in(loop, loop->exec, word) ||
          returns_to_jit(loop, word)))
        return 0;
    for (uint64_t slot = sp; slot < fp; slot += WORD_SIZE)
        if (frame_load(frame, slot, &word) != OUTCOME_OK || is_in(loop, loop->exec, word))
            return 0;
    return fp + WORD_SIZE;
}

static enum outcome search_slot(struct ruby_loop *loop, const struct frame_state *frame,
                                uint64_t *slot)
{
    uint64_t sp = frame->registers.value[REGISTER_SP], word;
    for (*slot = sp; *slot - sp <= MAX_PUSHED; *slot += WORD_SIZE) {
        enum outcome outcome = frame_load(frame, *slot, &word);
        if (outcome != OUTCOME_OK || may_have_called_jit(loop, word))
            return outcome;
    }
    return OUTCOME_NO_RULE;
}

/*
 * On arm64 the code keeps a frame pointer, except for a few instructions at either end. Only there
 * does the link register lead to the interpreter by another address than the frame's.
 */
static enum outcome cross_by_record(struct ruby_loop *loop, struct frame_state *frame)
{
    uint64_t *values = frame->registers.value, sp = values[REGISTER_SP], fp, link, pc = 0, word;
    enum outcome outcome = frame_register(frame, REGISTER_FP, &fp);
    if (outcome != OUTCOME_OK || (outcome = frame_load(frame, fp + WORD_SIZE, &pc)) != OUTCOME_OK)
        return outcome;
    pc = CODE_ADDRESS(pc);
    frame->registers.in_memory &= ~REGISTER_BIT(REGISTER_FP);
    if (frame_register(frame, REGISTER_LINK, &link) == OUTCOME_OK && CODE_ADDRESS(link) != pc &&
        may_have_called_jit(loop, CODE_ADDRESS(link))) {
        bool has_pushed = frame_load(frame, sp, &word) == OUTCOME_OK && word == fp;
        pc = CODE_ADDRESS(link);
        sp += has_pushed ? 2 * WORD_SIZE : 0;
    } else if (fp - sp <= MAX_JIT_FRAME &&
               (may_have_called_jit(loop, pc) || returns_to_jit(loop, pc))) {
        frame->registers.in_memory |= REGISTER_BIT(REGISTER_FP);
        sp = fp + 2 * WORD_SIZE;
    } else {
        return OUTCOME_NO_RULE;
    }
    values[REGISTER_FP] = fp;
    values[REGISTER_SP] = sp;
    values[REGISTER_PC] = pc;
    frame->registers.known &= KEPT_REGISTERS;
    return OUTCOME_OK;
}

static enum outcome cross(struct crossing *crossing, const struct snapshot *snapshot G_GNUC_UNUSED,
                          site_key key, struct frame_state *frame, struct walk *walk)
{
    struct ruby_loop *loop = (struct ruby_loop *)crossing;
    struct registers *registers = &frame->registers;
    struct site *site = sites_get(loop->source->map.context->sites, key);
    if (!site)
        return OUTCOME_UNKNOWN_CODE;
    walk->frames[walk->depth++] = (struct walked_frame){site, registers->value[REGISTER_SP]};
    if (HAS_LINK_REGISTER)
        return cross_by_record(loop, frame);

    uint64_t fp;
    if (frame_register(frame, REGISTER_FP, &fp) != OUTCOME_OK)
        fp = 0;
    uint64_t slot = slot_by_frame_pointer(loop, frame, fp);
    enum outcome outcome = slot ? OUTCOME_OK : search_slot(loop, frame, &slot);
    if (outcome != OUTCOME_OK)
        return outcome;
    registers->value[REGISTER_SP] = slot + WORD_SIZE;
    registers->known &= KEPT_REGISTERS;
    if (fp + WORD_SIZE == slot) {
        registers->value[REGISTER_FP] = fp;
        registers->in_memory |= REGISTER_BIT(REGISTER_FP);
    }
    return frame_load(frame, slot, &registers->value[REGISTER_PC]);
}

struct jit_module {
    struct module module;
    struct crossing *crossing; /* whose source forgets the sites with this rule when it is closed */
};

static bool find_rule(struct module *module, uint64_t address G_GNUC_UNUSED, struct rule *rule)
{
    *rule = (struct rule){RULE_CROSSING, .crossing = ((struct jit_module *)module)->crossing};
    return true;
}

static void free_module(struct module *module)
{
    g_free(module);
}

/* Another generator's code that passed for Ruby's would only have its stacks cut. */
void ruby_loop_search(struct ruby_loop *loop, uint64_t address)
{
    uint64_t start = address - address % PAGE_BYTES;
    const uint64_t pages[] = {start, start - PAGE_BYTES, start + PAGE_BYTES};
    for (size_t i = 0; i < G_N_ELEMENTS(pages); i++) {
        uint8_t bytes[PAGE_BYTES];
        if (!PROCESS_READ(source_process(loop->source), pages[i], &bytes) ||
            !ruby_is_jit_code(bytes, sizeof bytes))
            continue;
        g_autoptr(Code) code = code_new(module_ref(loop->jit), LIFETIME_PERMANENT);
        code_add_range(code, start, start + PAGE_BYTES);
        range_map_add(&loop->source->map, code);
        return;
    }
}

static struct range largest_callee(struct module *module, uint64_t function)
{
    g_autoptr(GArray) callees = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    ruby_list_callees(module, function, callees);
    struct range largest = {0}, one;
    for (guint i = 0; i < callees->len; i++)
        if (module_function(module, g_array_index(callees, uint64_t, i), &one) &&
            one.end - one.start > largest.end - largest.start)
            largest = one;
    return largest;
}

/*
 * Stripping takes the names of both from 3.3 on. But rb_iseq_eval() is exported and calls
 * vm_exec(), and nothing else that it calls leads straight to a function as large as the loop.
 */
bool ruby_loop_find(struct ruby_loop *loop, struct source *source)
{
    static const struct module_ops ops = {.rule = find_rule, .free = free_module};
    struct module *module = source->library->module;
    uint64_t bias = source->library->bias, named = source_symbol(source, "rb_vm_exec");
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    if (named)
        g_array_append_vals(candidates, &(uint64_t){named - bias}, 1);
    else
        ruby_list_callees(module, source_symbol(source, "rb_iseq_eval") - bias, candidates);
    uint64_t exec = 0;
    struct range core = {0};
    for (guint i = 0; i < MIN(candidates->len, MAX_CALLEES); i++) {
        struct range callee = largest_callee(module, g_array_index(candidates, uint64_t, i));
        if (callee.end - callee.start > core.end - core.start) {
            exec = g_array_index(candidates, uint64_t, i);
            core = callee;
        }
    }
    if (core.end - core.start < SMALLEST_CORE)
        return false;

    struct jit_module *jit = g_new(struct jit_module, 1);
    module_init(&jit->module, &ops, FRAME_JIT, JIT_PATH);
    jit->crossing = &loop->crossing;
    *loop = (struct ruby_loop){{cross},
                               source,
                               function_pieces(module, exec),
                               function_pieces(module, core.start),
                               &jit->module,
                               g_hash_table_new(NULL, NULL)};
    return true;
}

void ruby_loop_clear(struct ruby_loop *loop)
{
    g_array_unref(loop->exec);
    g_array_unref(loop->core);
    module_unref(loop->jit);
    g_hash_table_unref(loop->jit_callers);
}
