#include "trace/transcribe.h"

#include <errno.h>

/* Far more than a program can lose, and small enough to be summed. */
#define MAX_BELIEVABLE_LOSS (UINT64_C(1) << 44)

struct cursor {
    const uint64_t *at, *end;
    bool failed;
};

static inline uint64_t take_word(struct cursor *cursor)
{
    if (cursor->at < cursor->end)
        return __atomic_load_n(cursor->at++, __ATOMIC_RELAXED);
    cursor->failed = true;
    return 0;
}

static inline usp_fxt_string take_string(struct cursor *cursor)
{
    uint64_t size = take_word(cursor);
    if (size > CHUNK_WORDS * FXT_WORD || fxt_words_for(size) > (size_t)(cursor->end - cursor->at)) {
        cursor->failed = true;
        size = 0;
    }
    usp_fxt_string string = {(const char *)cursor->at, size};
    cursor->at += fxt_words_for(size);
    return string;
}

static void take_shape(struct cursor *cursor, usp_fxt_record *event, usp_fxt_arg *args)
{
    uint64_t types = take_word(cursor);
    event->arg_count = types & 0xf;
    event->category = take_string(cursor);
    event->name = take_string(cursor);
    for (size_t i = 0; i < event->arg_count; i++) {
        args[i].type = types >> 4 * (i + 1) & 0xf;
        args[i].name = take_string(cursor);
    }
}

static void take_value(struct cursor *cursor, usp_fxt_arg *arg)
{
    if (arg_is_text(arg->type)) {
        arg->value.s = take_string(cursor);
        return;
    }
    arg->value.u = take_word(cursor);
    if (arg->type == USP_FXT_INT32)
        arg->value.i = (int32_t)arg->value.u;
    else if (arg->type == USP_FXT_UINT32)
        arg->value.u = (uint32_t)arg->value.u;
}

static bool take_event(const struct pool_view *view, struct cursor *chunk, uint64_t head,
                       usp_fxt_record *event, usp_fxt_arg *args)
{
    size_t type = fxt_bits(head, 0, 7), words = fxt_bits(head, 16, 31), shape = head >> 32;
    if (type > USP_FXT_FLOW_END || words < 2 || words - 1 > (size_t)(chunk->end - chunk->at) ||
        shape >= view->shape_words)
        return false;
    struct cursor body = {chunk->at, chunk->at + words - 1};
    struct cursor stored = {view->shapes + shape, view->shapes + view->shape_words};
    chunk->at = body.end;

    event->type = type;
    event->time = take_word(&body);
    event->id = fxt_event_has_id(type) ? take_word(&body) : 0;
    event->category.size = event->name.size = event->arg_count = 0;
    if (shape != SHAPE_NONE)
        take_shape(shape == SHAPE_INLINE ? &body : &stored, event, args);
    for (size_t i = 0; i < event->arg_count; i++)
        take_value(&body, &args[i]);
    return !body.failed && !stored.failed && stored.at - (view->shapes + shape) <= CHUNK_WORDS;
}

static uint64_t nanoseconds(const struct transcriber *transcriber, uint64_t time,
                            uint64_t not_before)
{
    if (transcriber->uses_counter)
        time = usp_timebase_convert(&transcriber->timebase, time);
    time -= transcriber->clock_lead;
    return time > not_before ? time : not_before;
}

static int write_record(const struct transcriber *transcriber, usp_fxt_record *event)
{
    return transcriber->ops ? transcriber->ops->write(transcriber->context, event)
                            : usp_fxt_write(transcriber->writer, event);
}

static void write_event(struct transcriber *transcriber, usp_fxt_record *event,
                        struct nesting *nesting)
{
    bool is_flow = event->type >= USP_FXT_FLOW_BEGIN;
    if (nesting->depth == 0 && (event->type == USP_FXT_END || (is_flow && nesting->lacks_start)))
        return;
    if (write_record(transcriber, event) == -EINVAL)
        transcriber->lost[LOSS_INVALID]++;
    else
        nesting->depth += (event->type == USP_FXT_BEGIN) - (event->type == USP_FXT_END);
}

static void write_thread_name(struct transcriber *transcriber, const struct chunk *chunk,
                              struct chunk_progress *progress)
{
    uint32_t namings = chunk->namings;
    if (namings == progress->namings)
        return;
    progress->namings = namings;
    uint64_t name[THREAD_NAME_SIZE / FXT_WORD + 1] = {0};
    for (size_t i = 0; i < THREAD_NAME_SIZE / FXT_WORD; i++)
        name[i] = chunk->thread_name[i];
    if (name[0] && transcriber->ops)
        transcriber->ops->name_thread(transcriber->context, progress->tid, (char *)name);
    else if (name[0])
        usp_fxt_name_thread(transcriber->writer, transcriber->pid, progress->tid, (char *)name);
}

/* Converts the times while the marks around them are still in the timebase. */
static void follow_gap(const struct transcriber *transcriber, const struct gap *gap,
                       uint64_t not_before, struct known_gap *known)
{
    uint64_t events = gap->events;
    if (events <= known->events || events > MAX_BELIEVABLE_LOSS)
        return;
    if (known->events == 0)
        known->from = nanoseconds(transcriber, gap->from, not_before);
    known->until = nanoseconds(transcriber, gap->until, known->from);
    known->ends = gap->ends;
    known->events = events;
}

void usp_transcribe_chunk(struct transcriber *transcriber, const struct listed_chunk *listed,
                          struct chunk_progress *progress, struct nesting *nesting)
{
    const struct pool_view *view = &transcriber->view;
    const struct chunk *chunk = &view->chunks[listed->index];
    if (progress->tid == 0)
        progress->tid = transcriber->ops
                            ? transcriber->ops->translate_tid(transcriber->context, chunk->tid)
                            : chunk->tid;
    write_thread_name(transcriber, chunk, progress);

    const uint64_t *words = view->words + (size_t)listed->index * CHUNK_WORDS;
    struct cursor cursor = {words + progress->words, words + listed->used};
    usp_fxt_arg args[USP_FXT_MAX_ARGS];
    usp_fxt_record event = {.pid = transcriber->pid, .tid = progress->tid, .args = args};
    while (cursor.at < cursor.end) {
        uint64_t head = take_word(&cursor);
        if (!take_event(view, &cursor, head, &event, args)) {
            transcriber->lost[LOSS_DAMAGED]++;
            break;
        }
        event.time = progress->time = nanoseconds(transcriber, event.time, progress->time);
        if (head & HEAD_IS_HIT && event.name.size && transcriber->ops)
            transcriber->ops->write_hit(transcriber->context, &event);
        else
            write_event(transcriber, &event, nesting);
    }
    progress->words = listed->used;
    if (listed->has_gap)
        follow_gap(transcriber, &chunk->gap, progress->time, &progress->gap);
}

/* An async span, because a gap need not nest with the thread's other spans. */
static void write_gap(struct transcriber *transcriber, const struct known_gap *gap, uint64_t tid,
                      enum loss_reason reason)
{
    usp_fxt_arg args[] = {
        {usp_fxt_text("count"), USP_FXT_UINT64, {.u = gap->events}},
        {usp_fxt_text("reason"), USP_FXT_STRING, {.s = usp_fxt_text(usp_loss_name(reason))}},
    };
    usp_fxt_record event = {.type = USP_FXT_ASYNC_BEGIN,
                            .time = gap->from,
                            .pid = transcriber->pid,
                            .tid = tid,
                            .id = gap->from ^ tid << 40,
                            .category = usp_fxt_text("unspool"),
                            .name = usp_fxt_text("[events lost]"),
                            .args = args,
                            .arg_count = 2};
    write_record(transcriber, &event);
    event.type = USP_FXT_ASYNC_END;
    event.time = gap->until;
    event.arg_count = 0;
    write_record(transcriber, &event);
    transcriber->lost[reason] += gap->events;
}

void usp_transcribe_gap(struct transcriber *transcriber, const struct chunk_progress *progress,
                        struct nesting *nesting)
{
    const struct known_gap *gap = &progress->gap;
    if (gap->events == 0)
        return;
    if (transcriber->ops)
        transcriber->ops->interrupt(transcriber->context, progress->tid);
    usp_fxt_arg label = {usp_fxt_text("end lost"), USP_FXT_BOOL, {.u = true}};
    usp_fxt_record end = {.type = USP_FXT_END,
                          .time = gap->from,
                          .pid = transcriber->pid,
                          .tid = progress->tid,
                          .args = &label,
                          .arg_count = 1};
    for (uint64_t i = 0; i < gap->ends && nesting->depth > 0; i++)
        write_event(transcriber, &end, nesting);
    write_gap(transcriber, gap, progress->tid, LOSS_BUFFER_FULL);
}

void usp_transcribe_pool_gaps(struct transcriber *transcriber)
{
    for (enum loss_reason reason = 0; reason < LOSS_REASONS; reason++) {
        struct known_gap gap = {0};
        follow_gap(transcriber, &transcriber->view.header->gaps[reason], 0, &gap);
        if (gap.events > 0)
            write_gap(transcriber, &gap, transcriber->pid, reason);
    }
}

const char *usp_loss_name(enum loss_reason reason)
{
    static const char *const names[LOSS_REASONS] = {
        [LOSS_BUFFER_FULL] = "trace buffer full",
        [LOSS_TOO_MANY_THREADS] = "too many threads for the trace buffer",
        [LOSS_NESTED_SIGNALS] = "signal handlers nested too deeply",
        [LOSS_INVALID] = "invalid event",
        [LOSS_DAMAGED] = "trace buffer damaged",
    };
    return names[reason];
}
