/* The perf engine: the kernel copies the top of the stack at each sample, and no thread stops. */
#include <sys/sysinfo.h>

#include "capture/perf/backlog.h"
#include "capture/perf/base.h"
#include "capture/perf/copy.h"

enum {
    USUAL_RING = 8 << 20,
    MAX_RING = 64 << 20,
    MAX_ALL_RINGS = 256 << 20,
};

static void handle_sample(struct perf_base *self, const struct perf_event_header *record,
                          const struct perf_identity *identity, unsigned cpu)
{
    struct process id = {(pid_t)identity->pid, (pid_t)identity->tid};
    uint64_t time = identity->time;
    bool in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    struct stack_window copy;
    struct snapshot snapshot = perf_copy_snapshot(identity, perf_sample_rest(record), &copy);
    if (!perf_base_admit(self, &snapshot, identity->id, in_kernel))
        return;

    struct sink *sink = self->plan.sink;
    g_auto(WalkResult) result = sink->unwind(sink, &snapshot, NULL);
    sink->count(sink,
                &(struct sample){SAMPLE_SEEN, time, id, result.stack, 1, (int)cpu, in_kernel});
    perf_base_heed(self, &result, time);
    if (self->fallback && copy.size > 0)
        ptrace_fallback_consider(self->fallback, id, &result);
}

static void handle_record(void *self, const struct perf_event_header *record,
                          const struct perf_identity *identity, unsigned cpu)
{
    if (record->type == PERF_RECORD_SAMPLE)
        handle_sample(self, record, identity, cpu);
    else
        perf_base_handle(self, record, identity);
}

static void drain(struct perf_base *self)
{
    perf_events_drain(&self->events, handle_record, self);
}

/* Room for a tenth of a second. */
static size_t choose_ring_size(unsigned frequency)
{
    size_t size = USUAL_RING;
    while (size < MAX_RING && size < (size_t)frequency * PERF_LARGEST_COPY / 10)
        size *= 2;
    while (size > PERF_LEAST_RING_FOR_COPIES && size * get_nprocs_conf() > MAX_ALL_RINGS)
        size /= 2;
    return size;
}

static struct engine *open_engine(const struct capture_plan *plan, bool is_assisted, GError **error)
{
    struct perf_request request = {perf_base_attributes(plan), plan->target.pid,
                                   choose_ring_size(plan->frequency)};
    request.leaves_room = plan->alloc_interval != 0;
    perf_ask_for_copies(&request.attributes);
    struct perf_events events;
    if (!perf_base_open_events(&events, plan, &request, is_assisted, error))
        return NULL;
    events.backlog = backlog_new(&events);

    struct perf_base *self = g_new(struct perf_base, 1);
    perf_base_init(self, plan, &events, drain);
    self->engine.name = "perf";
    self->name_with_pauses = "perf+pause";
    if (plan->wall)
        self->pauser = pauser_new(plan, PAUSER_BLOCKED, (struct pauser_client){0});
    if (events.attributes.exclude_kernel)
        self->engine.shortcoming = "time in the kernel has no stack, unless `auto` pauses for it; "
                                   "`sudo sysctl kernel.perf_event_paranoid=1` gives it one";
    if (is_assisted)
        perf_base_assist(self, events.attributes.sample_stack_user);
    return &self->engine;
}

struct engine *perf_engine_open(const struct capture_plan *plan, GError **error)
{
    return open_engine(plan, false, error);
}

struct engine *perf_engine_open_assisted(const struct capture_plan *plan, GError **error)
{
    return open_engine(plan, true, error);
}
