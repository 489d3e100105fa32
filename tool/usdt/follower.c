#include "usdt/follower.h"

enum {
    RING_SIZE = 256 << 10
};

struct member {
    struct process thread; /* the last to have started */
    unsigned thread_count;
    bool has_lost_main_thread;
    void *state;
};

struct follower {
    struct perf_base base;
    struct sink sink;
    struct follower_client client;
    GHashTable *members; /* by pid */
};

static struct follower *follower_of(struct sink *sink)
{
    return (struct follower *)((char *)sink - offsetof(struct follower, sink));
}

static struct member *find_member(const struct follower *self, pid_t pid)
{
    return g_hash_table_lookup(self->members, GINT_TO_POINTER(pid));
}

void *follower_state(const struct follower *self, pid_t pid)
{
    const struct member *member = find_member(self, pid);
    return member ? member->state : NULL;
}

static void thread_started(struct sink *sink, struct process thread, pid_t parent)
{
    struct follower *self = follower_of(sink);
    struct member *member = find_member(self, thread.pid);
    if (!member) {
        member = g_new0(struct member, 1);
        member->state =
            self->client.started(self->client.context, thread, follower_state(self, parent));
        g_hash_table_insert(self->members, GINT_TO_POINTER(thread.pid), member);
    }
    member->thread = thread;
    member->thread_count++;
}

static void thread_ended(struct sink *sink, struct process thread)
{
    struct follower *self = follower_of(sink);
    struct member *member = find_member(self, thread.pid);
    if (!member)
        return;
    member->has_lost_main_thread |= thread.tid == thread.pid;
    if (member->thread.tid == thread.tid)
        member->thread.tid = thread.pid;
    if (--member->thread_count == 0) {
        self->client.ended(self->client.context, member->state);
        g_hash_table_remove(self->members, GINT_TO_POINTER(thread.pid));
    } else if (self->client.thread_ended) {
        self->client.thread_ended(self->client.context, member->state, thread.tid);
    }
}

static void executed(struct sink *sink, struct process thread)
{
    struct follower *self = follower_of(sink);
    struct member *member = find_member(self, thread.pid);
    if (!member)
        return;
    if (member->has_lost_main_thread && self->client.main_thread_replaced)
        self->client.main_thread_replaced(self->client.context, member->state);
    member->has_lost_main_thread = false;
    if (self->client.executed)
        self->client.executed(self->client.context, member->state, thread);
}

static void mapped(struct sink *sink, struct process thread, const struct mapping *mapping,
                   uint64_t time)
{
    struct follower *self = follower_of(sink);
    void *state = follower_state(self, thread.pid);
    if (state)
        self->client.mapped(self->client.context, state, thread, mapping, time);
}

static void missed_mappings(struct sink *sink, pid_t pid)
{
    struct follower *self = follower_of(sink);
    GHashTableIter members;
    g_hash_table_iter_init(&members, self->members);
    for (void *value; g_hash_table_iter_next(&members, NULL, &value);) {
        const struct member *member = value;
        if (!pid || member->thread.pid == pid)
            self->client.missed_mappings(self->client.context, member->state, member->thread);
    }
}

static void ignore_name(struct sink *sink G_GNUC_UNUSED, struct process thread G_GNUC_UNUSED,
                        const char *name G_GNUC_UNUSED)
{
}

static void ignore_loss(struct sink *sink G_GNUC_UNUSED, enum loss_type type G_GNUC_UNUSED,
                        uint64_t samples G_GNUC_UNUSED)
{
}

static void handle_record(void *context, const struct perf_event_header *record,
                          const struct perf_identity *identity, unsigned cpu G_GNUC_UNUSED)
{
    struct follower *self = context;
    if (self->client.catch_up)
        self->client.catch_up(self->client.context, identity->time);
    perf_base_handle(&self->base, record, identity);
}

static void drain(struct perf_base *base)
{
    perf_events_drain(&base->events, handle_record, base);
}

struct follower *follower_new(const struct capture_plan *plan, struct follower_client client,
                              bool is_urgent, GError **error)
{
    struct perf_request request = {perf_base_attributes(plan), plan->target.pid, RING_SIZE};
    request.attributes.config = PERF_COUNT_SW_DUMMY;
    request.attributes.sample_period = 0;
    request.attributes.wakeup_watermark = is_urgent;
    struct perf_events events;
    if (!perf_events_open(&events, &request, error))
        return NULL;

    struct follower *self = g_new(struct follower, 1);
    perf_base_init(&self->base, plan, &events, drain);
    self->base.plan.sink = &self->sink;
    self->sink = (struct sink){.lost = ignore_loss,
                               thread_started,
                               ignore_name,
                               thread_ended,
                               executed,
                               mapped,
                               missed_mappings};
    self->client = client;
    self->members = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return self;
}

void follower_free(struct follower *self)
{
    GHashTableIter members;
    g_hash_table_iter_init(&members, self->members);
    for (void *member; g_hash_table_iter_next(&members, NULL, &member);)
        self->client.ended(self->client.context, ((struct member *)member)->state);
    g_hash_table_unref(self->members);
    engine_free(&self->base.engine);
}

struct engine *follower_engine(struct follower *self)
{
    return &self->base.engine;
}
