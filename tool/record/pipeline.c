#include "record/pipeline.h"

#include "base/clock.h"
#include "code/code_map.h"
#include "runtimes/runtimes.h"
#include "supervisor/repair.h"

struct target {
    struct code_map *code;
    GHashTable *threads; /* a tid to its name, which may be NULL */
};

struct pipeline {
    struct sink sink;
    struct scribe *scribe;
    struct timeline *timeline; /* or NULL */
    struct stack_table *stacks;
    GHashTable *uncounted; /* or NULL */
    struct files *files;
    GHashTable *targets; /* by pid */
    struct tally tally;
    struct recipe first_recipe;
    struct walk walk;
};

static void free_target(void *value)
{
    struct target *target = value;
    code_map_free(target->code);
    g_hash_table_unref(target->threads);
    g_free(target);
}

static struct target *find_target(struct pipeline *self, struct process process)
{
    struct target *target = g_hash_table_lookup(self->targets, GINT_TO_POINTER(process.pid));
    if (!target) {
        target = g_new(struct target, 1);
        *target = (struct target){code_map_new(process, self->files, code_sources),
                                  g_hash_table_new_full(NULL, NULL, NULL, g_free)};
        g_hash_table_insert(self->targets, GINT_TO_POINTER(process.pid), target);
    }
    return target;
}

static void executed(struct sink *sink, struct process thread)
{
    struct pipeline *self = (struct pipeline *)sink;
    struct target *target = find_target(self, thread);
    code_map_free(target->code);
    target->code = code_map_new(thread, self->files, code_sources);
}

static uint64_t span_of(const struct walk *walk)
{
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (size_t i = 0; i < walk->depth; i++) {
        lowest = MIN(lowest, walk->frames[i].sp);
        highest = MAX(highest, walk->frames[i].sp);
    }
    return walk->depth ? highest - lowest : 0;
}

static struct verdict unwind(struct sink *sink, const struct snapshot *snapshot)
{
    struct pipeline *self = (struct pipeline *)sink;
    struct process thread = {snapshot->pid, snapshot->tid};
    struct target *target = find_target(self, thread);
    bool is_live = snapshot_is_live(snapshot);
    if (is_live && snapshot->registers.known && code_map_is_outdated(target->code, thread.tid))
        executed(sink, thread);
    struct snapshot own = *snapshot;
    repair_snapshot(&own);
    code_map_walk(target->code, &own, &self->walk);
    for (GPtrArray *notices = target->code->layout.space.notices; notices->len > 0;
         g_ptr_array_remove_index(notices, 0))
        tally_notice(&self->tally, "%s", (const char *)notices->pdata[0]);
    return (struct verdict){
        .outcome = self->walk.outcome,
        .lacked_register = self->walk.lacked_register,
        .needs_pause = self->walk.needs_pause,
        .has_generated_code = target->code->layout.sources.has_generated_code,
        .span = is_live ? span_of(&self->walk) : 0,
        .wanted = lineup_wanted(&target->code->lineup),
        .recipe = source_set_recipe(&target->code->layout.sources),
    };
}

static struct stack *keep_stack(struct sink *sink, const struct kernel_stack *kernel)
{
    struct pipeline *self = (struct pipeline *)sink;
    return stack_table_intern(self->stacks, &self->walk, kernel);
}

static void count(struct sink *sink, const struct sample *sample)
{
    struct pipeline *self = (struct pipeline *)sink;
    struct note note = {NOTE_SAMPLE, .sample = *sample};
    if (self->uncounted) {
        if (!g_hash_table_remove(self->uncounted, GINT_TO_POINTER(sample->thread.tid)))
            return;
        note.sample.weight = 1;
    }
    if (scribe_is_swamped(self->scribe)) {
        tally_lose(&self->tally, "writing fell behind", note.sample.weight);
        return;
    }
    self->tally.samples += note.sample.weight;
    self->tally.outcomes[sample->stack->outcome] += note.sample.weight;
    stack_ref(sample->stack);
    scribe_add(self->scribe, note);
}

static void lost(struct sink *sink, const char *reason, uint64_t samples)
{
    tally_lose(&((struct pipeline *)sink)->tally, reason, samples);
}

static void thread_named(struct sink *sink, struct process thread, const char *name)
{
    struct pipeline *self = (struct pipeline *)sink;
    GHashTable *threads = find_target(self, thread)->threads;
    if (name && g_strcmp0(g_hash_table_lookup(threads, GINT_TO_POINTER(thread.tid)), name) != 0)
        scribe_add(self->scribe, (struct note){NOTE_THREAD_NAME,
                                               .thread = {thread.pid, thread.tid, g_strdup(name)}});
    g_hash_table_insert(threads, GINT_TO_POINTER(thread.tid), g_strdup(name));
}

static void thread_started(struct sink *sink, struct process thread, pid_t parent_pid)
{
    struct pipeline *self = (struct pipeline *)sink;
    const struct target *parent = g_hash_table_lookup(self->targets, GINT_TO_POINTER(parent_pid));
    if (parent && parent_pid != thread.pid) {
        executed(sink, thread); /* in case the id is one that we knew */
        layout_inherit(&find_target(self, thread)->code->layout, &parent->code->layout);
    }
    if (self->timeline && thread.tid == thread.pid)
        timeline_follow(self->timeline, thread.pid);
    g_autofree char *name = process_thread_name(&thread);
    if (!name && parent)
        name = g_strdup(g_hash_table_lookup(parent->threads, GINT_TO_POINTER(parent_pid)));
    thread_named(sink, thread, name);
}

static void thread_ended(struct sink *sink, struct process thread)
{
    struct pipeline *self = (struct pipeline *)sink;
    GHashTable *threads = find_target(self, thread)->threads;
    g_hash_table_remove(threads, GINT_TO_POINTER(thread.tid));
    if (g_hash_table_size(threads) == 0)
        g_hash_table_remove(self->targets, GINT_TO_POINTER(thread.pid));
}

static void mapped(struct sink *sink, struct process thread, const struct mapping *mapping,
                   uint64_t time)
{
    struct layout *layout = &find_target((struct pipeline *)sink, thread)->code->layout;
    layout->space.process = thread;
    layout_map(layout, mapping, time);
}

static void missed_mappings(struct sink *sink, pid_t pid)
{
    GHashTableIter targets;
    g_hash_table_iter_init(&targets, ((struct pipeline *)sink)->targets);
    for (void *key, *target; g_hash_table_iter_next(&targets, &key, &target);)
        if (!pid || GPOINTER_TO_INT(key) == pid)
            layout_read(&((struct target *)target)->code->layout, clock_now());
}

struct pipeline *pipeline_new(void)
{
    struct pipeline *self = g_new0(struct pipeline, 1);
    self->sink = (struct sink){unwind,       keep_stack,   count,    lost,   thread_started,
                               thread_named, thread_ended, executed, mapped, missed_mappings};
    source_types_guess_recipe(code_sources, &self->first_recipe);
    self->sink.first_recipe = &self->first_recipe;
    self->stacks = stack_table_new();
    self->files = files_new();
    self->targets = g_hash_table_new_full(NULL, NULL, NULL, free_target);
    tally_init(&self->tally);
    return self;
}

void pipeline_free(struct pipeline *self)
{
    g_hash_table_unref(self->targets);
    stack_table_free(self->stacks);
    files_free(self->files);
    tally_clear(&self->tally);
    g_free(self);
}

void pipeline_connect(struct pipeline *self, struct scribe *scribe)
{
    self->scribe = scribe;
}

void pipeline_inform(struct pipeline *self, struct timeline *timeline)
{
    self->timeline = timeline;
}

void pipeline_count_only_once(struct pipeline *self, GHashTable *tids)
{
    self->uncounted = tids;
}

void pipeline_next_file(struct pipeline *self)
{
    json_object_clear(self->tally.lost_in_file);
}

struct sink *pipeline_sink(struct pipeline *self)
{
    return &self->sink;
}

struct tally *pipeline_tally(struct pipeline *self)
{
    return &self->tally;
}

void pipeline_prepare(struct pipeline *self, struct process process)
{
    code_map_prepare(find_target(self, process)->code);
}
