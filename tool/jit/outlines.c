#include "jit/outlines.h"

#include "base/clock.h"
#include "base/ranges.h"

enum {
    MAX_OUTLINES = 1 << 21, /* with those that have gone since the last pass */
    FIRST_WALK = 1,
};

/* The lock is held for one entry at a time, since a stopped thread may be waiting for it. */
struct outlines {
    GMutex lock;
    GTree *tree;
    struct outline_news news;
    uint64_t polls;
};

struct outlines *outlines_new(uint64_t polls)
{
    struct outlines *self = g_new(struct outlines, 1);
    *self = (struct outlines){.tree = range_tree_new(g_free), .polls = polls};
    g_mutex_init(&self->lock);
    return self;
}

void outlines_free(struct outlines *self)
{
    g_mutex_clear(&self->lock);
    g_tree_unref(self->tree);
    g_clear_pointer(&self->news.vacated, g_array_unref);
    g_free(self);
}

static void note_vacated(struct outlines *self, struct range range)
{
    if (!self->news.vacated)
        self->news.vacated = g_array_new(FALSE, FALSE, sizeof range);
    g_array_append_val(self->news.vacated, range);
}

static void drop(struct outlines *self, const struct outline *outline)
{
    note_vacated(self, outline->range);
    range_tree_remove(self->tree, outline->range);
}

static bool add(struct outlines *self, struct outline fresh)
{
    for (struct outline *rival; (rival = range_tree_first(self->tree, fresh.range));) {
        if (rival->entry == fresh.entry && rival->digest == fresh.digest) {
            rival->walk = MAX(rival->walk, fresh.walk);
            return false;
        }
        if (rival->walk >= fresh.walk) {
            if (fresh.walk == FIRST_WALK) /* it may have been loaded while the list was short */
                note_vacated(self, fresh.range);
            return true;
        }
        drop(self, rival);
    }
    if (g_tree_nnodes(self->tree) >= MAX_OUTLINES) {
        self->news.has_overflowed = true;
        return true;
    }
    range_tree_insert(self->tree, g_memdup2(&fresh, sizeof fresh));
    self->news.has_arrivals = true;
    return true;
}

bool outlines_add(struct outlines *self, const GArray *ranges, uint64_t entry, uint32_t digest,
                  uint64_t walk)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    bool is_new = false;
    for (guint i = 0; i < ranges->len; i++)
        is_new |= add(self, (struct outline){g_array_index(ranges, struct range, i), entry, walk,
                                             clock_now(), self->polls, digest});
    return is_new;
}

void outlines_drop_older(struct outlines *self, uint64_t walk)
{
    for (struct range rest = {0, UINT64_MAX};;) {
        G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
        const struct outline *outline = range_tree_first(self->tree, rest);
        if (!outline)
            return;
        rest.start = outline->range.end;
        if (outline->walk < walk)
            drop(self, outline);
    }
}

bool outlines_find(struct outlines *self, uint64_t address, struct outline *found)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    const struct outline *outline =
        range_tree_first(self->tree, (struct range){address, address + 1});
    if (outline)
        *found = *outline;
    return outline;
}

bool outlines_allow(struct outlines *self, const GArray *ranges, uint64_t entry)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    for (guint i = 0; i < ranges->len; i++) {
        struct range rest = g_array_index(ranges, struct range, i);
        for (const struct outline *one; (one = range_tree_first(self->tree, rest));) {
            if (one->entry != entry)
                return false;
            rest.start = one->range.end;
        }
    }
    return true;
}

struct outline_news outlines_take_news(struct outlines *self, uint64_t polls)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    struct outline_news news = self->news;
    self->news = (struct outline_news){0};
    self->polls = polls;
    return news;
}
