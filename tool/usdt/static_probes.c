/*
 * The kernel turns each site of a probe into a trap, for the recorded processes alone, and runs
 * on_hit (probes.bpf.c) there. attacher.c sees to that. Here the hits are read from their ring,
 * in step with the processes' mappings, so that a hit's stack is unwound with the code of its time.
 * The engine's unwinder belongs to another thread, so this one has its own.
 */
#include "usdt/static_probes.h"
#include "base/clock.h"
#include "jit/sources.h"
#include "spans/pairs.h"
#include "usdt/arguments.h"
#include "usdt/attacher.h"
#include "usdt/follower.h"
#include "usdt/stacks.h"

enum {
    RING_SIZE = 32 << 20,
    LARGEST_COPY = 512 << 10,
    CHUNK_SIZE = 16 << 10,
};

extern const struct bpf_image probes_bpf;

struct probed_process {
    struct pairs *pairs; /* NULL until its first hit */
    GHashTable *losses;  /* a tid to how many hits, of any thread, were lost before its last */
    pid_t pid;
};

struct static_probes {
    struct diagnostics *diagnostics;
    struct bpf_programs programs;
    struct probe_sites *sites;
    struct attacher *attacher;
    struct follower *follower;
    uint64_t counted_losses;
    GStringChunk *cut_texts;

    /* For stacks; `unwinder` is NULL unless they are wanted. */
    struct unwinder *unwinder;
    struct stack_folder *folder;
};

static void executed(void *context, void *state G_GNUC_UNUSED, struct process thread)
{
    struct static_probes *self = context;
    if (self->unwinder)
        unwinder_forget(self->unwinder, thread.pid);
}

static void *started(void *context, struct process id, void *parent)
{
    struct static_probes *self = context;
    struct probed_process *process = g_new(struct probed_process, 1);
    *process = (struct probed_process){.losses = g_hash_table_new(NULL, NULL), id.pid};
    if (self->unwinder && parent)
        unwinder_forked(self->unwinder, id, ((struct probed_process *)parent)->pid);
    return process;
}

static void ended(void *context, void *state)
{
    struct probed_process *process = state;
    if (process->pairs) {
        pairs_finish(process->pairs);
        pairs_free(process->pairs);
    }
    executed(context, state, (struct process){process->pid});
    g_hash_table_unref(process->losses);
    g_free(process);
}

static void mapped(void *context, void *state G_GNUC_UNUSED, struct process thread,
                   const struct mapping *mapping, uint64_t time)
{
    struct static_probes *self = context;
    if (self->unwinder)
        unwinder_mapped(self->unwinder, thread, mapping, time);
}

static void read_mappings(void *context, void *state G_GNUC_UNUSED, struct process thread)
{
    struct static_probes *self = context;
    if (self->unwinder)
        unwinder_missed_mappings(self->unwinder, thread);
}

static usp_fxt_arg stack_argument(struct static_probes *self, const struct copy_record *copy,
                                  const struct snapshot *snapshot)
{
    g_auto(WalkResult) result = unwinder_unwind(self->unwinder, snapshot, NULL);
    g_free(unwinder_take_notice(self->unwinder));
    if (result.stack->outcome == OUTCOME_COPY_TOO_SHORT)
        bpf_programs_reach_further(&self->programs, copy);
    return (usp_fxt_arg){usp_fxt_text("stack"), USP_FXT_STRING,
                         .value.s = usp_fxt_text(stack_folder_fold(self->folder, result.stack))};
}

/* A start and an end with a loss between them may be halves of different pairs. */
static void notice_losses(struct probed_process *process, const struct hit_record *hit)
{
    void *tid = GUINT_TO_POINTER(hit->copy.header.tid);
    if (GPOINTER_TO_SIZE(g_hash_table_lookup(process->losses, tid)) == hit->earlier_losses)
        return;
    g_hash_table_insert(process->losses, tid, GSIZE_TO_POINTER(hit->earlier_losses));
    pairs_interrupt(process->pairs, hit->copy.header.tid);
}

static void write_hit(void *context, const struct copy_record *copy, struct snapshot *snapshot)
{
    struct static_probes *self = context;
    const struct hit_record *hit = (const struct hit_record *)copy;
    struct probed_process *process = follower_state(self->follower, snapshot->pid);
    if (!process) {
        diagnostics_lose(self->diagnostics, LOST_HITS_UNFOLLOWED, 1);
        return;
    }
    if (!process->pairs)
        process->pairs = pairs_new(self->diagnostics->shared_writer);
    notice_losses(process, hit);

    struct probe_site *site = probe_sites_get(self->sites, copy->event);
    usp_fxt_arg arguments[MAX_OPERANDS + 1];
    usp_fxt_record event = {USP_FXT_INSTANT,
                            .time = snapshot->time,
                            .pid = snapshot->pid,
                            .tid = snapshot->tid,
                            .category = usp_fxt_text(site->provider),
                            .name = usp_fxt_text(site->name),
                            .args = arguments,
                            .arg_count = site->arguments.count};
    hit_arguments(site, hit, snapshot->stack, self->cut_texts, arguments);
    if (self->unwinder)
        arguments[event.arg_count++] = stack_argument(self, copy, snapshot);
    pairs_add_hit(process->pairs, &event);
    g_string_chunk_clear(self->cut_texts);
}

static void write_hits_until(void *context, uint64_t time)
{
    struct static_probes *self = context;
    bpf_ring_drain(&self->programs.ring, time, write_hit, self);
}

uint64_t static_probes_run(struct static_probes *self)
{
    struct engine *engine = follower_engine(self->follower);
    uint64_t now = clock_now(), due = engine->ops->run(engine);
    write_hits_until(self, now);

    uint64_t lost = __atomic_load_n(&self->programs.controls->lost, __ATOMIC_RELAXED);
    if (lost > self->counted_losses)
        diagnostics_lose(self->diagnostics, LOST_HITS_RING_FULL, lost - self->counted_losses);
    self->counted_losses = lost;
    diagnostics_lose(self->diagnostics, LOST_HITS_OF_CHILD,
                     attacher_take_blind_time(self->attacher, BLIND_TO_PROCESS));
    diagnostics_lose(self->diagnostics, LOST_HITS_OF_LIBRARY,
                     attacher_take_blind_time(self->attacher, BLIND_TO_LIBRARY));
    for (char *line; (line = attacher_next_warning(self->attacher)); g_free(line))
        diagnostics_warn(self->diagnostics, 0, "%s", line);
    return due;
}

void static_probes_start(struct static_probes *self)
{
    struct engine *engine = follower_engine(self->follower);
    engine->ops->start(engine);
    attacher_start(self->attacher);
}

void static_probes_add(struct static_probes *self, pid_t pid)
{
    struct engine *engine = follower_engine(self->follower);
    if (engine->ops->add(engine, (struct process){pid, pid}, NULL))
        attacher_add(self->attacher, pid);
}

void static_probes_finish(struct static_probes *self)
{
    static_probes_run(self);
    g_clear_pointer(&self->follower, follower_free);
    g_clear_pointer(&self->attacher, attacher_free);
}

uint64_t static_probes_matched(const struct static_probes *self)
{
    return probe_sites_matched(self->sites);
}

struct static_probes *static_probes_new(const struct capture_plan *plan, const char *patterns,
                                        bool with_stacks, struct diagnostics *diagnostics,
                                        GError **error)
{
    enum link_kind links = link_kind_here();
    struct bpf_request request = {STATIC_PROBES_USER, &probes_bpf, .ring_size = RING_SIZE,
                                  .attach_type = link_attach_type(links)};
    struct bpf_programs programs;
    if (!bpf_programs_load(&programs, &request, error))
        return NULL;
    programs.controls->largest_copy = LARGEST_COPY;
    bpf_programs_wake_at(&programs, NEVER);

    struct static_probes *self = g_new0(struct static_probes, 1);
    self->diagnostics = diagnostics;
    self->programs = programs;
    self->sites = probe_sites_new(&self->programs, patterns, with_stacks);
    self->cut_texts = g_string_chunk_new(CHUNK_SIZE);
    self->unwinder = with_stacks ? unwinder_new(all_source_types()) : NULL;
    self->folder = stack_folder_new();
    struct follower_client client = {self,   started,       ended,           executed,
                                     mapped, read_mappings, write_hits_until};
    if ((self->follower = follower_new(plan, client, false, error)) &&
        (self->attacher = attacher_new(plan, &self->programs, self->sites, links, error)))
        return self;
    static_probes_free(self);
    return NULL;
}

void static_probes_free(struct static_probes *self)
{
    g_clear_pointer(&self->attacher, attacher_free);
    g_clear_pointer(&self->follower, follower_free);
    probe_sites_free(self->sites);
    bpf_programs_unload(&self->programs);
    g_string_chunk_free(self->cut_texts);
    stack_folder_free(self->folder);
    g_clear_pointer(&self->unwinder, unwinder_free);
    g_free(self);
}
