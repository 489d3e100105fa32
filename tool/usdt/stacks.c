#include "usdt/stacks.h"

#include "base/text.h"
#include "code/code.h"

enum {
    MAX_FOLDED = 16 << 10 /* bytes, so that a record has room for its other arguments */
};

static const char *frame_name(const struct code_site *site, GStringChunk *names)
{
    if (rule_interrupts(&site->site.rule))
        return "[signal]";
    struct module *module = site->module;
    if (!module->frame_ids)
        module->frame_ids = g_hash_table_new(NULL, NULL);
    char *name = g_hash_table_lookup(module->frame_ids, GSIZE_TO_POINTER(site->address));
    if (!name) {
        g_autofree char *found =
            module->ops->name ? module->ops->name(module, site->address) : NULL;
        if (!found)
            found = module_label(module, site->address);
        g_autofree char *printable = text_printable(found, -1);
        name = g_string_chunk_insert_const(names, g_strdelimit(printable, ";", ':'));
        g_hash_table_insert(module->frame_ids, GSIZE_TO_POINTER(site->address), name);
    }
    return name;
}

static const char *name_at(const struct walk *walk, size_t depth, GStringChunk *names)
{
    return frame_name((const struct code_site *)walk->frames[depth].site, names);
}

void fold_walk(const struct walk *walk, GStringChunk *names, GString *folded)
{
    size_t depth = 0;
    for (size_t size = 0; depth < walk->depth; depth++)
        if ((size += strlen(name_at(walk, depth, names)) + 1) > MAX_FOLDED)
            break;
    enum outcome outcome = depth < walk->depth ? OUTCOME_TOO_DEEP : walk->outcome;
    g_string_truncate(folded, 0);
    if (outcome != OUTCOME_OK)
        g_string_printf(folded, INCOMPLETE_PREFIX "%s]", outcome_reason(outcome));
    while (depth-- > 0)
        g_string_append(folded->len ? g_string_append_c(folded, ';') : folded,
                        name_at(walk, depth, names));
}
