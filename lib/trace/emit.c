/*
 * From a call in the program to words in a pool. All of it is safe in a signal handler.
 *
 * A usp_span holds the serial numbers of the pools that took its beginning, and the end goes to
 * those alone. So no end lacks its beginning, whatever was started, switched or dropped in between.
 */
#include "trace/emit.h"

#include "sys/compiler.h"
#include "trace/categories.h"
#include "trace/recorder.h"

static inline uint32_t serial_in(usp_span span, enum session session)
{
    return span >> 32 * session;
}

static inline usp_span span_in(const struct pool *pool)
{
    return (usp_span)pool->serial << 32 * pool->session;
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

/* Writes the event to every pool, or an end to those of its span. Returns those that took it. */
static usp_span emit(const struct event *event, usp_span ending)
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
    enum session first = event->probe_shape ? SESSION_RECORDER : SESSION_OWN;
    for (enum session session = first; session < SESSIONS; session++) {
        struct lane *lane = &usp_emitter.lanes[level][session];
        if (!usp_emitter_follow(lane, session) ||
            (ending && serial_in(ending, session) != lane->pool->serial))
            continue;
        bool is_first = !lane->chunk;
        if (!usp_encode(lane, event))
            continue;
        taken |= span_in(lane->pool);
        if (is_first && level == 0)
            usp_emitter_introduce(lane);
    }
    set_level(level);
    return taken;
}

void usp_emit_hit(const struct event *hit)
{
    emit(hit, 0);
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
        return (usp_span)serial << 32 * session;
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
    return emit(&(struct event){USP_FXT_BEGIN, site, site->category, site->name}, 0);
}

usp_span usp_trace_site_begin(usp_trace_site *site)
{
    usp_span span = 0;
    if (USP_LIKELY(site_is_known_on(site)))
        span = emit_quickly_at_site(&(struct event){USP_FXT_BEGIN, site});
    return USP_LIKELY(span != 0) ? span : begin_slowly(site);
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
    emit(&(struct event){USP_FXT_END, .args = args, .arg_count = arg_count}, span);
}

static USP_ALWAYS_INLINE bool end_in(enum session session, usp_span span)
{
    return emit_quickly(session, serial_in(span, session), SHAPE_NONE,
                        &(struct event){USP_FXT_END});
}

void usp_trace_end(usp_span span, const usp_fxt_arg *args, size_t arg_count)
{
    if (USP_LIKELY(span != 0 && arg_count == 0)) {
        if (!serial_in(span, SESSION_RECORDER) && end_in(SESSION_OWN, span))
            return;
        if (!serial_in(span, SESSION_OWN) && end_in(SESSION_RECORDER, span))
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
    return emit(&(struct event){type, fixed, site->category, name, id, args, arg_count}, 0);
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
    return emit(&(struct event){USP_FXT_BEGIN, NULL, category, name, 0, args, arg_count}, 0);
}

void usp_trace_event(usp_fxt_type type, const char *category, uint64_t id, const char *name,
                     const usp_fxt_arg *args, size_t arg_count)
{
    if (!gate() || !usp_category_is_on(category))
        return;
    if (stands_alone(type))
        emit(&(struct event){type, NULL, category, name, id, args, arg_count}, 0);
    else
        count_loss(LOSS_INVALID);
}

void usp_trace_counter(const char *category, const char *name, double value)
{
    usp_trace_event(USP_FXT_COUNTER, category, 0, name, &(usp_fxt_arg)USP_DOUBLE("value", value),
                    1);
}
