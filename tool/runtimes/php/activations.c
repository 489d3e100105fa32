#include "runtimes/php/activations.h"

#include "base/ranges.h"
#include "elf/function_pieces.h"
#include "unwind/step.h"

static GArray *pieces_of(const struct source *source, const char *name)
{
    uint64_t address = source_symbol(source, name);
    return address ? function_pieces(source->library->module, address - source->library->bias)
                   : g_array_new(FALSE, FALSE, sizeof(struct range));
}

static char *name_jit(struct module *module G_GNUC_UNUSED, uint64_t address G_GNUC_UNUSED)
{
    return g_strdup("[opcache JIT]");
}

static void free_jit(struct module *module)
{
    g_free(module);
}

void php_engine_init(struct php_engine *engine, const struct source *source)
{
    static const struct module_ops jit_ops = {.name = name_jit, .free = free_jit};
    const struct code *library = source->library;
    *engine = (struct php_engine){
        source,
        g_new(struct module, 1),
        php_loop_describe(library->module, source_symbol(source, "execute_ex") - library->bias),
        pieces_of(source, "execute_ex"),
        pieces_of(source, "zend_call_function"),
        pieces_of(source, "zend_generator_resume"),
        pieces_of(source, "zend_fiber_switch_context"),
    };
    module_init(engine->jit, &jit_ops, FRAME_JIT, JIT_PATH);
}

void php_engine_clear(struct php_engine *engine)
{
    module_unref(engine->jit);
    g_array_unref(engine->loop_pieces);
    g_array_unref(engine->calling);
    g_array_unref(engine->resuming);
    g_array_unref(engine->switching);
}

bool php_engine_holds(const struct php_engine *engine, GArray *pieces, struct walked_frame frame)
{
    const struct code_site *site = (const struct code_site *)frame.site;
    return site->module == engine->source->library->module && ranges_find(pieces, site->address);
}

/* The JIT's subroutines have rules that were inferred. */
static bool is_compiled(const struct php_engine *engine, struct walked_frame frame)
{
    return engine->loop.is_hybrid &&
           ((const struct code_site *)frame.site)->module == engine->jit &&
           frame.site->rule.kind == RULE_OFFSET && !frame.site->rule.inferred;
}

/* Elsewhere, the registers are still its caller's, or are again. */
static bool is_in_body(const struct php_loop *loop, const struct php_activation *activation,
                       const struct code_site *site)
{
    return activation->is_compiled ||
           (!range_holds(loop->prologue, site->address) && site->site.rule.kind == RULE_OFFSET &&
            site->site.rule.base == loop->body.base && site->site.rule.offset == loop->body.offset);
}

/* A walk keeps no registers, so its steps are taken again. Any other result forgets them. */
static void step_again(const struct walk *walk, size_t index, struct frame_state *frame)
{
    struct walked_frame next = walk->frames[index + 1];
    struct frame_state caller;
    if (step(&walk->frames[index].site->rule, frame, &caller) != OUTCOME_OK ||
        caller.registers.value[REGISTER_SP] != next.sp)
        caller.registers = (struct registers){
            .value = {[REGISTER_SP] = next.sp, [REGISTER_PC] = key_pc(next.site->key)},
            .known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC)};
    *frame = caller;
}

static void read_registers(const struct php_loop *loop, const struct snapshot *snapshot,
                           const struct walk *walk, GArray *activations)
{
    struct frame_state frame = {snapshot->registers, snapshot->stack};
    register_set bit = REGISTER_BIT(loop->frame_register);
    size_t index = 0;
    for (guint i = 0; i < activations->len; i++) {
        struct php_activation *one = &g_array_index(activations, struct php_activation, i);
        for (; index < one->index; index++)
            step_again(walk, index, &frame);
        bool in_body = is_in_body(loop, one, (const struct code_site *)walk->frames[index].site);
        one->has_frame =
            !in_body || frame_register(&frame, loop->frame_register, &one->frame) == OUTCOME_OK;
        if (i == 0 && in_body &&
            frame_register(&frame, loop->opline_register, &one->opline) != OUTCOME_OK)
            one->opline = 0;
        if (i + 1 == activations->len)
            break;
        step_again(walk, index++, &frame);
        frame.registers.known &= ~bit;
        if (in_body && loop->outer_slot) {
            frame.registers.value[loop->frame_register] =
                frame.registers.value[REGISTER_SP] + loop->outer_slot;
            frame.registers.known |= bit;
            frame.registers.in_memory |= bit;
        }
    }
}

void php_find_activations(const struct php_engine *engine, const struct snapshot *snapshot,
                          const struct walk *walk, GArray *activations)
{
    g_array_set_size(activations, 0);
    for (size_t i = 0; i < walk->depth; i++) {
        struct php_activation one = {i, is_compiled(engine, walk->frames[i])};
        if (one.is_compiled || php_engine_holds(engine, engine->loop_pieces, walk->frames[i]))
            g_array_append_val(activations, one);
    }
    if (engine->loop.is_hybrid)
        read_registers(&engine->loop, snapshot, walk, activations);
}
