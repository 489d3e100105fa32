#include "trace/encode.h"

#include "fxt/text.h"

/* In bytes. They leave more than half of a chunk for the values of the largest event. */
enum {
    MAX_NAME = 1024,
    MAX_LABEL = 128, /* a category, or the name of an argument */
};

static size_t string_words(size_t size, size_t limit)
{
    return 1 + fxt_words_for(size < limit ? size : limit);
}

/* Takes no more words than string_words() says. */
static uint64_t *put_string(uint64_t *at, usp_fxt_string string, size_t limit)
{
    at[0] = fxt_copy_text((char *)&at[1], string.bytes, string.size, limit);
    return at + 1 + fxt_words_for(at[0]);
}

static usp_fxt_string bounded(const char *text, size_t limit)
{
    return (usp_fxt_string){text, text ? strnlen(text, limit + 1) : 0};
}

struct shape {
    usp_fxt_string category, name;
    size_t words;
};

bool usp_args_are_valid(const usp_fxt_arg *args, size_t count)
{
    bool valid = count <= USP_FXT_MAX_ARGS;
    for (size_t i = 0; valid && i < count; i++)
        valid = (unsigned)args[i].type <= USP_FXT_BYTES;
    return valid;
}

static bool measure_shape(const struct event *event, struct shape *shape)
{
    if (!usp_args_are_valid(event->args, event->arg_count))
        return false;
    shape->category = bounded(event->category, MAX_LABEL);
    shape->name = bounded(event->name, MAX_NAME);
    shape->words = 1 + string_words(shape->category.size, MAX_LABEL) +
                   string_words(shape->name.size, MAX_NAME);
    for (size_t i = 0; i < event->arg_count; i++)
        shape->words += string_words(event->args[i].name.size, MAX_LABEL);
    return true;
}

static uint64_t *put_shape(uint64_t *at, const struct event *event, const struct shape *shape)
{
    uint64_t *types = at++;
    *types = event->arg_count;
    at = put_string(at, shape->category, MAX_LABEL);
    at = put_string(at, shape->name, MAX_NAME);
    for (size_t i = 0; i < event->arg_count; i++) {
        *types |= (uint64_t)event->args[i].type << 4 * (i + 1);
        at = put_string(at, event->args[i].name, MAX_LABEL);
    }
    return at;
}

/* Threads that race here each store a copy, and either will do. */
static uint32_t store_shape(struct pool *pool, const struct event *event, uint64_t *cache)
{
    struct shape shape;
    if (!measure_shape(event, &shape))
        return SHAPE_INLINE;
    uint64_t index = atomic_fetch_add(&pool->shape_words_used, shape.words);
    if (index + shape.words <= pool->view.shape_words)
        put_shape(pool->view.shapes + index, event, &shape);
    else
        index = SHAPE_INLINE;
    __atomic_store_n(cache, (uint64_t)pool->serial << 32 | index, __ATOMIC_RELEASE);
    return index;
}

static uint32_t find_shape(struct pool *pool, const struct event *event)
{
    uint64_t *cache =
        event->site ? &event->site->cache[SITE_SHAPE + pool->session] : event->probe_shape;
    if (!cache)
        return event->type == USP_FXT_END && event->arg_count == 0 ? SHAPE_NONE : SHAPE_INLINE;
    uint64_t cached = __atomic_load_n(cache, __ATOMIC_ACQUIRE);
    return cached >> 32 == pool->serial ? (uint32_t)cached : store_shape(pool, event, cache);
}

static size_t value_words(const struct event *event, size_t limit)
{
    size_t words = 0;
    for (size_t i = 0; i < event->arg_count; i++) {
        const usp_fxt_arg *arg = &event->args[i];
        words += arg_is_text(arg->type) ? string_words(arg->value.s.size, limit) : 1;
    }
    return words;
}

bool usp_encode(struct lane *lane, const struct event *event)
{
    struct shape inline_shape = {0};
    uint32_t shape = find_shape(lane->pool, event);
    if (shape == SHAPE_INLINE && !measure_shape(event, &inline_shape)) {
        usp_count_loss(lane->pool, LOSS_INVALID);
        return false;
    }

    /* The longest strings are cut until the event fits in a chunk. */
    bool has_id = fxt_event_has_id(event->type);
    size_t limit = CHUNK_WORDS * FXT_WORD, words;
    while ((words = 2 + has_id + inline_shape.words + value_words(event, limit)) > CHUNK_WORDS)
        limit -= limit / 8;
    if (words > lane->room && !usp_lane_next_chunk(lane, event->type == USP_FXT_END))
        return false;

    uint64_t *at = lane->at + 1;
    *at++ = read_time(lane->uses_counter);
    if (has_id)
        *at++ = event->id;
    if (shape == SHAPE_INLINE)
        at = put_shape(at, event, &inline_shape);
    for (size_t i = 0; i < event->arg_count; i++) {
        const usp_fxt_arg *arg = &event->args[i];
        if (arg_is_text(arg->type))
            at = put_string(at, arg->value.s, limit);
        else
            *at++ = arg->value.u;
    }
    *lane->at =
        event_head(event->type, at - lane->at, shape) | (event->probe_shape ? HEAD_IS_HIT : 0);
    lane_commit(lane, lane->at, at - lane->at);
    return true;
}
