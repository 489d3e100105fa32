/* What the parts of the pauser share. */
#pragma once

#include "capture/ptrace/pauser.h"
#include "capture/ptrace/rota.h"
#include "capture/ptrace/stop_policy.h"
#include "capture/recent_stacks.h"
#include "process/live_stack.h"

enum {
    USUAL_ARREARS = 32
};

struct thread {
    struct thread_watch watch;
    struct rota_entry rota;
    struct schedule seen;
    uint64_t paid;      /* on its clock: CPU time, or the time of day */
    uint64_t clock_lag; /* of its CPU time behind the time of day, when it was last released */

    bool has_user_side; /* once that is known */
    bool is_still, is_waiting;
    bool was_blocked;    /* at the last look, even if its stack then needed a stop */
    struct stack *stack; /* while it is still; NULL if that is not known */
    uint64_t still_since;
    enum wait_kind wait;  /* that of its last blocking call... */
    uint64_t wait_sp;     /* ...which was made from here */
    uint64_t queued_paid; /* on its clock of time spent waiting for a CPU */
    uint64_t unseen;      /* the CPU time that it has used between looks, less than a period */

    struct stop *stop; /* while one is asked for */
    struct stop_policy policy;

    /* Its last stacks on a CPU. Under --wall, only those since it blocked. */
    struct recent_stacks running;
    uint64_t running_at, running_clock;

    uint64_t kernel_periods, kernel_periods_until; /* owed to its next stop in the kernel */
    bool is_copied;
    uint64_t blocked_clock;     /* when it was last seen so */
    uint64_t retry_at;          /* on its clock, after a stop that said nothing */
    uint64_t copied_from;       /* on its clock */
    uint64_t copies, in_kernel; /* the periods since then that have been counted as each */

    /* From its last stop. They hold if it has only gone back into the same blocking call. */
    struct registers registers;

    uint64_t followed_at, looked_at, moved_at, alive_at, name_due;
};

struct pauser {
    struct capture_plan plan;
    enum pauser_mode mode;
    struct pauser_client client;
    uint64_t period, max_arrears, next_tick, count;
    struct tick_time tick;
    bool was_starved; /* before this tick */
    bool has_seen_task;
    GHashTable *threads; /* by tid */
    GPtrArray *awaited;  /* those with a stop */
    struct rota *rota;
    struct live_stack live;
};
