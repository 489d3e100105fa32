/*
 * Writers buffer by thread, and some keep a buffer for each signal handler too, so an end may come
 * before its beginning. Edges are therefore gathered, sorted by time, and only then paired. Events
 * of one moment keep the order of the file, which is all that tells an outer span from an inner.
 */
#include "profile/events.h"

#include <inttypes.h>

#include "profile/fxt_file.h"
#include "profile/tasks.h"

#define GAP_NAME "[events lost]"
#define NO_SPAN UINT32_MAX

/*
 * A span is begun and ended on a track: that of its thread, or one for its async id. A thread's
 * span that follows a task is also on one for its task and name, where an instant may end it.
 */
struct edge {
    uint64_t time;
    uint64_t end_time; /* of a complete event */
    const char *name;
    uint64_t task;
    uint32_t thread, async_track, task_track;
    usp_fxt_type type : 8;
    bool end_lost, follows_task;
};

struct event_log {
    Profile *profile;
    GArray *edges;
    GHashTable *tracks; /* but for threads': a key to its number, from 1 */
    GHashTable *gaps;   /* a reason to how many events it lost */
    uint64_t first, last;
};

struct event_log *event_log_new(Profile *profile)
{
    struct event_log *log = g_new(struct event_log, 1);
    *log = (struct event_log){profile, g_array_new(FALSE, FALSE, sizeof(struct edge)),
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                              g_hash_table_new(NULL, NULL), UINT64_MAX};
    return log;
}

static const usp_fxt_arg *find_arg(const usp_fxt_record *event, const char *name,
                                   usp_fxt_arg_type type)
{
    for (size_t i = 0; i < event->arg_count; i++)
        if (event->args[i].type == type && fxt_string_is(event->args[i].name, name))
            return &event->args[i];
    return NULL;
}

static void count_gap(struct event_log *log, const usp_fxt_record *event)
{
    const usp_fxt_arg *count = find_arg(event, "count", USP_FXT_UINT64);
    const usp_fxt_arg *why = find_arg(event, "reason", USP_FXT_STRING);
    if (!count || !why)
        return;
    void *reason = (void *)profile_string(log->profile, why->value.s.bytes, why->value.s.size);
    size_t before = GPOINTER_TO_SIZE(g_hash_table_lookup(log->gaps, reason));
    g_hash_table_insert(log->gaps, reason, GSIZE_TO_POINTER(before + count->value.u));
}

static uint32_t find_track(struct event_log *log, const char *kind, uint64_t pid, uint64_t id,
                           const char *name)
{
    g_autofree char *key =
        g_strdup_printf("%s %" PRIx64 " %" PRIx64 " %p", kind, pid, id, (const void *)name);
    uint32_t track = GPOINTER_TO_UINT(g_hash_table_lookup(log->tracks, key));
    if (!track) {
        track = g_hash_table_size(log->tracks) + 1;
        g_hash_table_insert(log->tracks, g_steal_pointer(&key), GUINT_TO_POINTER(track));
    }
    return track;
}

static uint32_t find_task_track(struct event_log *log, const usp_fxt_record *event,
                                const struct edge *edge)
{
    return edge->task == THREADS_OWN_TASK
               ? find_track(log, "thread", event->pid, event->tid, edge->name)
               : find_track(log, "task", event->pid, edge->task, edge->name);
}

static uint64_t task_in(const usp_fxt_record *event, const char *argument)
{
    const usp_fxt_arg *found = find_arg(event, argument, USP_FXT_POINTER);
    return found ? found->value.u : NO_TASK;
}

void event_log_add(struct event_log *log, const usp_fxt_record *event, uint32_t thread)
{
    struct edge edge = {event->time, MAX(event->time, event->end_time), .thread = thread,
                        .type = event->type};
    log->first = MIN(log->first, edge.time);
    log->last = MAX(log->last, edge.end_time);
    if (event->type == USP_FXT_END)
        edge.end_lost = find_arg(event, "end lost", USP_FXT_BOOL);
    else
        edge.name = profile_string(log->profile, event->name.bytes, event->name.size);

    bool is_instant = event->type == USP_FXT_INSTANT || event->type == USP_FXT_ASYNC_INSTANT;
    edge.task = task_in(event, is_instant ? ENDS_SPAN_ARGUMENT : TASK_ARGUMENT);
    edge.follows_task = edge.task;
    if (!edge.follows_task)
        edge.task = task_in(event, IN_TASK_ARGUMENT);
    else if (is_instant || event->type == USP_FXT_BEGIN)
        edge.task_track = find_task_track(log, event, &edge);

    if (is_instant && !edge.task_track) {
        g_array_append_val(log->profile->instants,
                           ((struct instant){edge.time, edge.name, thread, edge.task}));
        return;
    }
    if (event->type == USP_FXT_ASYNC_BEGIN || event->type == USP_FXT_ASYNC_END)
        edge.async_track = find_track(log, "async", event->pid, event->id, edge.name);
    if (event->type == USP_FXT_ASYNC_BEGIN && fxt_string_is(event->name, GAP_NAME))
        count_gap(log, event);
    g_array_append_val(log->edges, edge);
}

void event_log_widen(const struct event_log *log, uint64_t *first, uint64_t *last)
{
    *first = MIN(*first, log->first);
    *last = MAX(*last, log->last);
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *one = left, *other = right;
    int order = compare_ascending(one->start, other->start);
    return order ? order : compare_ascending(other->end, one->end);
}

static uint32_t *no_spans(size_t count)
{
    return memset(g_new(uint32_t, count + 1), 0xff, (count + 1) * sizeof(uint32_t));
}

/* The spans that are open on each track, as lists from the innermost. */
struct pairing {
    GArray *spans;
    uint32_t *on_thread, *on_track;
    uint32_t *opened_before, *opened_before_in_task; /* for each span */
};

static uint32_t *innermost_for(const struct pairing *pairing, const struct edge *edge)
{
    return edge->async_track ? &pairing->on_track[edge->async_track]
                             : &pairing->on_thread[edge->thread];
}

static void note_beginning(struct pairing *pairing, const struct edge *edge, uint32_t index)
{
    pairing->opened_before[index] = *innermost_for(pairing, edge);
    *innermost_for(pairing, edge) = index;
    if (edge->task_track) {
        pairing->opened_before_in_task[index] = pairing->on_track[edge->task_track];
        pairing->on_track[edge->task_track] = index;
    }
}

static void end_span(struct pairing *pairing, const struct edge *edge)
{
    uint32_t *open = innermost_for(pairing, edge);
    if (*open == NO_SPAN)
        return;
    struct span *span = &g_array_index(pairing->spans, struct span, *open);
    *open = pairing->opened_before[*open];
    if (span->ending == SPAN_FINISHED) /* by its task */
        return;
    span->end = edge->time;
    span->ending = edge->end_lost ? SPAN_END_LOST : SPAN_FINISHED;
}

static void end_span_of_task(struct pairing *pairing, const struct edge *edge)
{
    uint32_t *open = &pairing->on_track[edge->task_track];
    while (*open != NO_SPAN) {
        struct span *span = &g_array_index(pairing->spans, struct span, *open);
        *open = pairing->opened_before_in_task[*open];
        if (span->ending != SPAN_FINISHED) {
            span->end = edge->time;
            span->ending = SPAN_FINISHED;
            span->is_async = true;
            return;
        }
    }
}

/* An end that has no beginning is ignored. */
static void pair_edges(struct event_log *log)
{
    Profile *profile = log->profile;
    g_autofree uint32_t *on_thread = no_spans(profile->threads->len);
    g_autofree uint32_t *on_track = no_spans(g_hash_table_size(log->tracks));
    g_autofree uint32_t *opened_before = g_new(uint32_t, log->edges->len);
    g_autofree uint32_t *opened_before_in_task = g_new(uint32_t, log->edges->len);
    struct pairing pairing = {profile->spans, on_thread, on_track, opened_before,
                              opened_before_in_task};
    for (guint i = 0; i < log->edges->len; i++) {
        const struct edge *edge = &g_array_index(log->edges, struct edge, i);
        struct span span = {edge->time,
                            edge->end_time,
                            .name = edge->name,
                            .task = edge->task,
                            .thread = edge->thread,
                            .is_async = edge->async_track,
                            .follows_task = edge->follows_task};
        if (edge->type == USP_FXT_COMPLETE) {
            g_array_append_val(profile->spans, span);
        } else if (edge->type == USP_FXT_BEGIN || edge->type == USP_FXT_ASYNC_BEGIN) {
            span.end = profile->end_time;
            span.ending = SPAN_UNFINISHED;
            note_beginning(&pairing, edge, profile->spans->len);
            g_array_append_val(profile->spans, span);
        } else if (edge->task_track) {
            end_span_of_task(&pairing, edge);
        } else {
            end_span(&pairing, edge);
        }
    }
}

static void find_self_times(Profile *profile)
{
    g_autofree uint32_t *innermost = no_spans(profile->threads->len);
    g_autofree uint32_t *outer = g_new(uint32_t, profile->spans->len);
    struct span *spans = (struct span *)profile->spans->data;
    for (uint32_t i = 0; i < profile->spans->len; i++) {
        spans[i].self = spans[i].end - spans[i].start;
        if (spans[i].is_async)
            continue;
        uint32_t around = innermost[spans[i].thread];
        while (around != NO_SPAN && spans[around].end < spans[i].end)
            around = outer[around];
        if (around != NO_SPAN)
            spans[around].self -= MIN(spans[around].self, spans[i].self);
        outer[i] = around;
        innermost[spans[i].thread] = i;
    }
}

/* A recorder counts its own losses; a program that traces itself leaves only the gaps. */
static void add_loss(void *reason, void *count, void *context)
{
    Profile *profile = context;
    g_array_append_val(profile->losses, ((struct loss){reason, GPOINTER_TO_SIZE(count)}));
}

void event_log_finish(struct event_log *log)
{
    Profile *profile = log->profile;
    sort_by_time(log->edges);
    pair_edges(log);
    g_array_unref(log->edges);
    g_array_sort(profile->spans, compare_spans);
    sort_by_time(profile->instants);
    find_self_times(profile);
    if (!*profile->engine)
        g_hash_table_foreach(log->gaps, add_loss, profile);
    g_hash_table_unref(log->gaps);
    g_hash_table_unref(log->tracks);
    g_free(log);
}
