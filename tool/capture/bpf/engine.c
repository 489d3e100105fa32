/*
 * The bpf engine is the perf engine with a program of ours in place of the kernel's own sampling
 * (sampler.bpf.c). The program is attached to the events of the recorded threads, which their
 * children inherit, so it never runs for anybody else, and it goes when our descriptors do.
 *
 *   clock events   ->  mappings, tasks and switches  ->  a perf ring for each CPU  -+-  merged
 *   clock events   ->  on_tick    -+                                                |   by time
 *   switch events  ->  on_switch  -+-  copies of stacks  ->  one BPF ring  ---------+
 *
 * Switches matter only to --wall (offcpu.c).
 */
#include <bpf/bpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/error.h"
#include "capture/bpf/kernel_symbols.h"
#include "capture/bpf/offcpu.h"
#include "capture/bpf/programs.h"
#include "capture/bpf/recipe_table.h"
#include "capture/perf/base.h"

#define LONG_WALK (3 * MILLISECOND) /* as when a JIT has registered thousands of objects */

enum {
    LARGEST_COPY = 8 << 20,
    LARGEST_ASSISTED_COPY = 512 << 10, /* beyond it, a pause costs the thread less */
    USUAL_COPY = 32 << 10,
    PERIODS_FOR_NEW_CODE = 1000,
    NEW_CODE_BURST = 8,
    WALKS_FOR_MORE_BURST = 200, /* a pause costs precision, so it must spare more than that part */
    MOST_BURST = 32,
    CUTS_FOR_NEW_CODE = 8, /* of the samples that were taken before it could help */
    MIN_RING = 16 << 20,
    MAX_RING = 128 << 20,
    RECORDS_RING = 256 << 10,
    SWITCH_RECORDS_RING = 2 << 20,
};

extern const struct bpf_image sampler_bpf;

struct bpf_engine {
    struct perf_base base;
    struct bpf_programs programs;
    struct module *kernel;
    GHashTable *wanted; /* a pid to the struct wanted_list that the program has */
    struct recipe_table recipes;
    uint64_t drained_at, cpu_time_at_drain, walk_begun_at;
    uint64_t met_code_at, cuts_paid_at, whole_walks;

    /* For --wall. */
    struct perf_events switches;
    struct offcpu *offcpu;
};

static void set_wanted(struct bpf_engine *self, pid_t pid, const GArray *ranges)
{
    if (!ranges) {
        if (g_hash_table_remove(self->wanted, GINT_TO_POINTER(pid)))
            bpf_map_delete_elem(bpf_programs_fd(&self->programs, "wanted"), &pid);
        return;
    }
    struct wanted_list list = {MIN(ranges->len, MAX_WANTED)};
    for (size_t i = 0; i < list.count; i++) {
        struct range range = g_array_index(ranges, struct range, i);
        list.stretches[i].address = range.start;
        list.stretches[i].size = range.end - range.start;
    }
    const struct wanted_list *old = g_hash_table_lookup(self->wanted, GINT_TO_POINTER(pid));
    if (old && memcmp(old, &list, sizeof list) == 0)
        return;
    bpf_map_update_elem(bpf_programs_fd(&self->programs, "wanted"), &pid, &list, BPF_ANY);
    g_hash_table_insert(self->wanted, GINT_TO_POINTER(pid), g_memdup2(&list, sizeof list));
}

/* New code cuts a few stacks until we have met it. Only code that keeps coming is worth a pause. */
static bool can_afford_cut(struct bpf_engine *self, uint64_t time)
{
    uint64_t price = PERIODS_FOR_NEW_CODE * (SECOND / self->base.plan.frequency);
    bool was_slow = clock_now() - self->walk_begun_at > LONG_WALK &&
                    clock_read(CLOCK_THREAD_CPUTIME_ID) - self->cpu_time_at_drain > LONG_WALK;
    if (was_slow) /* once may be chance */
        self->cuts_paid_at = MAX(self->cuts_paid_at, time) + NEW_CODE_BURST * price * 2 / 3;
    uint64_t burst = MIN(NEW_CODE_BURST + self->whole_walks / WALKS_FOR_MORE_BURST, MOST_BURST);
    if (self->cuts_paid_at >= time + burst * price)
        return false;
    if (time > self->met_code_at)
        self->met_code_at = clock_now();
    else
        price /= CUTS_FOR_NEW_CODE;
    self->cuts_paid_at = MAX(self->cuts_paid_at, time) + price;
    return true;
}

/* Does what it can so that the next copy like this one is enough. */
static void learn(struct bpf_engine *self, const struct copy_record *copy,
                  const struct snapshot *snapshot, const struct walk_result *result)
{
    set_wanted(self, snapshot->pid, result->wanted);
    perf_base_heed(&self->base, result, snapshot->time);
    bool recipe_serves = recipe_table_update(&self->recipes, copy, result);
    bool will_improve = false;
    self->whole_walks += result->stack->outcome == OUTCOME_OK;
    if (result->stack->outcome == OUTCOME_FRAMES_NOT_COPIED)
        will_improve = recipe_serves;
    else if (result->stack->outcome == OUTCOME_COPY_TOO_SHORT)
        will_improve = bpf_programs_reach_further(&self->programs, copy);
    else if (result->stack->outcome == OUTCOME_CODE_CHANGED)
        will_improve = can_afford_cut(self, snapshot->time);
    if (self->base.fallback && snapshot->stack->size > 0 && !will_improve)
        ptrace_fallback_consider(self->base.fallback,
                                 (struct process){snapshot->pid, snapshot->tid}, result);
}

static void handle_copy(void *context, const struct copy_record *copy, struct snapshot *snapshot)
{
    struct bpf_engine *self = context;
    struct sink *sink = self->base.plan.sink;
    bool is_tick = copy->header.kind == RECORD_TICK, in_kernel = copy->flags & COPY_IN_KERNEL;
    if (!perf_base_admit(&self->base, snapshot, is_tick ? copy->event : 0, in_kernel))
        return;
    uint64_t addresses[MAX_KERNEL_FRAMES];
    struct kernel_stack kernel =
        kernel_stack_of(self->kernel, (const struct sample_record *)copy, addresses);
    self->walk_begun_at = clock_now();
    g_auto(WalkResult) result = sink->unwind(sink, snapshot, &kernel);
    struct stack *stack = result.stack;
    struct process thread = {snapshot->pid, snapshot->tid};
    if (is_tick) {
        if (self->offcpu && in_kernel && offcpu_take_tick(self->offcpu, thread, snapshot->time))
            return;
        sink->count(sink, &(struct sample){SAMPLE_SEEN, snapshot->time, thread, stack, 1,
                                           (int)copy->cpu, in_kernel});
        if (self->offcpu)
            offcpu_note_running(self->offcpu, thread.tid, stack);
    } else if (self->offcpu) {
        offcpu_begin(self->offcpu, thread, snapshot->time);
        offcpu_set_stack(self->offcpu, thread.tid, stack,
                         !outcome_needs_pause(result.stack->outcome));
        offcpu_set_polled(self->offcpu, thread.tid, ((const struct sample_record *)copy)->polled);
    }
    learn(self, copy, snapshot, &result);
}

static void follow_scheduler(struct bpf_engine *self, const struct perf_event_header *record,
                             const struct perf_identity *identity)
{
    struct process thread = {(pid_t)identity->pid, (pid_t)identity->tid};
    bool is_switch = record->type == PERF_RECORD_SWITCH;
    if (is_switch && (record->misc & PERF_RECORD_MISC_SWITCH_OUT)) {
        offcpu_begin(self->offcpu, thread, identity->time);
        offcpu_set_cause(self->offcpu, thread.tid,
                         record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
    } else if (is_switch) {
        offcpu_end(self->offcpu, thread.tid, identity->time);
    } else if (record->type == PERF_RECORD_EXIT) {
        offcpu_end(self->offcpu, thread.tid, identity->time);
        offcpu_note_running(self->offcpu, thread.tid, NULL);
    } else if (record->type == PERF_RECORD_LOST) {
        offcpu_doubt_all(self->offcpu, identity->time);
    }
}

static void prepare_recipe(struct bpf_engine *self, pid_t pid)
{
    struct sink *sink = self->base.plan.sink;
    recipe_table_prepare(&self->recipes, pid, sink->recipe_of(sink, pid));
}

static void handle_record(void *context, const struct perf_event_header *record,
                          const struct perf_identity *identity, unsigned cpu G_GNUC_UNUSED)
{
    struct bpf_engine *self = context;
    bpf_ring_drain(&self->programs.ring, identity->time, handle_copy, self);
    if (self->offcpu)
        follow_scheduler(self, record, identity);
    if ((record->type == PERF_RECORD_EXIT && identity->pid == identity->tid) ||
        (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC))) {
        set_wanted(self, (pid_t)identity->pid, NULL);
        recipe_table_forget(&self->recipes, (pid_t)identity->pid);
    }
    if (record->type == PERF_RECORD_FORK) /* a server's master is seldom sampled */
        prepare_recipe(self, (pid_t)((const struct task_record *)record)->parent_pid);
    if (record->type == PERF_RECORD_LOST) /* what was lost was no sample */
        self->base.plan.sink->missed_mappings(self->base.plan.sink, 0);
    else
        perf_base_handle(&self->base, record, identity);
}

static void drain(struct perf_base *base)
{
    struct bpf_engine *self = (struct bpf_engine *)base;
    uint64_t now = self->drained_at = clock_now();
    self->cpu_time_at_drain = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bpf_programs_wake_at(&self->programs, now < base->hurry_until ? now : WAKE_WHEN_FILLING);
    perf_events_drain(&base->events, handle_record, self);
    bpf_ring_drain(&self->programs.ring, now, handle_copy, self);
    if (self->offcpu)
        offcpu_catch_up(self->offcpu, now);
    perf_base_lose(base, LOST_RING_FULL, bpf_programs_take_lost(&self->programs));
}

/* After the clock events, without whose records a wait would seem never to end. */
static void begin_switches(struct bpf_engine *self, pid_t pid)
{
    GArray *threads = self->switches.threads;
    if (!self->base.plan.command->pid) {
        perf_events_enable(&self->switches, true);
        for (guint i = 0; i < threads->len; i++)
            offcpu_presume(self->offcpu, (struct process){pid, g_array_index(threads, pid_t, i)},
                           clock_now());
    }
    g_array_set_size(threads, 0);
}

static void start(struct engine *engine)
{
    struct bpf_engine *self = (struct bpf_engine *)engine;
    prepare_recipe(self, self->base.plan.target.pid);
    perf_base_start(engine);
    if (self->offcpu)
        begin_switches(self, self->base.plan.target.pid);
}

static bool add(struct engine *engine, struct process process, GError **error)
{
    struct bpf_engine *self = (struct bpf_engine *)engine;
    uint64_t earlier_events = self->base.events.opened;
    prepare_recipe(self, process.pid);
    if (!perf_base_add(engine, process, error)) {
        recipe_table_forget(&self->recipes, process.pid);
        return false;
    }
    if (!self->offcpu || self->base.events.opened == earlier_events)
        return true;
    bool is_added = perf_events_add(&self->switches, process.pid, error);
    begin_switches(self, process.pid);
    return is_added;
}

static void account(struct engine *engine)
{
    struct bpf_engine *self = (struct bpf_engine *)engine;
    perf_base_account(engine);
    if (self->offcpu)
        offcpu_account(self->offcpu);
}

static void stop(struct engine *engine)
{
    struct bpf_engine *self = (struct bpf_engine *)engine;
    if (self->offcpu) {
        drain(&self->base);
        perf_events_enable(&self->switches, false);
        drain(&self->base);
        offcpu_finish(self->offcpu, self->drained_at);
        g_clear_pointer(&self->offcpu, offcpu_free);
    }
    perf_base_stop(engine);
}

static void free_engine(struct engine *engine)
{
    struct bpf_engine *self = (struct bpf_engine *)engine;
    g_clear_pointer(&self->offcpu, offcpu_free);
    if (self->switches.all)
        perf_events_close(&self->switches);
    bpf_programs_unload(&self->programs);
    module_unref(self->kernel);
    g_hash_table_unref(self->wanted);
    recipe_table_clear(&self->recipes);
    perf_base_free(engine);
}

static bool load_programs(struct bpf_programs *programs, const struct capture_plan *plan,
                          GError **error)
{
    static const char *const wall_programs[] = {"on_switch", "describe_offcpu", NULL};
    /* Room for a quarter of a second in which every CPU is busy. */
    size_t size = plan->wall ? 2 * MIN_RING : MIN_RING;
    while (size < MAX_RING && size < (size_t)plan->frequency * get_nprocs() * USUAL_COPY / 4)
        size *= 2;
    struct bpf_request request = {"the bpf engine", &sampler_bpf, plan->wall ? NULL : wall_programs,
                                  size};
    if (!bpf_programs_load(programs, &request, error))
        return false;
    programs->controls->period = SECOND / plan->frequency;
    if (!plan->wall || offcpu_is_possible(bpf_programs_fd(programs, "describe_offcpu")))
        return true;
    bpf_programs_unload(programs);
    return FAIL(error, ENOSYS, "the bpf engine needs Linux 6.1 for --wall");
}

static bool open_clocks(struct perf_events *events, const struct capture_plan *plan,
                        const struct bpf_programs *programs, bool is_assisted, GError **error)
{
    struct perf_request request = {perf_base_attributes(plan), plan->target.pid,
                                   plan->wall ? SWITCH_RECORDS_RING : RECORDS_RING,
                                   bpf_programs_fd(programs, "on_tick")};
    request.attributes.context_switch = plan->wall;
    if (!perf_base_open_events(events, plan, &request, is_assisted, error))
        return false;
    epoll_ctl(events->poller, EPOLL_CTL_ADD, programs->ring.fd,
              &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    return true;
}

static bool open_switches(struct bpf_engine *self, GError **error)
{
    const struct capture_plan *plan = &self->base.plan;
    struct perf_request request = {perf_software_event(PERF_COUNT_SW_CONTEXT_SWITCHES),
                                   plan->target.pid,
                                   .program = bpf_programs_fd(&self->programs, "on_switch")};
    request.attributes.sample_period = 1;
    request.attributes.enable_on_exec = plan->command->pid != 0;
    struct perf_events switches;
    if (!perf_events_open(&switches, &request, error))
        return false;
    self->switches = switches;
    self->offcpu = offcpu_new(plan, bpf_programs_fd(&self->programs, "describe_offcpu"),
                              self->kernel, self->base.fallback);
    return true;
}

static struct engine *open_engine(const struct capture_plan *plan, bool is_assisted, GError **error)
{
    static const struct engine_ops ops = {start,   add,  perf_base_run, perf_base_let_go,
                                          account, stop, free_engine};
    struct bpf_programs programs;
    struct perf_events events;
    if (!load_programs(&programs, plan, error))
        return NULL;
    if (!open_clocks(&events, plan, &programs, is_assisted, error)) {
        bpf_programs_unload(&programs);
        return NULL;
    }

    struct bpf_engine *self = g_new(struct bpf_engine, 1);
    *self = (struct bpf_engine){
        .programs = programs,
        .kernel = kernel_module_new(bpf_programs_fd(&programs, "name_address")),
        .wanted = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    recipe_table_init(&self->recipes, bpf_programs_fd(&programs, "recipes"),
                      plan->sink ? plan->sink->first_recipe : NULL);
    perf_base_init(&self->base, plan, &events, drain);
    self->base.engine.ops = &ops;
    self->base.engine.name = "bpf";
    self->base.name_with_pauses = "bpf+pause";
    if (is_assisted)
        perf_base_assist(&self->base, LARGEST_ASSISTED_COPY);
    programs.controls->largest_copy = self->base.fallback ? LARGEST_ASSISTED_COPY : LARGEST_COPY;
    if (!plan->wall || open_switches(self, error))
        return &self->base.engine;
    free_engine(&self->base.engine);
    return NULL;
}

struct engine *bpf_engine_open(const struct capture_plan *plan, GError **error)
{
    return open_engine(plan, false, error);
}

struct engine *bpf_engine_open_assisted(const struct capture_plan *plan, GError **error)
{
    return open_engine(plan, true, error);
}
