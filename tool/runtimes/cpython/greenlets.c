#include "runtimes/cpython/greenlets.h"

#include "code/source.h"

static bool is_greenlet(const struct module *module)
{
    const char *name = strrchr(module->path, '/');
    return name && (g_str_has_prefix(name, "/_greenlet.") || g_str_has_prefix(name, "/greenlet."));
}

bool cpython_cut_at_greenlet(struct walk *walk)
{
    const struct module *last = NULL;
    for (size_t i = 0; i < walk->depth; i++) {
        const struct module *module = ((const struct code_site *)walk->frames[i].site)->module;
        if (module != last && module->kind == FRAME_NATIVE && is_greenlet(module)) {
            walk->depth = i + 1;
            walk->outcome = OUTCOME_RUNTIME_IN_FLUX;
            return true;
        }
        last = module;
    }
    return false;
}
