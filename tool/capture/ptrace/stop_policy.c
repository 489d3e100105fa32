#include "capture/ptrace/stop_policy.h"

#include <math.h>

#include "base/clock.h"

#define FIRST_PATIENCE (100 * MILLISECOND)
#define LONGEST_GAP (40 * MILLISECOND)
#define COST_OF_WAKING (30 * MICROSECOND)
#define KERNEL_TIME_OF_STOP (5 * MICROSECOND) /* at least, on the thread's own clock */
#define BURST (2 * MILLISECOND)

#define LEAST_WINDOW (200 * MICROSECOND)
#define STAT_UNIT (10 * MILLISECOND)  /* of the times in /proc */
#define KERNEL_TICK (4 * MILLISECOND) /* on most systems */

enum {
    COST_SHARE = 18,      /* stops may take one part in this */
    HEAP_COST_SHARE = 26, /* a runtime whose heap is read also pays in cold caches */
    COST_MEMORY = 16,     /* stops, so that a stack's weight hardly depends on its own cost */
    MAX_OVERRUNS = 4,
    WINDOW_FACTOR = 8, /* times the lateness of the promptest tick, for slow machines */
    MAX_COINCIDENCES = 32,
    TICK_BIAS = 16, /* on a busy machine, ticks are off by one part in this */
};

void stop_policy_init(struct stop_policy *self, struct process thread, const struct schedule *now)
{
    struct process_stat stat = {0};
    if (now->running >= STAT_UNIT)
        process_stat(thread, &stat);
    *self = (struct stop_policy){.first_clock = now->running,
                                 now->running,
                                 .first_in_kernel = stat.in_kernel,
                                 stat.in_kernel};
}

uint64_t stop_policy_allows_from(const struct stop_policy *self)
{
    return self->repaid_at - MIN(self->repaid_at, BURST);
}

void stop_policy_put_off(struct stop_policy *self, uint64_t until)
{
    self->repaid_at = MAX(self->repaid_at, until + BURST);
}

uint64_t stop_policy_ask(struct stop_policy *self, struct tick_time tick)
{
    self->tick = tick;
    if (tick.due && (!self->least_lateness || tick.begun - tick.due < self->least_lateness))
        self->least_lateness = tick.begun - tick.due;
    return FIRST_PATIENCE << self->overruns;
}

/* Ticks miss a program that wakes in step with them. The clock's id is as in posix-timers.h. */
static bool ticks_are_fair(pid_t pid)
{
    clockid_t exact;
    if (clock_getcpuclockid(pid, &exact) != 0)
        return false;
    uint64_t used = clock_read(exact), ticked = clock_read(exact & ~3);
    return ticked + STAT_UNIT >= used * 3 / 4 && ticked <= used * 5 / 4 + STAT_UNIT;
}

static bool exceeds_ticks(const struct stop_policy *self, const struct schedule *stopped)
{
    double used = (double)(stopped->running - self->first_clock) + 1;
    double seen = MIN((double)(self->in_kernel - self->first_in_kernel), used);
    seen -= MIN(seen, (double)(self->stop_count * KERNEL_TIME_OF_STOP));
    double error = sqrt(seen * (1 - seen / used) * KERNEL_TICK) + seen / TICK_BIAS + STAT_UNIT;
    return (double)(self->charged_to_kernel + stopped->running - self->believed_clock) >
           seen + error;
}

/*
 * A request takes microseconds to reach the thread's CPU, but any system call meets it on its way
 * out. So a cheap call catches the stops of the time before it. The kernel's own ticks say, more
 * coarsely, how much of the time is its own, and stops there are believed up to that.
 */
static bool is_kernels_due(struct stop_policy *self, const struct stop *stop,
                           const struct schedule *stopped)
{
    struct process_stat stat;
    if (exceeds_ticks(self, stopped) && stopped->running - self->read_at >= KERNEL_TICK &&
        process_stat(stop->thread, &stat)) {
        self->in_kernel = MAX(self->in_kernel, stat.in_kernel);
        self->read_at = stopped->running;
    }
    return !exceeds_ticks(self, stopped) || !ticks_are_fair(stop->thread.pid);
}

/*
 * Page faults come in runs, from code that is filling memory. One that is not believed stands for
 * that code, whose time would otherwise go to whatever the program does between such runs.
 */
static enum stop_place judge_on_cpu(struct stop_policy *self, struct stop *stop,
                                    const struct schedule *stopped)
{
    if (!stop->was_in_kernel || is_kernels_due(self, stop, stopped))
        return PLACE_RUNNING;
    stop->was_in_kernel = !stop->has_faulted;
    return stop->has_faulted ? PLACE_RUNNING : PLACE_UNFAIR;
}

static unsigned *find_coincidences(struct stop_policy *self, uint64_t call)
{
    struct coincidences *fewest = self->coincidences;
    for (size_t i = 0; i < G_N_ELEMENTS(self->coincidences); i++) {
        if (self->coincidences[i].call == call)
            return &self->coincidences[i].count;
        if (self->coincidences[i].count < fewest->count)
            fewest = &self->coincidences[i];
    }
    *fewest = (struct coincidences){call};
    return &fewest->count;
}

/*
 * A thread that needed no new turn to stop was on a CPU all along. One that did may have lost its
 * CPU to our own timer, which is as fair; how long it then waited says when that was. Some of those
 * that left just after the tick did so by coincidence. They are about as many as left just
 * before or a little later, so that many at the same place are disbelieved.
 */
enum stop_place stop_policy_judge(struct stop_policy *self, struct stop *stop,
                                  const struct schedule *asked, const struct schedule *stopped)
{
    bool has_moved = asked->turns != self->turns_at_stop;
    self->turns_at_stop = stopped->turns + stop->detours;
    self->stop_count++;
    if (stopped->turns == asked->turns)
        return judge_on_cpu(self, stop, stopped);
    if (stop->was_waiting)
        return PLACE_WAITING;
    if (!has_moved)
        return PLACE_UNFAIR;
    uint64_t left_at = stop->held_at - (stopped->waiting - asked->waiting);
    uint64_t window = MAX(LEAST_WINDOW, WINDOW_FACTOR * self->least_lateness);
    uint64_t windows_late = (left_at - self->tick.due) / window;
    unsigned *coincidences =
        find_coincidences(self, stop->was_in_kernel ? stop->registers.value[REGISTER_PC] : 0);
    if (windows_late == 0 && *coincidences == 0)
        return PLACE_RUNNING;
    if (windows_late == 0)
        --*coincidences;
    else if ((windows_late == 1 || self->tick.due - left_at < window / 2) &&
             *coincidences < MAX_COINCIDENCES)
        ++*coincidences;
    return PLACE_UNFAIR;
}

void stop_policy_charge(struct stop_policy *self, const struct stop *stop, enum stop_place place,
                        const struct schedule *stopped, bool was_in_time, bool has_read_heap)
{
    self->overruns = was_in_time ? 0 : MIN(self->overruns + 1, MAX_OVERRUNS);
    if (place == PLACE_WAITING)
        return;
    if (stop->was_in_kernel)
        self->charged_to_kernel += stopped->running - self->believed_clock;
    self->believed_clock = stopped->running;
    /* The first walk through some code is far slower than the rest, and says little about them. */
    uint64_t now = clock_now();
    uint64_t cost = MIN(now - stop->held_at, 4 * self->usual_cost + 100 * MICROSECOND);
    self->usual_cost = (self->usual_cost * (COST_MEMORY - 1) + cost) / COST_MEMORY;
    uint64_t gap =
        (self->usual_cost + COST_OF_WAKING) * (has_read_heap ? HEAP_COST_SHARE : COST_SHARE);
    self->repaid_at = MAX(self->repaid_at, stop->held_at) + MIN(gap, LONGEST_GAP);
}
