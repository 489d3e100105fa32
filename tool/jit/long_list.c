/*
 * Only an outline of each entry is kept (outlines.h), and its object is loaded when a stack first
 * holds its code. A poll reads a few of the newest entries. Everything longer is for two other
 * threads, so that neither a stopped thread nor a ring waits for it: one reads on from where a poll
 * has left off, and the other makes passes over the whole list, to see what has gone or was missed.
 */
#include "jit/long_list.h"

#include <stdatomic.h>

#include "base/thread.h"
#include "jit/gdb_list.h"
#include "jit/misses.h"
#include "jit/outlines.h"

#define PASS_INTERVAL (50 * MILLISECOND)
#define LONGEST_PREPARATION (3 * SECOND)

enum {
    READ_AT_A_POLL = 32,
    MAX_WALKS_WAITING = 4096,
    PREPARATION_POLL_MICROSECONDS = 1000,
};

/* Counted, since a walk may outlast the source. */
struct long_list {
    struct source *source;
    uint64_t descriptor, made_at;
    struct outlines *outlines;
    struct misses misses;
    struct gdb_descriptor seen;
    uint32_t head_digest;
    uint64_t walks;
    bool needs_pass, has_arrivals;

    /* Shared with the other threads. */
    atomic_uint walks_waiting;
    atomic_bool is_closing, is_too_long;
    struct rate_limit rate_limit; /* theirs while any walk is waiting, as is the next */
    uint64_t passed_at;
};

struct list_walk {
    struct long_list *list;
    struct process process;
    uint64_t number, next;
    uint64_t old_head; /* 0 in a pass, which stops at no entry */
};

/* Leaves `next` at 0 if it has reached the end, or what was read before. False if it is lost. */
static bool walk_on(struct list_walk *walk, uint64_t most)
{
    struct long_list *self = walk->list;
    g_auto(GdbReader) reader = {walk->process};
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    uint64_t passed = 0; /* Brent's test for a circle */
    for (uint64_t steps = 1; walk->next && steps <= most; steps++) {
        uint64_t at = walk->next;
        struct gdb_entry entry;
        if (at == passed || self->is_closing || !gdb_read_entry(&reader, at, &entry))
            return false;
        if (__builtin_popcountll(steps) == 1)
            passed = at;
        g_array_set_size(ranges, 0);
        uint32_t digest = gdb_outline(&reader, &entry, ranges);
        bool is_known = ranges->len
                            ? !outlines_add(self->outlines, ranges, at, digest, walk->number)
                            : at == walk->old_head;
        walk->next = is_known && walk->old_head ? 0 : entry.next;
    }
    return true;
}

static void clear_list(void *list)
{
    outlines_free(((struct long_list *)list)->outlines);
}

static void walk_aside(void *element, void *unused G_GNUC_UNUSED)
{
    g_autofree struct list_walk *walk = element;
    struct long_list *self = walk->list;
    thread_be_patient();
    uint64_t started = clock_now();
    bool is_sound = walk_on(walk, MAX_REGISTERED);
    if (is_sound && walk->next)
        self->is_too_long = true;
    if (!walk->old_head) {
        if (is_sound)
            outlines_drop_older(self->outlines, walk->number);
        if (walk->number > 1)
            rate_limit_spend(&self->rate_limit, started);
        self->passed_at = started;
    }
    self->walks_waiting--;
    g_atomic_rc_box_release_full(self, clear_list);
}

static void *start_worker(void *unused G_GNUC_UNUSED)
{
    return thread_start_worker(walk_aside, NULL);
}

/* The two threads serve all processes. */
static void put_aside(struct list_walk walk)
{
    static GOnce for_gaps = G_ONCE_INIT, for_passes = G_ONCE_INIT;
    GOnce *worker = walk.old_head ? &for_gaps : &for_passes;
    walk.list = g_atomic_rc_box_acquire(walk.list);
    walk.list->walks_waiting++;
    g_thread_pool_push(g_once(worker, start_worker, NULL), g_memdup2(&walk, sizeof walk), NULL);
}

static void consider_pass(struct long_list *self)
{
    uint64_t now = clock_now();
    if (!self->needs_pass || self->walks_waiting > 0 || now < self->passed_at + PASS_INTERVAL ||
        !rate_limit_allows(&self->rate_limit, now))
        return;
    self->needs_pass = false;
    put_aside((struct list_walk){self, *source_process(self->source), ++self->walks,
                                 self->seen.first_entry});
}

static void read_newest(struct long_list *self)
{
    g_auto(GdbReader) reader = {*source_process(self->source)};
    struct gdb_descriptor now;
    struct gdb_entry head;
    if (!gdb_read_descriptor(self->source, self->descriptor, &now))
        return;
    uint32_t digest =
        gdb_read_entry(&reader, now.first_entry, &head) ? gdb_outline(&reader, &head, NULL) : 0;
    if (memcmp(&now, &self->seen, sizeof now) == 0 && digest == self->head_digest)
        return;
    struct list_walk walk = {self, reader.process, self->walks + 1, now.first_entry,
                             self->seen.first_entry ?: UINT64_MAX};
    self->seen = now;
    self->head_digest = digest;
    self->needs_pass = true;
    if (self->walks == 0) /* the first pass is yet to begin */
        return;
    self->walks++;
    if (walk_on(&walk, READ_AT_A_POLL) && walk.next && self->walks_waiting < MAX_WALKS_WAITING)
        put_aside(walk);
}

/* Unloads the code whose outlines have gone. */
static void take_news(struct long_list *self)
{
    struct range_map *map = &self->source->map;
    struct outline_news news = outlines_take_news(self->outlines, map->context->polls);
    for (guint i = 0; news.vacated && i < news.vacated->len; i++) {
        struct range range = g_array_index(news.vacated, struct range, i);
        map->context->has_lost_code = true;
        for (struct code *old; (old = range_map_first(map, range.start, range.end));)
            range_map_remove(old);
    }
    g_clear_pointer(&news.vacated, g_array_unref);
    if (atomic_exchange(&self->is_too_long, false) || news.has_overflowed)
        registry_notice_full(self->source);
    self->has_arrivals |= news.has_arrivals;
}

struct long_list *long_list_new(struct source *source, uint64_t descriptor)
{
    struct long_list *self = g_atomic_rc_box_new(struct long_list);
    *self = (struct long_list){source, descriptor, clock_now(),
                               outlines_new(source->map.context->polls)};
    read_newest(self);
    consider_pass(self);
    return self;
}

void long_list_free(struct long_list *self)
{
    self->is_closing = true;
    misses_clear(&self->misses);
    g_atomic_rc_box_release_full(self, clear_list);
}

/* A second poll that no sample has prompted is a preparation for attaching, which can wait. */
static void wait_if_preparing(struct long_list *self)
{
    const struct process_context *context = self->source->map.context;
    while (!context->time && context->polls == 2 && self->walks_waiting > 0 &&
           clock_now() < self->made_at + LONGEST_PREPARATION)
        g_usleep(PREPARATION_POLL_MICROSECONDS);
}

void long_list_poll(struct long_list *self)
{
    wait_if_preparing(self);
    read_newest(self);
    consider_pass(self);
    take_news(self);
    bool has_news = self->has_arrivals;
    self->has_arrivals = false;
    misses_retry(&self->misses, self->source, has_news);
}

/* An entry that has been taken out may lie intact, while other code has its addresses. */
static bool is_linked(const struct process *process, uint64_t at, const struct gdb_entry *entry)
{
    struct gdb_entry previous;
    return !entry->previous ||
           (PROCESS_READ(process, entry->previous, &previous) && previous.next == at);
}

/* What is loaded has been there for as long as its outline. */
static bool load(struct long_list *self, const struct outline *outline)
{
    g_auto(GdbReader) reader = {*source_process(self->source)};
    struct gdb_entry entry;
    if (!gdb_read_entry(&reader, outline->entry, &entry) ||
        !is_linked(&reader.process, outline->entry, &entry))
        return false;
    g_autoptr(Code) code =
        gdb_load(&reader.process, &(struct registration){outline->entry, entry.object, entry.size});
    if (!code || gdb_outline(&reader, &entry, NULL) != outline->digest ||
        !outlines_allow(self->outlines, code->ranges, outline->entry))
        return false;
    code->first_seen = outline->first_seen;
    range_map_add(&self->source->map, code);
    code->first_poll = outline->first_poll;
    return true;
}

void long_list_search(struct long_list *self, uint64_t address)
{
    read_newest(self);
    take_news(self);
    struct outline outline;
    if (outlines_find(self->outlines, address, &outline) && load(self, &outline))
        return;
    self->needs_pass = true;
    misses_add(&self->misses, self->source, address);
}
