#include "output/push/backlog.h"

enum {
    MAX_PERIODS = 32,
    MAX_BYTES = 16 << 20,
    TRIES_IN_A_ROW = 3,
    MAX_LONE_REFUSALS = 3,
};

static void retire(struct backlog *self, struct request *request, bool was_accepted)
{
    struct period *period = request->period;
    self->accepted += was_accepted;
    self->lost_samples += was_accepted ? 0 : request->part.samples;
    self->bytes -= g_bytes_get_size(request->part.body);
    self->plain_bytes -= request->part.plain_size;
    g_bytes_unref(request->part.body);
    g_free(request);

    period->has_lost |= !was_accepted;
    if (--period->waiting > 0)
        return;
    self->periods--;
    self->sent += !period->has_lost;
    self->lost += period->has_lost;
    g_free(period->url);
    g_free(period);
}

static void drop_oldest_request(struct backlog *self)
{
    struct request *oldest = g_queue_peek_head(&self->requests);
    for (const GList *link = self->requests.head; link; link = link->next)
        if (((struct request *)link->data)->period->number < oldest->period->number)
            oldest = link->data;
    g_queue_remove(&self->requests, oldest);
    retire(self, oldest, false);
}

void backlog_add(struct backlog *self, char *url, const GArray *parts)
{
    struct period *period = g_new(struct period, 1);
    *period = (struct period){url, self->added++, parts->len};
    self->periods++;
    for (guint i = 0; i < parts->len; i++) {
        struct request request = {period, g_array_index(parts, struct pprof_part, i)};
        g_queue_push_tail(&self->requests, g_memdup2(&request, sizeof request));
        self->bytes += g_bytes_get_size(request.part.body);
        self->plain_bytes += request.part.plain_size;
    }
    while (self->periods > MAX_PERIODS || (self->bytes > MAX_BYTES && self->periods > 2))
        drop_oldest_request(self);
}

const struct request *backlog_begin(struct backlog *self)
{
    return self->sending = g_queue_pop_head(&self->requests);
}

void backlog_settle(struct backlog *self, bool was_accepted)
{
    retire(self, g_steal_pointer(&self->sending), was_accepted);
}

void backlog_put_back(struct backlog *self)
{
    g_queue_push_head(&self->requests, g_steal_pointer(&self->sending));
}

bool backlog_postpone(struct backlog *self)
{
    struct request *request = self->sending;
    request->lone_refusals += request->refusals > 0 && self->accepted > request->accepted_before;
    request->accepted_before = self->accepted;
    if (request->lone_refusals == MAX_LONE_REFUSALS) {
        backlog_settle(self, false);
        return false;
    }
    if (++request->refusals < TRIES_IN_A_ROW)
        backlog_put_back(self);
    else
        g_queue_push_tail(&self->requests, g_steal_pointer(&self->sending));
    return true;
}

void backlog_clear(struct backlog *self)
{
    if (self->sending)
        backlog_settle(self, false);
    for (struct request *request; (request = g_queue_pop_head(&self->requests));)
        retire(self, request, false);
}
