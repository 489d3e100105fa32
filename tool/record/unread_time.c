#include "record/unread_time.h"

#include "elf/elf_module.h"
#include "runtimes/runtime.h"

enum {
    FAIR_SHARE = 20, /* one part in */
    FEWEST_SAMPLES = 10,
    MAX_FILES = 256, /* each holds a descriptor */
};

/* Idle threads must not hide one that is busy, so running time is also counted on its own. */
struct tally {
    uint64_t all, running;
};

struct file {
    const struct runtime *runtime; /* NULL in most */
    GArray *ranges;
};

struct unread_time {
    struct tally total;
    GHashTable *files;   /* a module, once it has been in a sample, to its struct file */
    GHashTable *tallies; /* by runtime */
};

static void free_file(void *file)
{
    g_array_unref(((struct file *)file)->ranges);
    g_free(file);
}

struct unread_time *unread_time_new(void)
{
    struct unread_time *self = g_new0(struct unread_time, 1);
    self->files = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)module_unref, free_file);
    self->tallies = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return self;
}

void unread_time_free(struct unread_time *self)
{
    g_hash_table_unref(self->files);
    g_hash_table_unref(self->tallies);
    g_free(self);
}

static const struct file *examine(struct unread_time *self, struct module *module)
{
    if (module->kind != FRAME_NATIVE || !module_is_elf(module))
        return NULL;
    struct file *file = g_hash_table_lookup(self->files, module);
    if (file)
        return file;
    file = g_new(struct file, 1);
    *file = (struct file){.ranges = g_array_new(FALSE, FALSE, sizeof(struct range))};
    FOR_EACH_RUNTIME (runtime) {
        if (!runtime->find_unread_code || file->runtime)
            continue;
        runtime->find_unread_code(module, file->ranges);
        file->runtime = file->ranges->len > 0 ? runtime : NULL;
    }
    if (g_hash_table_size(self->files) >= MAX_FILES)
        g_hash_table_remove_all(self->files);
    g_hash_table_insert(self->files, module_ref(module), file);
    return file;
}

/* The innermost, or NULL. */
static const struct runtime *find_interpreter(struct unread_time *self, const struct stack *stack)
{
    const struct file *file = NULL;
    for (uint32_t depth = 0; depth < stack->depth; depth++) {
        const struct location *frame = &stack->frames[depth];
        if (depth == 0 || frame->module != frame[-1].module)
            file = examine(self, frame->module);
        for (guint i = 0; file && i < file->ranges->len; i++)
            if (range_holds(g_array_index(file->ranges, struct range, i), frame->address))
                return file->runtime;
    }
    return NULL;
}

static void add(struct tally *tally, const struct sample *sample)
{
    tally->all += sample->weight;
    tally->running += sample->is_waiting ? 0 : sample->weight;
}

void unread_time_count(struct unread_time *self, const struct sample *sample)
{
    add(&self->total, sample);
    const struct runtime *runtime = find_interpreter(self, sample->stack);
    if (!runtime)
        return;
    if (!g_hash_table_contains(self->tallies, runtime))
        g_hash_table_insert(self->tallies, (void *)runtime, g_new0(struct tally, 1));
    add(g_hash_table_lookup(self->tallies, runtime), sample);
}

static bool is_fair_share(uint64_t part, uint64_t total)
{
    return part >= FEWEST_SAMPLES && part >= total / FAIR_SHARE;
}

void unread_time_report(struct unread_time *self, bool is_dump, struct stats *stats)
{
    FOR_EACH_RUNTIME (runtime) {
        const struct tally *tally = g_hash_table_lookup(self->tallies, runtime);
        if (tally && (is_dump || is_fair_share(tally->all, self->total.all) ||
                      is_fair_share(tally->running, self->total.running)))
            stats_notice(stats, "%s %s", runtime->name, runtime->refusal);
    }
    g_hash_table_remove_all(self->tallies);
    self->total = (struct tally){0};
}
