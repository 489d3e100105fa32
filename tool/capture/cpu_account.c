/*
 * A process's time moves to its parent's count when it is waited for. Parents are read first, so
 * the sum may lack a process for a while, but never has one twice.
 */
#include "capture/cpu_account.h"

#include <errno.h>

#include "base/rate_limit.h"

#define READ_INTERVAL (200 * MILLISECOND)

struct member {
    pid_t pid;
    uint64_t start;
    uint64_t own, children;   /* when last read */
    uint64_t before;          /* how much of those is none of our business */
    GArray *earlier_children; /* NULL if it is new */
};

struct cpu_account {
    struct capture_plan plan;
    GArray *members;
    uint64_t departed; /* the time of those whose parents are not members */
    uint64_t periods, periods_before;
    int64_t settled;
    uint64_t read_at, settled_at;
    struct rate_limit rate_limit;
};

static void clear_member(void *member)
{
    g_clear_pointer(&((struct member *)member)->earlier_children, g_array_unref);
}

struct cpu_account *cpu_account_new(const struct capture_plan *plan)
{
    struct cpu_account *self = g_new(struct cpu_account, 1);
    *self = (struct cpu_account){*plan, g_array_new(FALSE, FALSE, sizeof(struct member))};
    g_array_set_clear_func(self->members, clear_member);
    return self;
}

void cpu_account_free(struct cpu_account *self)
{
    g_array_unref(self->members);
    g_free(self);
}

static bool has_lost_earlier_child(struct member *member)
{
    GArray *children = member->earlier_children;
    guint count = children ? children->len : 0;
    for (guint i = count; i-- > 0;)
        if (kill(g_array_index(children, pid_t, i), 0) != 0 && errno == ESRCH)
            g_array_remove_index_fast(children, i);
    return children && children->len < count;
}

/* False once it is gone. One that has not run has not waited for a child either. */
static bool read_member(struct member *member, bool is_final)
{
    clockid_t clock;
    if (clock_getcpuclockid(member->pid, &clock) != 0)
        return false;
    uint64_t own = clock_read(clock);
    if (member->start && own == member->own && !is_final)
        return true;
    struct process_stat stat;
    if (!process_stat((struct process){member->pid, member->pid}, &stat) ||
        (member->start && stat.start != member->start))
        return false;
    if (stat.children != member->children && has_lost_earlier_child(member))
        member->before += stat.children - member->children;
    member->start = stat.start;
    member->children = stat.children;
    member->own = MAX(member->own, own);
    return true;
}

void cpu_account_follow(struct cpu_account *self, pid_t pid, bool is_new)
{
    struct member member = {pid};
    if (!self->read_at)
        self->read_at = self->settled_at = clock_now();
    if (!is_new) {
        read_member(&member, true);
        member.before = member.own + member.children;
        member.earlier_children = g_array_new(FALSE, FALSE, sizeof(pid_t));
        g_autoptr(GArray) threads = process_threads(pid);
        for (guint i = 0; i < threads->len; i++) {
            g_autoptr(GArray) children =
                process_children(&(struct process){pid, g_array_index(threads, pid_t, i)});
            g_array_append_vals(member.earlier_children, children->data, children->len);
        }
    }
    g_array_append_val(self->members, member);
}

bool cpu_account_read(struct cpu_account *self, bool is_final)
{
    uint64_t now = clock_now();
    if (!is_final &&
        (now - self->read_at < READ_INTERVAL || !rate_limit_allows(&self->rate_limit, now)))
        return false;
    self->read_at = now;
    uint64_t total = supervisor_reaped_time(self->plan.supervisor);
    for (guint i = 0; i < self->members->len;) {
        struct member *member = &g_array_index(self->members, struct member, i);
        bool is_there = read_member(member, is_final);
        uint64_t time = member->own + member->children - member->before;
        if (is_there) {
            total += time;
            i++;
        } else {
            self->departed += member->earlier_children ? time : 0;
            g_array_remove_index(self->members, i);
        }
    }
    self->periods = MAX(self->periods, (total + self->departed) / (SECOND / self->plan.frequency));
    rate_limit_spend(&self->rate_limit, now);
    return true;
}

uint64_t cpu_account_missing(const struct cpu_account *self, uint64_t counted)
{
    int64_t missing = (int64_t)(self->periods - counted) - self->settled;
    uint64_t noise = (self->periods - self->periods_before) * 3 / 100 + 8;
    return missing > (int64_t)noise ? missing : 0;
}

void cpu_account_label(struct cpu_account *self, uint64_t periods, enum outcome reason)
{
    if (periods == 0)
        return;
    g_autoptr(Stack) stack = stack_new_unknown(reason);
    struct sample sample = {SAMPLE_SEEN,
                            self->read_at,
                            self->plan.target,
                            stack,
                            periods,
                            UNKNOWN_CPU,
                            reason == OUTCOME_KERNEL_TIME,
                            self->settled_at};
    self->plan.sink->count(self->plan.sink, &sample);
    self->settled += (int64_t)periods;
    self->settled_at = self->read_at;
}

void cpu_account_lose(struct cpu_account *self, uint64_t periods, enum loss_type reason)
{
    if (periods > 0)
        self->plan.sink->lost(self->plan.sink, reason, periods);
    self->settled += (int64_t)periods;
}

void cpu_account_close_period(struct cpu_account *self, uint64_t counted)
{
    self->settled = (int64_t)(self->periods - counted);
    self->periods_before = self->periods;
    self->settled_at = clock_now();
}
