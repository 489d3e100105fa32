/* Runtimes that are recognised, and not read. The user is told so, and what would give names. */
#include "code/allocator.h"
#include "runtimes/unread/interpreters.h"

static const struct unread {
    const char *name, *symbol, *section, *remedy;
    const struct runtime *interpreter; /* whose notice to give, in place of a remedy */
} unread[] = {
    {"Mono", "mono_jit_init_version", NULL, "`mono --jitmap` gives names"},
    {"Bun", NULL, "__DATA,__jsc_opcodes", "only its own profiler, `bun --cpu-prof`, gives names"},
    /* Stacks are cut in its generated code, so they need not reach the interpreter. */
    {"PyPy", "pypy_main_startup", .interpreter = &unread_pypy_runtime},
};

struct finding {
    struct source source;
    const struct unread *runtime;
};

static bool recognise(struct source *source)
{
    for (const struct unread *each = unread; each < unread + G_N_ELEMENTS(unread); each++)
        if (each->symbol ? source_symbol(source, each->symbol)
                         : source_section(source, each->section).start)
            ((struct finding *)source)->runtime = each;
    return ((struct finding *)source)->runtime;
}

static bool advise(struct source *source, struct code_site *site,
                   const struct code_reader *reader G_GNUC_UNUSED)
{
    const struct unread *runtime = ((struct finding *)source)->runtime;
    if (site->named->lifetime != LIFETIME_UNANNOUNCED || source->map.context->has_jit_log)
        return false;
    if (runtime->interpreter)
        source_notice(source, "%s %s", runtime->name, runtime->interpreter->refusal);
    else
        source_notice(source, "%s cannot be read from its memory; %s", runtime->name,
                      runtime->remedy);
    return false;
}

static const struct source_type unread_source = {
    .size = sizeof(struct finding),
    .rank = RANK_OWN_RULES,
    .open = recognise,
    .unwind = advise,
    .allocator =
        &(const struct allocator){"the runtime's own heap", .refusal = "unspool cannot read it"},
};

const struct runtime unread_runtime = {.name = "Others", .source = &unread_source};
