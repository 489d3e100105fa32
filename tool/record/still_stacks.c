#include "record/still_stacks.h"

#include "code/code.h"

struct place {
    struct module *module;
    uint64_t address;
    bool is_signal;
};

struct still_stack {
    uint32_t given_id, id, file;
    enum outcome outcome;
    bool inferred;
    size_t depth;
    struct kernel_stack kernel; /* owns its addresses */
    struct place places[];
};

struct still_stacks {
    struct catalog *catalog;
    GHashTable *stacks; /* by key_of() */
    struct walk walk;
};

static void *key_of(pid_t tid, bool is_live)
{
    return GINT_TO_POINTER(is_live ? tid : -tid);
}

static void free_stack(void *value)
{
    struct still_stack *stack = value;
    for (size_t i = 0; i < stack->depth; i++)
        module_unref(stack->places[i].module);
    g_free((void *)stack->kernel.addresses);
    g_free(stack);
}

struct still_stacks *still_stacks_new(struct catalog *catalog)
{
    struct still_stacks *self = g_malloc0(sizeof *self);
    self->catalog = catalog;
    self->stacks = g_hash_table_new_full(NULL, NULL, NULL, free_stack);
    return self;
}

void still_stacks_free(struct still_stacks *self)
{
    g_hash_table_unref(self->stacks);
    g_free(self);
}

void still_stacks_keep(struct still_stacks *self, pid_t tid, bool is_live, const struct walk *walk,
                       const struct kernel_stack *kernel, uint32_t id)
{
    struct still_stack *stack = g_malloc(sizeof *stack + walk->depth * sizeof *stack->places);
    *stack = (struct still_stack){
        id, id, catalog_file(self->catalog), walk->outcome, walk->inferred, walk->depth};
    for (size_t i = 0; i < walk->depth; i++) {
        const struct code_site *site = (const struct code_site *)walk->frames[i].site;
        stack->places[i] = (struct place){module_ref(site->module), site->address,
                                          rule_interrupts(&site->site.rule)};
    }
    if (kernel) {
        stack->kernel = *kernel;
        stack->kernel.addresses = g_memdup2(kernel->addresses, kernel->depth * sizeof(uint64_t));
    }
    g_hash_table_insert(self->stacks, key_of(tid, is_live), stack);
}

void still_stacks_forget(struct still_stacks *self, pid_t tid)
{
    g_hash_table_remove(self->stacks, key_of(tid, true));
    g_hash_table_remove(self->stacks, key_of(tid, false));
}

static void catalog_again(struct still_stacks *self, struct still_stack *stack)
{
    g_autofree struct code_site *sites = g_new0(struct code_site, stack->depth);
    for (size_t i = 0; i < stack->depth; i++) {
        sites[i].site.rule.kind = stack->places[i].is_signal ? RULE_SIGNAL : RULE_NONE;
        sites[i].module = stack->places[i].module;
        sites[i].address = stack->places[i].address;
        self->walk.frames[i].site = &sites[i].site;
    }
    self->walk.depth = stack->depth;
    self->walk.outcome = stack->outcome;
    self->walk.inferred = stack->inferred;
    stack->id = catalog_stack(self->catalog, &self->walk, &stack->kernel);
    stack->file = catalog_file(self->catalog);
}

static struct still_stack *find(const struct still_stacks *self, void *key, uint32_t given_id)
{
    struct still_stack *stack = g_hash_table_lookup(self->stacks, key);
    return stack && stack->given_id == given_id ? stack : NULL;
}

uint32_t still_stacks_renew(struct still_stacks *self, pid_t tid, uint32_t id)
{
    struct still_stack *live = find(self, key_of(tid, true), id);
    struct still_stack *copied = find(self, key_of(tid, false), id), *stack = live ? live : copied;
    bool is_ambiguous = id == STACK_UNWRITTEN && live && copied;
    if (!stack || is_ambiguous)
        return id;
    if (stack->file != catalog_file(self->catalog) || stack->id == STACK_UNWRITTEN)
        catalog_again(self, stack);
    return stack->id;
}
