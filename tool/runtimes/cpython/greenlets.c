#include "runtimes/cpython/greenlets.h"

#include "base/ranges.h"
#include "elf/elf_module.h"
#include "elf/function_pieces.h"

/* UserGreenlet::inner_bootstrap(), in greenlet 3 and 2. */
static const char *const roots[] = {
    "_ZN8greenlet12UserGreenlet15inner_bootstrapEP9_greenletP7_object",
    ("_ZN8greenlet12UserGreenlet15inner_bootstrapERNS_4refs14_OwnedGreenletI9_greenletXadL_ZNS1_"
     "15GreenletCheckerEPvEEEERNS1_14OwnedReferenceI7_objectXadL_ZNS1_11NoOpCheckerES4_EEEE"),
};

static bool is_greenlet(const struct module *module)
{
    const char *name = module->kind == FRAME_NATIVE ? strrchr(module->path, '/') : NULL;
    return name && (g_str_has_prefix(name, "/_greenlet.") || g_str_has_prefix(name, "/greenlet."));
}

static bool add_function(struct module *library, const char *name, GArray *ranges)
{
    uint64_t entry = elf_module_symbol(library, name);
    if (!entry)
        return false;
    g_autoptr(GArray) pieces = function_pieces(library, entry);
    g_array_append_vals(ranges, pieces->data, pieces->len);
    ranges_sort(ranges);
    return pieces->len > 0;
}

void greenlets_clear(struct greenlets *self)
{
    g_clear_pointer(&self->library, module_unref);
    g_clear_pointer(&self->root, g_array_unref);
    g_clear_pointer(&self->switching, g_array_unref);
}

/* slp_switch() moves the stack pointer, so a walk from there may miss its caller. */
static void learn(struct greenlets *self, struct module *library)
{
    greenlets_clear(self);
    *self = (struct greenlets){module_ref(library), g_array_new(FALSE, FALSE, sizeof(struct range)),
                               g_array_new(FALSE, FALSE, sizeof(struct range))};
    for (size_t i = 0; i < G_N_ELEMENTS(roots); i++)
        add_function(library, roots[i], self->root);
    if (self->root->len == 0 || !add_function(library, "slp_switch", self->switching) ||
        !add_function(library, "_ZN8greenlet8Greenlet13g_switchstackEv", self->switching))
        g_array_set_size(self->switching, 0);
}

static enum greenlet_cut judge(struct greenlets *self, const struct code_site *site)
{
    if (site->module != self->library)
        learn(self, site->module);
    if (ranges_find(self->root, site->address))
        return GREENLET_AT_ROOT;
    return self->switching->len == 0 || ranges_find(self->switching, site->address)
               ? GREENLET_IN_DOUBT
               : GREENLET_NO_CUT;
}

enum greenlet_cut greenlets_cut(struct greenlets *self, struct walk *walk)
{
    const struct module *other = NULL;
    for (size_t i = 0; i < walk->depth; i++) {
        const struct code_site *site = (const struct code_site *)walk->frames[i].site;
        if (site->module == other || !is_greenlet(site->module)) {
            other = site->module;
            continue;
        }
        enum greenlet_cut cut = judge(self, site);
        if (cut != GREENLET_NO_CUT) {
            walk->depth = i + 1;
            walk->outcome = cut == GREENLET_AT_ROOT ? OUTCOME_OK : OUTCOME_RUNTIME_IN_FLUX;
            return cut;
        }
    }
    return GREENLET_NO_CUT;
}
