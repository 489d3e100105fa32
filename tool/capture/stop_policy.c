#include "capture/stop_policy.h"

#include "base/clock.h"

#define FIRST_PATIENCE (100 * MILLISECOND)
#define LONGEST_GAP (40 * MILLISECOND)
#define COST_OF_WAKING (30 * MICROSECOND)
#define BURST (2 * MILLISECOND)

#define LEAST_WINDOW (100 * MICROSECOND)

enum {
    COST_SHARE = 14,  /* stops may take one part in this of a thread's time */
    COST_MEMORY = 16, /* stops, so that a stack's weight hardly depends on its own cost */
    MAX_OVERRUNS = 4,
    WINDOW_FACTOR = 8, /* times the lateness of the promptest tick, for slow machines */
    MAX_COINCIDENCES = 8,
};

bool stop_policy_allows(const struct stop_policy *self, uint64_t now)
{
    return self->repaid_at <= now + BURST;
}

uint64_t stop_policy_ask(struct stop_policy *self, struct tick_time tick)
{
    self->tick = tick;
    if (tick.due && (!self->least_lateness || tick.begun - tick.due < self->least_lateness))
        self->least_lateness = tick.begun - tick.due;
    return FIRST_PATIENCE << self->overruns;
}

/*
 * A thread that needed no new turn to stop was on a CPU all along. One that did may have lost its
 * CPU to our own timer, which is as fair; how long it then waited says when that was. Some of those
 * that left just after the tick did so by coincidence. They are as many as left in the next window
 * of that length, so that many of the same kind are disbelieved.
 */
enum stop_place stop_policy_judge(struct stop_policy *self, const struct stop *stop,
                                  const struct schedule *asked, const struct schedule *stopped)
{
    if (stopped->turns == asked->turns)
        return PLACE_RUNNING;
    if (stop->was_waiting)
        return PLACE_WAITING;
    uint64_t left_at = stop->held_at - (stopped->waiting - asked->waiting);
    uint64_t window = MAX(LEAST_WINDOW, WINDOW_FACTOR * self->least_lateness);
    uint64_t windows_late = (left_at - self->tick.due) / window;
    unsigned *coincidences = &self->coincidences[stop->was_in_kernel];
    if (windows_late == 0 && *coincidences == 0)
        return PLACE_RUNNING;
    if (windows_late == 0)
        --*coincidences;
    else if (windows_late == 1 && *coincidences < MAX_COINCIDENCES)
        ++*coincidences;
    return PLACE_PREEMPTED;
}

void stop_policy_charge(struct stop_policy *self, const struct stop *stop, enum stop_place place,
                        bool was_in_time)
{
    self->overruns = was_in_time ? 0 : MIN(self->overruns + 1, MAX_OVERRUNS);
    if (place == PLACE_WAITING)
        return;
    /* The first walk through some code is far slower than the rest, and says little about them. */
    uint64_t now = clock_now();
    uint64_t cost = MIN(now - stop->held_at, 4 * self->usual_cost + 100 * MICROSECOND);
    self->usual_cost = (self->usual_cost * (COST_MEMORY - 1) + cost) / COST_MEMORY;
    self->repaid_at = MAX(self->repaid_at, stop->held_at) +
                      MIN((self->usual_cost + COST_OF_WAKING) * COST_SHARE, LONGEST_GAP);
}
