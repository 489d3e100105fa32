#include "runtimes/unported.h"

const struct allocator unported_allocator = {"the runtime's own heap",
                                             .refusal = "unspool does not read it on arm64"};

bool unported_open(struct source *source, const struct runtime *runtime, const char *file,
                   const char *symbol)
{
    g_autofree char *name = g_path_get_basename(source->library->module->path);
    if (!strstr(name, file) || !source_symbol(source, symbol))
        return false;
    source_notice(source, "%s %s", runtime->name, runtime->refusal);
    return true;
}

/* Such code need not keep to the conventions that inference relies on. */
bool unported_unwind(struct source *source, struct code_site *site,
                     const struct code_reader *reader G_GNUC_UNUSED)
{
    return site->module->kind == FRAME_JIT || site->module == source->library->module;
}
