#include "capture/alloc/metered.h"

#include <math.h>
#include <sched.h>

#include "capture/engine.h"

#define IDLE_TIME SECOND
#define RATE_MEMORY (50.0 * MILLISECOND)
#define LONG_GLANCE (160 * MICROSECOND)
#define PATIENCE (8 * METER_INTERVAL) /* for a shorter one */
#define LULL (60 * MICROSECOND)       /* which includes the cost of a hit */

enum {
    /* Seeing every call is paid for with a credit, which grows by one in each quiet interval. */
    MAX_CREDIT = 256,
    MAX_QUANTUM_CREDIT = HITS_IN_RING, /* such calls are small, so none matters by itself */
    QUIET_CALLS = 1,
    RUN_CALLS = 3,       /* in the time of a lull */
    BLIND_INTERVALS = 2, /* that had calls, while their glances had none */
    BURSTS_TO_CATCH_UP = 8,
};

struct metered_path {
    struct process thread;
    struct slow_path path;
    struct hit_queue *queue;
    struct burst burst;
    GPtrArray *held; /* hits whose weight is not yet known */
    double due;

    uint64_t address; /* of the counters, or 0 */
    struct allocation_counters counters;
    double remembered[2]; /* the tally's own */
    uint64_t read_at, followed_at, glanced_at, used_at;
    double recent_calls;             /* since it was last followed */
    struct allocation_tally rate;    /* for each nanosecond, lately */
    struct allocation_tally unowned; /* which no hit stands for yet */
    struct allocation_tally backlog; /* the same, kept for the next bursts while all is seen */

    bool sees_all;
    double credit;

    bool is_glancing, shares_cpu, began_in_run;
    unsigned blind_intervals;
    double progress;     /* towards the next burst, from 0 to 1 */
    double burst_calls;  /* that the present one stands for, as the glances have it */
    double glance_scale; /* they miss the time of the bursts, for one thing */
};

struct metered_path *metered_path_new(struct process thread, const struct slow_path *path,
                                      struct hit_queue *queue, int poller, int *failure)
{
    struct metered_path *self = g_new(struct metered_path, 1);
    *self = (struct metered_path){
        thread, *path, queue, .sees_all = true, .credit = MAX_CREDIT, .glance_scale = 1};
    *failure = burst_open(&self->burst, thread.tid, &self->path, poller);
    if (*failure == 0 && (*failure = burst_arm(&self->burst)) != 0)
        burst_close(&self->burst);
    if (*failure != 0) {
        g_free(self);
        return NULL;
    }
    self->held = g_ptr_array_new_with_free_func(g_free);
    self->read_at = self->followed_at = self->used_at = clock_now();
    return self;
}

void metered_path_set_counters(struct metered_path *self, uint64_t address)
{
    if (self->address || !PROCESS_READ(&self->thread, address, &self->counters))
        return;
    self->address = address;
    self->unowned = (struct allocation_tally){0};
}

bool metered_path_is_idle(const struct metered_path *self)
{
    return self->read_at >= self->used_at + IDLE_TIME;
}

/* Returns the calls since the last reading. */
static double read_counters(struct metered_path *self)
{
    struct allocation_counters counters;
    bool is_read = self->address && PROCESS_READ(&self->thread, self->address, &counters);
    uint64_t now = clock_now();
    double elapsed = (double)MAX(now - self->read_at, 1);
    self->read_at = now;
    if (!is_read)
        return 0;
    struct allocation_tally new = self->path.tally(&self->counters, &counters, self->remembered);
    self->counters = counters;
    self->recent_calls += new.calls;
    double kept = exp(-elapsed / RATE_MEMORY);
    self->rate.calls = self->rate.calls * kept + (1 - kept) * new.calls / elapsed;
    self->rate.bytes = self->rate.bytes * kept + (1 - kept) * new.bytes / elapsed;
    self->unowned.calls += new.calls;
    self->unowned.bytes += new.bytes;
    if (new.calls > 0)
        self->used_at = now;
    return new.calls;
}

static double held_bytes(const struct metered_path *self)
{
    double bytes = 0;
    for (guint i = 0; i < self->held->len; i++)
        bytes += ((const struct hit *)self->held->pdata[i])->bytes;
    return bytes;
}

/* As the tally reckons them. */
static double held_calls(const struct metered_path *self)
{
    return self->path.quantum ? held_bytes(self) / (double)self->path.quantum : self->held->len;
}

/* The held hits stand for so many calls. A rare large one is not made more of than was counted. */
static void pass_on(struct metered_path *self, double calls)
{
    double seen = held_calls(self), bytes = held_bytes(self);
    double factor = seen > 0 ? MAX(calls / seen, 1) : 1;
    self->unowned.calls -= factor * seen;
    if (!self->path.quantum && self->rate.calls > 0) {
        double usual = calls * self->rate.bytes / self->rate.calls;
        factor = CLAMP((self->unowned.bytes + usual) / MAX(bytes, 1), 1, factor);
    }
    self->unowned.bytes -= factor * bytes;
    gsize count;
    g_autofree struct hit **hits = (struct hit **)g_ptr_array_steal(self->held, &count);
    for (gsize i = 0; i < count; i++) {
        hits[i]->bytes = hit_thin(hits[i]->bytes * factor, self->queue->interval, &self->due);
        hits[i]->wants_counters = !self->address;
        if (hits[i]->bytes > 0 || hits[i]->wants_counters)
            hit_queue_add(self->queue, hits[i]);
        else
            g_free(hits[i]);
    }
}

/*
 * A burst stands for what its chance implies. What was counted since the last would be no good, as
 * that depends on where in a loop it falls; so the two are brought together only slowly.
 */
static void pass_on_burst(struct metered_path *self)
{
    double shortfall = (self->unowned.calls - self->burst_calls) / BURSTS_TO_CATCH_UP;
    if (self->held->len > 0)
        self->glance_scale =
            CLAMP(self->glance_scale *
                      (1 + CLAMP(shortfall / self->burst_calls, -1, 1) / (4 * BURSTS_TO_CATCH_UP)),
                  0.5, 4);
    pass_on(self, MAX(self->burst_calls + shortfall, self->burst_calls / 4));
}

static void begin_seeing_all(struct metered_path *self)
{
    pass_on_burst(self);
    self->sees_all = true;
    self->backlog = self->unowned;
    self->unowned = (struct allocation_tally){0};
    burst_arm(&self->burst);
}

/* As many as the interval asks for, unless the thread would pay too much for that. */
static double calls_for_each_hit(const struct metered_path *self)
{
    double interval = (double)self->queue->interval;
    double affordable = AFFORDABLE_HITS * MAX(USUAL_ALLOC_INTERVAL / interval, 1);
    double asked = self->rate.bytes > 0 ? interval * self->rate.calls / self->rate.bytes : 1;
    return MAX(MAX(asked, self->rate.calls * SECOND / affordable), 1);
}

/* Gives the calls that have just been made their chance. Returns whether a burst has begun. */
static bool draw_burst(struct metered_path *self, double calls)
{
    double gap = HITS_IN_RING * calls_for_each_hit(self);
    self->progress += calls / gap;
    if (self->progress < 1)
        return false;
    burst_arm(&self->burst);
    self->burst_calls = gap * floor(self->progress);
    self->progress -= floor(self->progress);
    return true;
}

static void begin_bursts(struct metered_path *self)
{
    burst_disarm(&self->burst);
    self->sees_all = false;
    self->unowned.calls += self->backlog.calls;
    self->unowned.bytes += self->backlog.bytes;
    self->backlog = (struct allocation_tally){0};
}

static void see_all(struct metered_path *self)
{
    /* Those that came after the breakpoint had run out may be anybody's. */
    bool fell_behind =
        self->burst.left == 0 && self->unowned.calls > held_calls(self) + HITS_IN_RING / 2.0;
    self->credit -= self->held->len;
    pass_on(self, fell_behind ? 0 : self->unowned.calls);
    /* A hit may come just after a reading. Any more than that are calls that it does not count. */
    if (self->unowned.calls < -HITS_IN_RING)
        self->unowned = (struct allocation_tally){0};
    if (self->credit > 0 && !fell_behind) {
        if (self->burst.left <= HITS_IN_RING / 2)
            burst_arm(&self->burst);
    } else if (self->address) {
        begin_bursts(self);
    }
}

/* If a run of calls ended as the burst was being armed, it has seen the start of the next run. */
static void follow_burst(struct metered_path *self)
{
    if (self->held->len > 0 && self->began_in_run && self->burst.first_delay > LULL) {
        burst_disarm(&self->burst);
        g_ptr_array_set_size(self->held, 0);
    } else if (self->burst.left == 0) {
        burst_disarm(&self->burst);
        pass_on_burst(self);
    }
}

/* The counters come first, so that no call which they count has a hit that is still to come. */
static void catch_up(struct metered_path *self)
{
    read_counters(self);
    burst_drain(&self->burst, self->held);
    if (self->held->len > 0)
        self->used_at = self->read_at;
    if (self->sees_all)
        see_all(self);
    else if (!self->burst.is_ready)
        follow_burst(self);
}

bool metered_path_drain(struct metered_path *self)
{
    if (self->sees_all || !self->burst.is_ready)
        catch_up(self);
    return self->sees_all;
}

bool metered_path_follow(struct metered_path *self)
{
    double intervals = (double)(self->read_at - self->followed_at) / METER_INTERVAL;
    if (self->recent_calls > QUIET_CALLS * intervals) {
        self->blind_intervals += !self->sees_all;
    } else {
        self->credit =
            MIN(self->credit + intervals, self->path.quantum ? MAX_QUANTUM_CREDIT : MAX_CREDIT);
        if (!self->sees_all && self->credit >= HITS_IN_RING)
            begin_seeing_all(self);
    }
    self->followed_at = self->read_at;
    self->recent_calls = 0;
    return !metered_path_is_idle(self);
}

/* That is worth asking only if glances have seen nothing of the calls that there were. */
bool metered_path_shares_cpu(struct metered_path *self)
{
    struct process_stat stat;
    if (self->sees_all || (self->blind_intervals <= BLIND_INTERVALS && !self->shares_cpu))
        return false;
    self->blind_intervals = 0;
    return self->shares_cpu = process_stat(self->thread, &stat) && stat.cpu == sched_getcpu();
}

bool metered_path_begin_glance(struct metered_path *self)
{
    if (self->sees_all || !self->burst.is_ready)
        catch_up(self);
    self->is_glancing = !self->sees_all && self->burst.is_ready;
    if (self->is_glancing)
        read_counters(self);
    else
        self->glanced_at = self->read_at;
    return self->is_glancing;
}

bool metered_path_end_glance(struct metered_path *self)
{
    if (!self->is_glancing)
        return false;
    self->is_glancing = false;
    uint64_t before = self->read_at;
    double calls = read_counters(self), glance = (double)MAX(self->read_at - before, 1);
    uint64_t elapsed = self->read_at - self->glanced_at;
    /* One that took long says little of the present, but a busy machine may allow no better. */
    if (glance > LONG_GLANCE && elapsed < PATIENCE)
        return false;
    self->glanced_at = self->read_at;
    if (calls <= 0)
        return false;
    self->blind_intervals = 0;
    self->began_in_run = calls * LULL / glance > RUN_CALLS;
    return draw_burst(self, self->glance_scale * calls * (double)MIN(elapsed, PATIENCE) / glance);
}

bool metered_path_end_brief_glance(struct metered_path *self)
{
    if (!self->shares_cpu)
        metered_path_end_glance(self);
    return self->is_glancing;
}

/* What no hit has stood for stays within the total, so that no function's share grows. */
void metered_path_free(struct metered_path *self)
{
    burst_drain(&self->burst, self->held);
    pass_on(self, 0);
    double unseen = self->unowned.bytes + self->backlog.bytes;
    struct snapshot nothing = {self->used_at, self->thread.pid, self->thread.tid,
                               .stack = &(struct stack_window){0}};
    if (unseen >= (double)self->queue->interval)
        hit_queue_add(self->queue, hit_new(&nothing, unseen));
    burst_close(&self->burst);
    g_ptr_array_unref(self->held);
    g_free(self);
}
