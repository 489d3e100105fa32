#include "usdt/stacks.h"

#include "base/text.h"

enum {
    MAX_FOLDED = 16 << 10, /* bytes, so that a record has room for its other arguments */
    MAX_REMEMBERED = 1024,
};

struct stack_folder {
    GHashTable *texts; /* by stack */
};

struct stack_folder *stack_folder_new(void)
{
    struct stack_folder *self = g_new(struct stack_folder, 1);
    self->texts = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)stack_unref, g_free);
    return self;
}

void stack_folder_free(struct stack_folder *self)
{
    g_hash_table_unref(self->texts);
    g_free(self);
}

static char *fold(const struct stack *stack)
{
    GString *folded = g_string_new(NULL);
    for (size_t i = 0; i < stack->depth; i++) {
        struct module *module = stack->frames[i].module;
        uint64_t address = stack->frames[i].address;
        g_autofree char *found = module->ops->name ? module->ops->name(module, address) : NULL;
        found = found ?: module_label(module, address);
        g_autofree char *name = g_strdelimit(text_printable(found, -1), ";", ':');
        bool fits = folded->len + strlen(name) < MAX_FOLDED;
        if (i > 0)
            g_string_prepend_c(folded, ';');
        g_string_prepend(folded, fits ? name : INCOMPLETE_PREFIX "too deep]");
        if (!fits)
            break;
    }
    return g_string_free(folded, FALSE);
}

const char *stack_folder_fold(struct stack_folder *self, struct stack *stack)
{
    char *text = g_hash_table_lookup(self->texts, stack);
    if (text)
        return text;
    if (g_hash_table_size(self->texts) == MAX_REMEMBERED)
        g_hash_table_remove_all(self->texts);
    g_hash_table_insert(self->texts, stack_ref(stack), text = fold(stack));
    return text;
}
