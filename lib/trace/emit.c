/*
 * From a call in the program to words in a pool. All of it is safe in a signal handler.
 *
 * A usp_span holds, for each session that took its beginning, how deep it is on its thread. The end
 * goes only to the pool that took the beginning, so no end lacks one, whatever was started,
 * switched or dropped in between. The depth also shows when longjmp() has skipped the ends of inner
 * spans.
 */
#include "trace/emit.h"

#include "sys/compiler.h"
#include "trace/categories.h"
#include "trace/recorder.h"

static inline uint32_t depth_in(usp_span span, enum session session)
{
    return span >> 32 * session;
}

/* Notes that a pool has taken an event. Returns its part of the span, or 1 if it begins none. */
static USP_ALWAYS_INLINE usp_span note_taken(usp_fxt_type type, enum session session,
                                             uint32_t serial)
{
    struct open_spans *open = &usp_emitter.open[session];
    if (type != USP_FXT_BEGIN)
        return 1;
    if (USP_UNLIKELY(open->serial != serial)) {
        open->floor = open->depth;
        atomic_signal_fence(memory_order_seq_cst);
        open->serial = serial;
    }
    return (usp_span)++open->depth << 32 * session;
}

static void count_loss(enum loss_reason reason)
{
    for (enum session session = 0; session < SESSIONS; session++) {
        struct pool *pool = usp_pool_get(session);
        if (pool) {
            usp_count_loss(pool, reason);
            usp_pool_put(pool);
        }
    }
}

/* Writes the event to the pools from `first` to `last`. Returns 0 if none took it. */
static usp_span emit_in(const struct event *event, enum session first, enum session last)
{
    uint32_t level = usp_emitter.level;
    if (level >= LEVELS) {
        count_loss(LOSS_NESTED_SIGNALS);
        return 0;
    }
    if (gate() & GATE_ASKED)
        usp_recorder_answer();

    usp_span taken = 0;
    set_level(level + 1);
    for (enum session session = first; session <= last; session++) {
        struct lane *lane = &usp_emitter.lanes[level][session];
        if (!usp_emitter_follow(lane, session) ||
            (event->type == USP_FXT_END && usp_emitter.open[session].serial != lane->pool->serial))
            continue;
        bool is_first = !lane->chunk;
        if (!usp_encode(lane, event))
            continue;
        taken |= note_taken(event->type, session, lane->pool->serial);
        if (is_first && level == 0)
            usp_emitter_introduce(lane);
    }
    set_level(level);
    return taken;
}

static usp_span emit(const struct event *event)
{
    return emit_in(event, SESSION_OWN, SESSION_RECORDER);
}

void usp_emit_hit(const struct event *hit)
{
    emit_in(hit, SESSION_RECORDER, SESSION_RECORDER);
}

static USP_ALWAYS_INLINE bool all_are_numbers(const struct event *event)
{
    for (size_t i = 0; i < event->arg_count; i++)
        if (arg_is_text(event->args[i].type))
            return false;
    return true;
}

/*
 * The common case, in which emit() has nothing to decide: a known shape, no strings, no
 * interruption, and a lane with room. Reading the counter waits for earlier loads, so chains of
 * them are costly: the session is a constant here, and the lane has copies of what it needs.
 */
static USP_ALWAYS_INLINE bool emit_quickly(enum session session, uint32_t serial, uint32_t shape,
                                           const struct event *event)
{
    struct lane *lane = &usp_emitter.lanes[0][session];
    if (USP_UNLIKELY(usp_emitter.level != 0 || !all_are_numbers(event)))
        return false;
    set_level(1);
    size_t fixed = 2 + fxt_event_has_id(event->type), words = fixed + event->arg_count;
    bool can = lane_is_ready(lane, serial, words);
    if (USP_LIKELY(can)) {
        uint64_t *at = lane->at;
        at[0] = event_head(event->type, words, shape);
        at[1] = read_time(lane->uses_counter);
        if (fxt_event_has_id(event->type))
            at[2] = event->id;
        for (size_t i = 0; i < event->arg_count; i++)
            at[fixed + i] = event->args[i].value.u;
        lane_commit(lane, at, words);
    }
    set_level(0);
    return can;
}

static USP_ALWAYS_INLINE usp_span emit_quickly_in(enum session session, const struct event *event)
{
    uint64_t cached = site_shape(event->site, session);
    uint32_t serial = cached >> 32, shape = cached;
    if (USP_LIKELY(shape != SHAPE_INLINE) && emit_quickly(session, serial, shape, event))
        return note_taken(event->type, session, serial);
    return 0;
}

/* Returns 0 if the event is still to be emitted. */
static USP_ALWAYS_INLINE usp_span emit_quickly_at_site(const struct event *event)
{
    switch (gate()) {
    case GATE_OWN:
        return emit_quickly_in(SESSION_OWN, event);
    case GATE_RECORDER:
        return emit_quickly_in(SESSION_RECORDER, event);
    default:
        return 0;
    }
}

static inline bool site_is_known_on(const usp_trace_site *site)
{
    return __atomic_load_n(&site->cache[SITE_VERDICT], __ATOMIC_RELAXED) == usp_category_epoch + 1;
}

static bool site_is_on(usp_trace_site *site)
{
    uint64_t epoch = usp_category_epoch;
    uint64_t verdict = __atomic_load_n(&site->cache[SITE_VERDICT], __ATOMIC_RELAXED);
    if (verdict >> 1 != epoch >> 1) {
        verdict = epoch + usp_category_is_on(site->category);
        __atomic_store_n(&site->cache[SITE_VERDICT], verdict, __ATOMIC_RELAXED);
    }
    return verdict & 1;
}

bool usp_trace_site_enabled(usp_trace_site *site)
{
    return site_is_known_on(site) || site_is_on(site);
}

static __attribute__((noinline)) usp_span begin_slowly(usp_trace_site *site)
{
    if (!site_is_on(site))
        return 0;
    return emit(&(struct event){USP_FXT_BEGIN, site, site->category, site->name});
}

usp_span usp_trace_site_begin(usp_trace_site *site)
{
    usp_span span = 0;
    if (USP_LIKELY(site_is_known_on(site)))
        span = emit_quickly_at_site(&(struct event){USP_FXT_BEGIN, site});
    return USP_LIKELY(span != 0) ? span : begin_slowly(site);
}

static void end_slowly_in(enum session session, uint32_t depth, const struct event *end)
{
    static const usp_fxt_arg label = {{"end lost", sizeof "end lost" - 1}, USP_FXT_BOOL, {.u = 1}};
    struct open_spans *open = &usp_emitter.open[session];
    uint32_t skipped = open->depth - depth;
    if (skipped >= open->depth - open->floor)
        return; /* it has been ended, or its pool has gone */
    for (; skipped > 0; skipped--)
        emit_in(&(struct event){USP_FXT_END, .args = &label, .arg_count = 1}, session, session);
    emit_in(end, session, session);
    open->depth = depth - 1;
}

static __attribute__((noinline)) void end_slowly(usp_span span, const usp_fxt_arg *args,
                                                 size_t arg_count)
{
    if (!span)
        return;
    if (!usp_args_are_valid(args, arg_count)) {
        count_loss(LOSS_INVALID);
        arg_count = 0; /* the span has to end all the same */
    }
    const struct event end = {USP_FXT_END, .args = args, .arg_count = arg_count};
    for (enum session session = 0; session < SESSIONS; session++)
        if (depth_in(span, session))
            end_slowly_in(session, depth_in(span, session), &end);
}

static USP_ALWAYS_INLINE bool end_in(enum session session, usp_span span)
{
    struct open_spans *open = &usp_emitter.open[session];
    uint32_t depth = depth_in(span, session);
    if (USP_UNLIKELY(
            depth != open->depth || depth == open->floor ||
            !emit_quickly(session, open->serial, SHAPE_NONE, &(struct event){USP_FXT_END})))
        return false;
    open->depth = depth - 1;
    return true;
}

void usp_trace_end(usp_span span, const usp_fxt_arg *args, size_t arg_count)
{
    if (USP_LIKELY(span != 0 && arg_count == 0)) {
        if (!depth_in(span, SESSION_RECORDER) && end_in(SESSION_OWN, span))
            return;
        if (!depth_in(span, SESSION_OWN) && end_in(SESSION_RECORDER, span))
            return;
    }
    end_slowly(span, args, arg_count);
}

static bool stands_alone(usp_fxt_type type)
{
    return type == USP_FXT_INSTANT || type == USP_FXT_COUNTER ||
           (type >= USP_FXT_ASYNC_BEGIN && type <= USP_FXT_FLOW_END);
}

usp_span usp_trace_site_event(usp_trace_site *site, usp_fxt_type type, uint64_t id,
                              const char *name, const usp_fxt_arg *args, size_t arg_count)
{
    if (type != USP_FXT_BEGIN && !stands_alone(type)) {
        count_loss(LOSS_INVALID);
        return 0;
    }
    usp_span span =
        emit_quickly_at_site(&(struct event){type, site, NULL, NULL, id, args, arg_count});
    if (USP_LIKELY(span != 0))
        return span;
    usp_trace_site *fixed = site->name ? site : NULL;
    return emit(&(struct event){type, fixed, site->category, name, id, args, arg_count});
}

bool usp_trace_enabled(const char *category)
{
    if (gate() & GATE_ASKED)
        usp_recorder_answer();
    if (gate() & GATE_RECORDER)
        usp_emitter_let_go(); /* the recorder may have left */
    return gate() && usp_category_is_on(category);
}

usp_span usp_trace_begin(const char *category, const char *name, const usp_fxt_arg *args,
                         size_t arg_count)
{
    if (!gate() || !usp_category_is_on(category))
        return 0;
    return emit(&(struct event){USP_FXT_BEGIN, NULL, category, name, 0, args, arg_count});
}

void usp_trace_event(usp_fxt_type type, const char *category, uint64_t id, const char *name,
                     const usp_fxt_arg *args, size_t arg_count)
{
    if (!gate() || !usp_category_is_on(category))
        return;
    if (stands_alone(type))
        emit(&(struct event){type, NULL, category, name, id, args, arg_count});
    else
        count_loss(LOSS_INVALID);
}

void usp_trace_counter(const char *category, const char *name, double value)
{
    usp_trace_event(USP_FXT_COUNTER, category, 0, name, &(usp_fxt_arg)USP_DOUBLE("value", value),
                    1);
}
