/*
 * Nothing tells an ordinary user that a thread has woken, and asking takes a microsecond or two. So
 * a thread that has stood still for a while joins a queue, of which each tick takes only so many.
 * While the queues are short, that is all of them. A look that comes late loses no time, since the
 * thread's own clocks say for how much of the gap it was awake (dues.c).
 *
 * A long queue would be slow to find the one thread that has begun to work. But a process's clock
 * is the sum of its threads', and far cheaper to read than they are. Once it has gained on the
 * clocks that we have seen, its sleepers are searched until the difference is explained.
 */
#include "capture/ptrace/rota.h"

#include "base/rate_limit.h"
#include "capture/sink.h"

#define LIGHT_SLEEP (10 * SECOND)
#define CLOCK_INTERVAL (4 * MILLISECOND) /* a running thread's moves only at the kernel's tick */

enum {
    LOOKS_BEFORE_REST = 32,
    LOOKS_AT_NEWCOMER = 2, /* in place of those, if it is one of very many */
    LIGHT_LOOKS = 64,      /* in a tick */
    DEEP_LOOKS = 12,
    CROWD = 64,        /* deep sleepers, from which a process's clock is worth reading */
    CLOCK_SHARE = 200, /* which may take one part in this of the time */
};

/* The threads of one process. */
struct household {
    pid_t pid;
    unsigned members, deep;
    uint64_t explained;  /* the sum of their clocks as last seen, even of those that have ended */
    int64_t unexplained; /* the most by which the process's clock has exceeded that */
    uint64_t clock, clock_due, quiet_at;
};

struct rota {
    uint64_t period, stride, now;
    void (*look)(void *context, void *thread);
    void *context;
    GQueue queues[REST_COUNT];
    double credits[REST_COUNT]; /* the parts of a look that are left over */
    unsigned extra_looks;       /* at deep sleepers, since one of them has woken */
    GHashTable *households;     /* by pid */
    GPtrArray *crowds;          /* the pids of those that are */
    struct rate_limit searches;
};

struct rota *rota_new(uint64_t period, unsigned stride, void (*look)(void *context, void *thread),
                      void *context)
{
    struct rota *self = g_new(struct rota, 1);
    *self = (struct rota){period,
                          stride,
                          clock_now(),
                          look,
                          context,
                          .households = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                          .crowds = g_ptr_array_new()};
    return self;
}

void rota_free(struct rota *self)
{
    g_hash_table_unref(self->households);
    g_ptr_array_unref(self->crowds);
    g_free(self);
}

static struct household *find_household(const struct rota *self, pid_t pid)
{
    return g_hash_table_lookup(self->households, GINT_TO_POINTER(pid));
}

static void join_queue(struct rota *self, struct rota_entry *entry, enum rest rest)
{
    entry->rest = rest;
    g_queue_push_tail_link(&self->queues[rest], &entry->link);
    if (rest == REST_DEEP && ++entry->household->deep == CROWD)
        g_ptr_array_add(self->crowds, GINT_TO_POINTER(entry->household->pid));
}

static void leave_queue(struct rota *self, struct rota_entry *entry)
{
    g_queue_unlink(&self->queues[entry->rest], &entry->link);
    if (entry->rest == REST_DEEP && entry->household->deep-- == CROWD)
        g_ptr_array_remove_fast(self->crowds, GINT_TO_POINTER(entry->household->pid));
}

void rota_add(struct rota *self, struct rota_entry *entry, void *thread, pid_t pid, uint64_t clock)
{
    struct household *household = find_household(self, pid);
    if (!household) {
        household = g_new(struct household, 1);
        *household = (struct household){pid};
        g_hash_table_insert(self->households, GINT_TO_POINTER(pid), household);
    }
    household->members++;
    household->explained += clock;
    household->unexplained -= (int64_t)clock;
    *entry = (struct rota_entry){{thread}, .household = household, clock};
    join_queue(self, entry, REST_NONE);
}

void rota_remove(struct rota *self, struct rota_entry *entry)
{
    leave_queue(self, entry);
    if (--entry->household->members == 0)
        g_hash_table_remove(self->households, GINT_TO_POINTER(entry->household->pid));
}

void rota_note(struct rota *self, struct rota_entry *entry, uint64_t clock, bool has_stirred)
{
    entry->household->explained += clock - MIN(clock, entry->clock);
    entry->clock = clock;
    if (has_stirred) {
        if (entry->rest == REST_DEEP && entry->household->deep < CROWD)
            self->extra_looks = self->queues[REST_DEEP].length;
        entry->has_woken |= entry->rest != REST_NONE;
        entry->stirred_at = self->now;
    }
    entry->still_looks = has_stirred ? 0 : MIN(entry->still_looks + 1, LOOKS_BEFORE_REST);
    if (entry->still_looks == LOOKS_AT_NEWCOMER && !entry->has_woken &&
        self->queues[REST_NONE].length > LIGHT_LOOKS)
        entry->still_looks = LOOKS_BEFORE_REST;
    enum rest rest = entry->still_looks < LOOKS_BEFORE_REST                            ? REST_NONE
                     : entry->has_woken && self->now - entry->stirred_at < LIGHT_SLEEP ? REST_LIGHT
                                                                                       : REST_DEEP;
    if (rest != entry->rest) {
        leave_queue(self, entry);
        join_queue(self, entry, rest);
    }
}

uint64_t rota_quiet_at(const struct rota_entry *entry)
{
    return entry->household->quiet_at;
}

/* Before any thread's, so that the difference can only be understated. */
static void read_clock_if_due(struct rota *self, struct household *household)
{
    clockid_t clock;
    household->clock = 0;
    if (self->now < household->clock_due || clock_getcpuclockid(household->pid, &clock) != 0)
        return;
    uint64_t start = clock_now();
    household->clock = clock_read(clock);
    uint64_t cost = MIN(clock_now() - start, household->members * MICROSECOND / 10);
    household->clock_due = start + MAX(CLOCK_INTERVAL, cost * CLOCK_SHARE);
}

static bool has_gained(const struct household *household)
{
    return household && household->clock &&
           (int64_t)(household->clock - household->explained) > household->unexplained;
}

static void search_queue(struct rota *self, enum rest rest, pid_t pid)
{
    const struct household *household = find_household(self, pid);
    for (GList *link = self->queues[rest].tail, *next; link && has_gained(household); link = next) {
        next = link->prev;
        if (((struct rota_entry *)link)->household == household) {
            self->look(self->context, link->data);
            household = find_household(self, pid);
        }
    }
}

/* What stays unexplained is the time of threads that have ended, or that are not followed. */
static void search(struct rota *self, pid_t pid)
{
    struct household *household = find_household(self, pid);
    if (household && household->clock && !has_gained(household))
        household->quiet_at = self->now;
    uint64_t start = clock_now();
    if (!has_gained(household) || !rate_limit_allows(&self->searches, start))
        return;
    search_queue(self, REST_LIGHT, pid);
    search_queue(self, REST_DEEP, pid);
    household = find_household(self, pid);
    if (has_gained(household))
        household->unexplained = (int64_t)(household->clock - household->explained);
    rate_limit_spend(&self->searches, start);
}

/* `watched` of them are in crowds, and so need a look only to have their waits delivered. */
static unsigned looks_due(struct rota *self, enum rest rest, uint64_t elapsed, unsigned most,
                          double watched)
{
    double length = self->queues[rest].length, time = (double)elapsed;
    double ticks = CLAMP(time / (double)self->period, 1, (double)self->stride);
    double usual = MIN((length - watched) / (double)self->stride, most) * ticks;
    double least = (length - watched + watched / (double)self->stride) * time / LONGEST_HOLD;
    double due = self->credits[rest] + MAX(usual, least);
    unsigned looks = (unsigned)MIN(due, length);
    self->credits[rest] = due < length ? due - looks : 0;
    return looks;
}

void rota_tick(struct rota *self, uint64_t now)
{
    uint64_t elapsed = now - self->now;
    self->now = now;
    g_autoptr(GPtrArray) crowds =
        self->crowds->len > 0 ? g_ptr_array_copy(self->crowds, NULL, NULL) : NULL;
    unsigned watched = 0;
    for (guint i = 0; crowds && i < crowds->len; i++) {
        struct household *household = find_household(self, GPOINTER_TO_INT(crowds->pdata[i]));
        read_clock_if_due(self, household);
        watched += household->deep;
    }

    const unsigned looks[REST_COUNT] = {
        self->queues[REST_NONE].length, looks_due(self, REST_LIGHT, elapsed, LIGHT_LOOKS, 0),
        looks_due(self, REST_DEEP, elapsed, self->extra_looks ? LIGHT_LOOKS : DEEP_LOOKS, watched)};
    self->extra_looks -= MIN(self->extra_looks, looks[REST_DEEP]);
    for (enum rest rest = 0; rest < REST_COUNT; rest++) {
        for (unsigned left = looks[rest]; left > 0; left--) {
            GList *link = g_queue_pop_head_link(&self->queues[rest]);
            g_queue_push_tail_link(&self->queues[rest], link);
            if (now >= ((struct rota_entry *)link)->put_off_until)
                self->look(self->context, link->data);
        }
    }
    for (guint i = 0; crowds && i < crowds->len; i++)
        search(self, GPOINTER_TO_INT(crowds->pdata[i]));
}

uint64_t rota_idle_until(const struct rota *self)
{
    bool has_sleepers = self->queues[REST_LIGHT].length + self->queues[REST_DEEP].length > 0;
    uint64_t until = has_sleepers ? self->now + (self->stride - 1) * self->period : NEVER;
    for (const GList *link = self->queues[REST_NONE].head; link && until; link = link->next)
        until = MIN(until, ((const struct rota_entry *)link)->put_off_until);
    return until;
}
