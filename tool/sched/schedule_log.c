/*
 * Perf tells any user when that user's threads go on and off a CPU. The events are opened apart
 * from the engine's, so they work with every engine, and cannot crowd samples out of a ring.
 *
 * Two threads that pass a message back and forth can switch a million times a second, which would
 * be 88 MB of records. So records are paid for from a budget. When that is spent, or a ring fills,
 * the events are disabled until there is enough for a useful stretch, and the gap is marked.
 */
#include "sched/schedule_log.h"

#include "base/clock.h"
#include "capture/perf/events.h"
#include "sched/cpu_state.h"

#define DRAIN_INTERVAL (10 * MILLISECOND)
#define RECORD_PRICE (25 * MICROSECOND) /* so 40,000 records, or 1.8 MB, a second */
#define LARGEST_DEBT (5 * SECOND)
#define GAP_LENGTH SECOND

enum {
    RING_SIZE = 512 << 10,
    NEARLY_FULL = 128, /* bytes left in a ring, at which the kernel may have dropped a record */
};

struct ring_state {
    uint64_t full_at;  /* the position of the last record before an overflow, or 0 */
    bool expects_loss; /* the kernel has yet to tell of that overflow */
};

struct schedule_log {
    pid_t pid;
    struct diagnostics *diagnostics;
    GError *failure; /* if there are no events */
    struct perf_events events;
    struct ring_state *rings;
    struct cpu_state *cpu_state;

    bool is_wanted;
    uint64_t enabled_at; /* NEVER while the events are disabled */
    uint64_t gap_from;   /* or 0 */
    uint64_t repaid_at;  /* when the records so far will have been paid for */
};

struct schedule_log *schedule_log_new(pid_t pid, struct diagnostics *diagnostics)
{
    struct perf_request request = {perf_software_event(PERF_COUNT_SW_DUMMY), pid, RING_SIZE};
    request.attributes.task = request.attributes.context_switch = true;
    request.attributes.exclude_kernel = request.attributes.watermark = true;
    struct schedule_log *self = g_new(struct schedule_log, 1);
    *self = (struct schedule_log){pid, diagnostics, .enabled_at = NEVER};
    if (perf_events_open(&self->events, &request, &self->failure)) {
        self->rings = g_new0(struct ring_state, self->events.cpu_count);
        self->cpu_state = cpu_state_new(self->events.cpu_count, diagnostics->shared_writer);
    }
    return self;
}

void schedule_log_free(struct schedule_log *self)
{
    if (self->failure) {
        g_error_free(self->failure);
    } else {
        perf_events_close(&self->events);
        cpu_state_free(self->cpu_state);
    }
    g_free(self->rings);
    g_free(self);
}

void schedule_log_add(struct schedule_log *self, pid_t pid)
{
    if (self->failure)
        return;
    g_autoptr(GError) error = NULL;
    if (!perf_events_add(&self->events, pid, &error) && self->is_wanted && error->code != ESRCH)
        diagnostics_warn(self->diagnostics, pid, "scheduling of process %d is missing: %s", pid,
                         error->message);
    if (self->enabled_at != NEVER)
        perf_events_enable(&self->events, true);
}

int schedule_log_fd(const struct schedule_log *self)
{
    return self->enabled_at == NEVER ? -1 : self->events.poller;
}

static void end_gap(struct schedule_log *self, uint64_t now)
{
    uint64_t from = self->gap_from;
    self->gap_from = 0;
    if (!from || !self->is_wanted)
        return;
    usp_fxt_writer *writer = shared_writer_writer(self->diagnostics->shared_writer);
    usp_fxt_record event = {USP_FXT_ASYNC_BEGIN,
                            .time = from,
                            .pid = self->pid,
                            .tid = self->pid,
                            .id = from,
                            .category = usp_fxt_text("unspool"),
                            .name = usp_fxt_text("[scheduling lost]")};
    usp_fxt_write(writer, &event);
    event.type = USP_FXT_ASYNC_END;
    event.time = now;
    usp_fxt_write(writer, &event);
    diagnostics_lose(self->diagnostics, LOST_SCHEDULING,
                     (now - from + MILLISECOND - 1) / MILLISECOND);
}

static void enable(struct schedule_log *self)
{
    perf_events_enable(&self->events, true);
    self->enabled_at = clock_now();
    end_gap(self, self->enabled_at);
    cpu_state_begin(self->cpu_state, self->enabled_at);
}

static void disable(struct schedule_log *self, uint64_t time)
{
    perf_events_enable(&self->events, false);
    self->enabled_at = NEVER;
    self->repaid_at += cpu_state_forget(self->cpu_state, time) * RECORD_PRICE;
}

static void apply(struct schedule_log *self, const struct perf_event_header *record,
                  const struct perf_identity *identity, unsigned cpu)
{
    struct moment moment = {identity->time, cpu, {(pid_t)identity->pid, (pid_t)identity->tid}};
    const struct task_record *task = (const struct task_record *)record;
    if (record->type == PERF_RECORD_FORK)
        cpu_state_create(self->cpu_state, &moment,
                         (struct process){(pid_t)task->pid, (pid_t)task->tid});
    else if (record->type == PERF_RECORD_EXIT)
        cpu_state_leave(self->cpu_state, &moment, USP_FXT_THREAD_DEAD);
    else if (record->type != PERF_RECORD_SWITCH)
        return;
    else if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
        cpu_state_enter(self->cpu_state, &moment);
    else if (record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
        cpu_state_leave(self->cpu_state, &moment, USP_FXT_THREAD_RUNNING);
    else
        cpu_state_leave(self->cpu_state, &moment, USP_FXT_THREAD_BLOCKED);
}

static void handle(void *context, const struct perf_event_header *record,
                   const struct perf_identity *identity, unsigned cpu)
{
    struct schedule_log *self = context;
    struct ring_state *ring = &self->rings[cpu];
    bool has_overflowed = self->events.rings[cpu].page->data_tail + record->size == ring->full_at;
    if (record->type == PERF_RECORD_LOST) {
        has_overflowed |= !ring->expects_loss;
        ring->expects_loss = false;
    }
    if (identity->time < self->enabled_at)
        return;
    apply(self, record, identity, cpu);
    self->repaid_at = MAX(self->repaid_at, identity->time) + RECORD_PRICE;
    if (has_overflowed || self->repaid_at > identity->time + LARGEST_DEBT) {
        disable(self, identity->time);
        self->gap_from = identity->time;
    }
}

/* The kernel tells of an overflow only when there is room again, which is too late to mark it. */
static void drain(struct schedule_log *self)
{
    for (size_t cpu = 0; cpu < self->events.cpu_count; cpu++) {
        const struct perf_event_mmap_page *page = self->events.rings[cpu].page;
        uint64_t head = page ? __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE) : 0;
        if (page && head - page->data_tail + NEARLY_FULL > page->data_size)
            self->rings[cpu] = (struct ring_state){head, true};
    }
    perf_events_drain(&self->events, handle, self);
}

/* A gap ends when a second's worth of records can be afforded. */
static uint64_t end_of_gap(const struct schedule_log *self)
{
    uint64_t owed_at_start = self->repaid_at - MIN(self->repaid_at, self->gap_from);
    return self->gap_from + DRAIN_INTERVAL + owed_at_start -
           MIN(owed_at_start, LARGEST_DEBT - GAP_LENGTH);
}

uint64_t schedule_log_run(struct schedule_log *self, enum schedule_need need)
{
    if (self->failure) {
        if (need == SCHEDULE_WANTED)
            diagnostics_warn(self->diagnostics, self->pid, "scheduling is missing: %s",
                             self->failure->message);
        return NEVER;
    }
    if (need == SCHEDULE_WANTED && !self->is_wanted) {
        self->is_wanted = true;
        self->repaid_at = 0;
        cpu_state_start_writing(self->cpu_state);
    }
    if (need == SCHEDULE_UNWANTED && self->enabled_at == NEVER)
        return NEVER;
    drain(self);
    uint64_t now = clock_now();
    if (need == SCHEDULE_UNWANTED) {
        disable(self, now);
        return NEVER;
    }
    if (self->gap_from && now < end_of_gap(self))
        return end_of_gap(self);
    if (self->enabled_at == NEVER)
        enable(self);
    return now + DRAIN_INTERVAL;
}

void schedule_log_finish(struct schedule_log *self, const GArray *processes)
{
    if (self->failure)
        return;
    uint64_t now = clock_now();
    perf_events_enable(&self->events, false);
    drain(self);
    end_gap(self, now);
    if (self->enabled_at != NEVER)
        cpu_state_end(self->cpu_state, clock_now(), processes);
}
