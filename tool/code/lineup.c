/*
 * A JIT may replace a function many times between a sample and its unwinding, so what is in the
 * process by then says nothing. But an engine can copy a function's witnesses at the sample itself,
 * if it is told in advance where they are. Code that has cost a walk its callers therefore becomes
 * a suspect: it is kept after it has gone, and its witnesses are asked for. When another walk is
 * cut, it is made again with the suspects whose witnesses all held at its moment.
 *
 * A JIT that replaces code tends to reuse the same buffers, so the witnesses of one function often
 * serve for its successor, from the first sample on.
 *
 * Only registered code qualifies, since its witnesses include the very bytes from which its name
 * and its table were read. The same instructions alone could belong to another name.
 */
#include "code/lineup.h"

#include "base/clock.h"

#define SUSPICION_TIME (2 * SECOND)

enum {
    MAX_SUSPECTS = 16
};

struct suspect {
    struct code *code;
    uint64_t needed_at;
};

static void clear_suspect(void *suspect)
{
    code_unref(((struct suspect *)suspect)->code);
}

void lineup_init(struct lineup *lineup)
{
    *lineup = (struct lineup){g_array_new(FALSE, FALSE, sizeof(struct suspect)),
                              g_array_new(FALSE, FALSE, sizeof(struct range))};
    g_array_set_clear_func(lineup->suspects, clear_suspect);
}

void lineup_clear(struct lineup *lineup)
{
    g_array_unref(lineup->suspects);
    g_array_unref(lineup->wanted);
}

static struct suspect *suspect_at(const struct lineup *lineup, guint index)
{
    return &g_array_index(lineup->suspects, struct suspect, index);
}

static void want(GArray *wanted, struct range range)
{
    for (guint i = 0; i < wanted->len; i++) {
        struct range other = g_array_index(wanted, struct range, i);
        if (other.start <= range.start && range.end <= other.end)
            return;
    }
    g_array_append_val(wanted, range);
}

/* The latest first, since an engine may not have room for all. */
static void list_witnesses(struct lineup *lineup)
{
    g_array_set_size(lineup->wanted, 0);
    for (guint i = lineup->suspects->len; i-- > 0;) {
        const GArray *witnesses = suspect_at(lineup, i)->code->witnesses;
        for (guint j = 0; j < witnesses->len; j++) {
            struct iovec witness = g_array_index(witnesses, struct iovec, j);
            uint64_t start = (uint64_t)witness.iov_base;
            want(lineup->wanted, (struct range){start, start + witness.iov_len});
        }
    }
}

static bool is_alike(const struct code *one, const struct code *other)
{
    return one->witnesses->len == other->witnesses->len &&
           one->testimony->len == other->testimony->len &&
           memcmp(one->witnesses->data, other->witnesses->data,
                  one->witnesses->len * sizeof(struct iovec)) == 0 &&
           memcmp(one->testimony->data, other->testimony->data, one->testimony->len) == 0;
}

/* Of the same code read twice, the first is kept, so that the recording describes it once. */
static void suspect(struct lineup *lineup, struct code *code, uint64_t now)
{
    guint place = 0, count = lineup->suspects->len;
    while (place < count && !is_alike(suspect_at(lineup, place)->code, code))
        place++;
    struct suspect latest = {code_ref(place < count ? suspect_at(lineup, place)->code : code), now};
    if (place < count || count == MAX_SUSPECTS)
        g_array_remove_index(lineup->suspects, place < count ? place : 0);
    g_array_append_val(lineup->suspects, latest);
}

void lineup_enrol(struct lineup *lineup, const struct walked_frame *frames, size_t count,
                  uint64_t now)
{
    /* Inwards, since the innermost matter most. */
    for (size_t i = count; i-- > 0;) {
        struct code *code = ((const struct code_site *)frames[i].site)->named;
        if (code && code->tenure == TENURE_REGISTERED && code->testimony->len > 0)
            suspect(lineup, code, now);
    }
    list_witnesses(lineup);
}

static bool was_present(const struct code *code, const struct stack_window *copy)
{
    const uint8_t *expected = code->testimony->data;
    for (guint i = 0; i < code->witnesses->len; i++) {
        struct iovec witness = g_array_index(code->witnesses, struct iovec, i);
        uint64_t address = (uint64_t)witness.iov_base;
        const struct excerpt *seen = stack_excerpt(copy, address, witness.iov_len);
        if (!seen || memcmp(seen->bytes + (address - seen->start), expected, witness.iov_len) != 0)
            return false;
        expected += witness.iov_len;
    }
    return true;
}

static bool overlaps(const struct layer *layer, const struct code *code)
{
    for (guint i = 0; i < code->ranges->len; i++) {
        struct range range = g_array_index(code->ranges, struct range, i);
        if (layer_first(layer, range.start, range.end))
            return true;
    }
    return false;
}

bool lineup_recall(struct lineup *lineup, const struct snapshot *snapshot, struct layer *layer)
{
    for (guint i = 0; i < lineup->suspects->len; i++) {
        const struct code *code = suspect_at(lineup, i)->code;
        if (!was_present(code, snapshot->stack))
            continue;
        /* A JIT has left an old registration intact, so the witnesses cannot decide. */
        if (overlaps(layer, code)) {
            layer_empty(layer);
            return false;
        }
        suspect_at(lineup, i)->needed_at = snapshot->time;
        g_autoptr(Code) stand_in = code_new(module_ref(code->module), TENURE_PERMANENT);
        stand_in->bias = code->bias;
        g_array_append_vals(stand_in->ranges, code->ranges->data, code->ranges->len);
        layer_add(layer, stand_in);
    }
    return layer_first(layer, 0, UINT64_MAX);
}

void lineup_dismiss(struct layer *layer, struct walk *walk)
{
    /* Instructions are read from the process, which may have other code there by now. */
    for (size_t i = 0; i < walk->depth; i++) {
        const struct code_site *site = (const struct code_site *)walk->frames[i].site;
        if (site->named && site->named->layer == layer && site->site.has_second_rule) {
            walk->depth = i;
            walk->outcome = OUTCOME_CODE_CHANGED;
        }
    }
    layer_empty(layer);
}

void lineup_expire(struct lineup *lineup, uint64_t now)
{
    guint count = lineup->suspects->len;
    for (guint i = count; i-- > 0;)
        if (suspect_at(lineup, i)->needed_at + SUSPICION_TIME < now)
            g_array_remove_index(lineup->suspects, i);
    if (lineup->suspects->len != count)
        list_witnesses(lineup);
}
