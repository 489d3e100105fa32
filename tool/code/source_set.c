#include "code/source_set.h"

#include "elf/elf_module.h"

static void free_source(struct source *source)
{
    range_map_clear(&source->map);
    code_unref(source->library);
    g_free(source);
}

static void close_source(void *element)
{
    struct source *source = element;
    if (source->type->close)
        source->type->close(source);
    free_source(source);
}

void source_set_init(struct source_set *set, struct process_context *context,
                     const struct source_type *const *types)
{
    *set = (struct source_set){context, types, g_ptr_array_new_with_free_func(close_source),
                               g_ptr_array_new_with_free_func((GDestroyNotify)code_unref)};
}

void source_set_clear(struct source_set *set)
{
    g_ptr_array_unref(set->open);
    g_ptr_array_unref(set->unsearched);
    g_free(set->recipe);
}

void source_set_consider(struct source_set *set, struct code *mapped)
{
    if (mapped->module->kind == FRAME_JIT)
        set->has_generated_code = true;
    else
        g_ptr_array_add(set->unsearched, code_ref(mapped));
}

static size_t rank_of(const struct source_set *set, const struct source_type *type)
{
    size_t rank = 0;
    while (set->types[rank] != type)
        rank++;
    return rank;
}

void source_set_open(struct source_set *set, const struct source_type *type, struct code *library)
{
    guint place = 0;
    for (guint i = 0; i < set->open->len; i++) {
        const struct source *other = source_set_at(set, i);
        if (other->type == type && (type->is_process_wide || code_is_same(other->library, library)))
            return;
        place += rank_of(set, other->type) <= rank_of(set, type);
    }
    struct source *source = g_malloc0(type->size);
    *source = (struct source){
        .type = type, .library = code_ref(library), .has_new_recipe = type->add_recipe};
    range_map_init(&source->map, set->context);
    source->map.source = source;
    if (type->open(source))
        g_ptr_array_insert(set->open, (gint)place, source);
    else
        free_source(source);
}

static void close_unloaded(struct source_set *set)
{
    for (guint i = set->open->len; i-- > 0;) {
        if (source_set_at(set, i)->library->map)
            continue;
        g_ptr_array_remove_index(set->open, i);
        g_clear_pointer(&set->recipe, g_free);
    }
}

static bool embeds_code(const struct source_set *set, const struct code *library)
{
    for (const struct source_type *const *type = set->types; *type; type++)
        if ((*type)->embeds_code && (*type)->embeds_code(library->module))
            return true;
    return false;
}

static bool emits_spans(const struct code *library)
{
    return elf_find_section(elf_module_handle(library->module), ".note.unspool.trace");
}

/* Most programs generate no code, and their symbol tables need not be searched for registries. */
static void search_libraries(struct source_set *set)
{
    for (guint i = set->unsearched_from; !set->may_have_spans && i < set->unsearched->len; i++)
        set->may_have_spans = emits_spans(set->unsearched->pdata[i]);
    for (guint i = set->unsearched_from; !set->has_generated_code && i < set->unsearched->len; i++)
        set->has_generated_code = embeds_code(set, set->unsearched->pdata[i]);
    for (guint i = set->has_generated_code ? 0 : set->unsearched_from; i < set->unsearched->len;
         i++) {
        struct code *library = set->unsearched->pdata[i];
        for (const struct source_type *const *type = set->types; library->map && *type; type++)
            if ((*type)->is_interpreter ? i >= set->unsearched_from : set->has_generated_code)
                source_set_open(set, *type, library);
    }
    if (set->has_generated_code)
        g_ptr_array_set_size(set->unsearched, 0);
    set->unsearched_from = set->unsearched->len;
}

guint source_set_useful(const struct source_set *set)
{
    for (guint i = 0; i < set->open->len; i++)
        if (source_set_at(set, i)->supersedes_rest)
            return i + 1;
    return set->open->len;
}

bool source_set_has_fleeting_code(const struct source_set *set)
{
    bool is_kept = false;
    for (guint i = 0; i < set->open->len; i++) {
        const struct source *source = source_set_at(set, i);
        if (!source->keeps_code && range_map_first(&source->map, 0, UINT64_MAX))
            return set->has_generated_code;
        is_kept |= source->keeps_code;
    }
    return set->has_generated_code && !is_kept;
}

void source_set_poll(struct source_set *set)
{
    if (!set->is_held)
        close_unloaded(set);
    source_set_poll_in_walk(set);
}

void source_set_poll_in_walk(struct source_set *set)
{
    search_libraries(set);
    set->context->polls++;
    for (guint i = 0; i < source_set_useful(set); i++) {
        struct source *source = source_set_at(set, i);
        if (source->type->poll)
            source->type->poll(source);
    }
}

void source_set_advance(struct source_set *set, uint64_t time)
{
    set->context->time = time;
    for (guint i = 0; i < set->open->len; i++) {
        struct source *source = source_set_at(set, i);
        if (source->type->advance)
            source->type->advance(source);
    }
}

void source_set_weave(struct source_set *set, const struct snapshot *snapshot, struct walk *walk)
{
    for (guint i = 0; i < set->open->len; i++) {
        struct source *source = source_set_at(set, i);
        if (source->type->weave)
            source->type->weave(source, snapshot, walk);
    }
    /*
     * Only spans ask for tasks, which make a sample larger and equal stacks differ. But whoever
     * stops threads may learn of a new library a second late.
     */
    if (!set->may_have_spans && !snapshot_is_live(snapshot))
        walk->task = 0;
}

char *source_set_name_thread(struct source_set *set, const struct thread_clues *clues)
{
    char *name = NULL;
    for (guint i = 0; !name && i < set->open->len; i++) {
        struct source *source = source_set_at(set, i);
        if (source->type->name_thread)
            name = source->type->name_thread(source, clues);
    }
    return name;
}

uint64_t source_set_heap_size(struct source_set *set)
{
    uint64_t bytes = 0;
    for (guint i = 0; i < set->open->len; i++) {
        struct source *source = source_set_at(set, i);
        if (source->type->heap_size)
            bytes += source->type->heap_size(source);
    }
    return bytes;
}

const struct recipe *source_set_recipe(struct source_set *set)
{
    for (guint i = 0; i < set->open->len; i++)
        if (source_set_at(set, i)->has_new_recipe)
            g_clear_pointer(&set->recipe, g_free);
    if (set->recipe)
        return set->recipe;
    for (guint i = 0; i < set->open->len; i++) {
        struct source *source = source_set_at(set, i);
        source->has_new_recipe = false;
        if (!source->type->add_recipe)
            continue;
        if (!set->recipe)
            set->recipe = g_new0(struct recipe, 1);
        source->type->add_recipe(source, set->recipe);
    }
    return set->recipe;
}

void source_types_guess_recipe(const struct source_type *const *types, struct recipe *recipe)
{
    *recipe = (struct recipe){0};
    for (; *types; types++)
        if ((*types)->guess_recipe)
            (*types)->guess_recipe(recipe);
}
