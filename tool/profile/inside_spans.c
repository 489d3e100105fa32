#include "profile/inside_spans.h"

struct inside_spans {
    const Profile *profile;
    GHashTable *intervals; /* a scope to an array of them, in order and apart */
};

/* An async span is on no one thread, so it covers its whole process. */
static void *scope_of(const Profile *profile, uint32_t thread, bool is_async)
{
    return GSIZE_TO_POINTER(is_async ? PROFILE_AT(profile, threads, thread, thread)->pid * 2 + 1
                                     : (uint64_t)thread * 2);
}

static void cover(GHashTable *inside, void *scope, struct interval next)
{
    GArray *intervals = g_hash_table_lookup(inside, scope);
    if (!intervals)
        g_hash_table_insert(inside, scope, intervals = g_array_new(FALSE, FALSE, sizeof next));
    struct interval *last =
        intervals->len ? &g_array_index(intervals, struct interval, intervals->len - 1) : NULL;
    if (last && next.start <= last->end)
        last->end = MAX(last->end, next.end);
    else
        g_array_append_val(intervals, next);
}

struct inside_spans *inside_spans_new(const Profile *profile, GHashTable *names)
{
    struct inside_spans *self = g_new(struct inside_spans, 1);
    *self = (struct inside_spans){
        profile, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    for (guint i = 0; i < profile->spans->len; i++) {
        const struct span *span = PROFILE_AT(profile, spans, span, i);
        if (g_hash_table_contains(names, span->name))
            cover(self->intervals, scope_of(profile, span->thread, span->is_async),
                  (struct interval){span->start, span->end});
    }
    return self;
}

void inside_spans_free(struct inside_spans *self)
{
    g_hash_table_unref(self->intervals);
    g_free(self);
}

static int compare_to_interval(const void *key, const void *element)
{
    const struct interval *inner = key, *outer = element;
    return inner->start < outer->start ? -1 : inner->end > outer->end;
}

static bool is_covered(const struct inside_spans *self, void *scope, struct interval when)
{
    const GArray *intervals = g_hash_table_lookup(self->intervals, scope);
    return intervals &&
           bsearch(&when, intervals->data, intervals->len, sizeof when, compare_to_interval);
}

static bool holds(const struct inside_spans *self, uint32_t thread, struct interval when)
{
    return is_covered(self, scope_of(self->profile, thread, false), when) ||
           is_covered(self, scope_of(self->profile, thread, true), when);
}

bool inside_spans_has_sample(const struct inside_spans *self, const struct profile_sample *sample)
{
    return holds(self, sample->thread, (struct interval){sample->time, sample->time});
}

bool inside_spans_has_span(const struct inside_spans *self, const struct span *span)
{
    return holds(self, span->thread, (struct interval){span->start, span->end});
}

bool inside_spans_has_instant(const struct inside_spans *self, const struct instant *instant)
{
    return holds(self, instant->thread, (struct interval){instant->time, instant->time});
}
