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
    struct writer_thread *writer_thread;
    struct timeline *timeline; /* or NULL */
    struct stack_table *stacks;
    GHashTable *uncounted; /* or NULL */
    struct mapped_files *files;
    GHashTable *targets; /* by pid */
    struct stats stats;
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

static struct walk_result unwind(struct sink *sink, const struct snapshot *snapshot)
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
    for (GPtrArray *notices = target->code->space.context.notices; notices->len > 0;
         g_ptr_array_remove_index(notices, 0))
        stats_notice(&self->stats, "%s", (const char *)notices->pdata[0]);
    return (struct walk_result){
        .outcome = self->walk.outcome,
        .lacked_register = self->walk.lacked_register,
        .needs_pause = self->walk.needs_pause,
        .has_generated_code = target->code->space.sources.has_generated_code,
        .span = is_live ? span_of(&self->walk) : 0,
        .wanted = code_versions_wanted(&target->code->versions),
        .recipe = source_set_recipe(&target->code->space.sources),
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
    struct writer_message message = {MESSAGE_SAMPLE, .sample = *sample};
    if (self->uncounted) {
        if (!g_hash_table_remove(self->uncounted, GINT_TO_POINTER(sample->thread.tid)))
            return;
        message.sample.weight = 1;
    }
    if (writer_thread_is_behind(self->writer_thread)) {
        stats_lose(&self->stats, "writing fell behind", message.sample.weight);
        return;
    }
    self->stats.samples += message.sample.weight;
    self->stats.outcomes[sample->stack->outcome] += message.sample.weight;
    stack_ref(sample->stack);
    writer_thread_add(self->writer_thread, message);
}

static void lost(struct sink *sink, const char *reason, uint64_t samples)
{
    stats_lose(&((struct pipeline *)sink)->stats, reason, samples);
}

static void thread_named(struct sink *sink, struct process thread, const char *name)
{
    struct pipeline *self = (struct pipeline *)sink;
    GHashTable *threads = find_target(self, thread)->threads;
    if (name && g_strcmp0(g_hash_table_lookup(threads, GINT_TO_POINTER(thread.tid)), name) != 0)
        writer_thread_add(
            self->writer_thread,
            (struct writer_message){MESSAGE_THREAD_NAME,
                                    .thread = {thread.pid, thread.tid, g_strdup(name)}});
    g_hash_table_insert(threads, GINT_TO_POINTER(thread.tid), g_strdup(name));
}

static void thread_started(struct sink *sink, struct process thread, pid_t parent_pid)
{
    struct pipeline *self = (struct pipeline *)sink;
    const struct target *parent = g_hash_table_lookup(self->targets, GINT_TO_POINTER(parent_pid));
    if (parent && parent_pid != thread.pid) {
        executed(sink, thread); /* in case the id is one that we knew */
        address_space_inherit(&find_target(self, thread)->code->space, &parent->code->space);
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
    struct address_space *space = &find_target((struct pipeline *)sink, thread)->code->space;
    space->context.process = thread;
    address_space_map(space, mapping, time);
}

static void missed_mappings(struct sink *sink, pid_t pid)
{
    GHashTableIter targets;
    g_hash_table_iter_init(&targets, ((struct pipeline *)sink)->targets);
    for (void *key, *target; g_hash_table_iter_next(&targets, &key, &target);)
        if (!pid || GPOINTER_TO_INT(key) == pid)
            address_space_read(&((struct target *)target)->code->space, clock_now());
}

struct pipeline *pipeline_new(void)
{
    struct pipeline *self = g_new0(struct pipeline, 1);
    self->sink = (struct sink){unwind,       keep_stack,   count,    lost,   thread_started,
                               thread_named, thread_ended, executed, mapped, missed_mappings};
    source_types_guess_recipe(code_sources, &self->first_recipe);
    self->sink.first_recipe = &self->first_recipe;
    self->stacks = stack_table_new();
    self->files = mapped_files_new();
    self->targets = g_hash_table_new_full(NULL, NULL, NULL, free_target);
    stats_init(&self->stats);
    return self;
}

void pipeline_free(struct pipeline *self)
{
    g_hash_table_unref(self->targets);
    stack_table_free(self->stacks);
    mapped_files_free(self->files);
    stats_clear(&self->stats);
    g_free(self);
}

void pipeline_connect(struct pipeline *self, struct writer_thread *writer_thread)
{
    self->writer_thread = writer_thread;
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
    json_object_clear(self->stats.lost_in_file);
}

struct sink *pipeline_sink(struct pipeline *self)
{
    return &self->sink;
}

struct stats *pipeline_stats(struct pipeline *self)
{
    return &self->stats;
}

void pipeline_prepare(struct pipeline *self, struct process process)
{
    code_map_prepare(find_target(self, process)->code);
}
