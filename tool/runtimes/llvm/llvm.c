/*
 * JITs that are built on LLVM are read through the general sources. Some register only their unwind
 * tables unless they are told otherwise, which gives whole stacks without names. The names are then
 * only in LLVM's private tables, so this says what to tell them.
 */
#include "runtimes/runtimes.h"

enum {
    /* One sample can fall between the registration of a table and that of its names. */
    SAMPLES_BEFORE_ADVICE = 4
};

static const struct host {
    const char *file; /* a pattern for the name of its program or library */
    const char *advice;
} hosts[] = {
    {"llvmjit.so", "PostgreSQL names its JIT code only if the server, or a superuser's connection, "
                   "starts with -c jit_debugging_support=on"},
    {"lli*", "JITLink names its code only if that has debug information (clang -g); "
             "--jit-linker=rtdyld always does"},
};

struct llvm {
    struct source source;
    const struct host *host;
    unsigned nameless_samples;
};

static void watch_for_nameless(struct source *source, const struct snapshot *snapshot G_GNUC_UNUSED,
                               struct walk *walk)
{
    struct llvm *self = (struct llvm *)source;
    for (size_t i = 0; i < walk->depth && self->nameless_samples < SAMPLES_BEFORE_ADVICE; i++) {
        if (((const struct code_site *)walk->frames[i].site)->module->is_table_alone) {
            if (++self->nameless_samples == SAMPLES_BEFORE_ADVICE)
                source_notice(source, "%s", self->host->advice);
            return;
        }
    }
}

static bool open_host(struct source *source)
{
    struct llvm *self = (struct llvm *)source;
    g_autofree char *name = g_path_get_basename(source->library->module->path);
    for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++)
        if (g_pattern_match_simple(hosts[i].file, name))
            self->host = &hosts[i];
    return self->host;
}

const struct source_type llvm_source = {
    .size = sizeof(struct llvm),
    .open = open_host,
    .weave = watch_for_nameless,
};
