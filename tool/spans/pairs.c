/*
 * Nothing makes a program fire its probes in pairs, or nest them. A start may have no end, an end
 * may come from before the recording, and two pairs may overlap. Written as they came, such hits
 * would end each other's spans and the program's own. So a start is held back until its end has
 * come, and the two are then written together: as a span of the thread if they nest with everything
 * else there, and as an async span if not. Readers sort by time.
 */
#include "spans/pairs.h"

#include <glib.h>
#include <stdbool.h>

#include "trace/layout.h"

enum {
    MAX_WAITING = 1024, /* on a thread; the oldest start then becomes an instant */
    MAX_KNOWN_PAIRS = 4096,
};

static const char *const starts[] = {"start", "begin", "entry", NULL};
static const char *const ends[] = {"end", "done", "return", NULL};

struct start {
    usp_fxt_record hit; /* with its full name */
    size_t stem;        /* the size of the name without its suffix */
    int64_t depth;      /* of the thread's own spans around it */
    bool is_crossed;    /* a span that began before it has ended */
    usp_fxt_arg args[]; /* followed by the bytes of all its strings */
};

struct thread {
    GQueue waiting; /* starts, the latest first */
    int64_t depth;
    uint64_t last_time, earliest_next;
};

struct pairs {
    struct shared_writer *shared_writer;
    GHashTable *threads; /* those that have fired a start, by tid */
    GHashTable *ended;   /* the stems that have had an end */
    GString *name;
};

static void free_thread(void *thread)
{
    g_queue_clear_full(&((struct thread *)thread)->waiting, g_free);
    g_free(thread);
}

struct pairs *pairs_new(struct shared_writer *shared_writer)
{
    struct pairs *pairs = g_new(struct pairs, 1);
    *pairs = (struct pairs){shared_writer, g_hash_table_new_full(NULL, NULL, NULL, free_thread),
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                            g_string_new(NULL)};
    return pairs;
}

void pairs_free(struct pairs *pairs)
{
    g_hash_table_unref(pairs->threads);
    g_hash_table_unref(pairs->ended);
    g_string_free(pairs->name, TRUE);
    g_free(pairs);
}

/* The size of a name without its last word and the `__`, `_` or `-` before that; or 0. */
static size_t stem_before(usp_fxt_string name, const char *const *words)
{
    size_t at = name.size;
    while (at > 0 && g_ascii_islower(name.bytes[at - 1]))
        at--;
    if (at < 2 || (name.bytes[at - 1] != '_' && name.bytes[at - 1] != '-'))
        return 0;
    for (; *words; words++)
        if (strlen(*words) == name.size - at &&
            memcmp(*words, name.bytes + at, name.size - at) == 0)
            return at - 1 - (name.bytes[at - 2] == '_');
    return 0;
}

static struct thread *find_thread(const struct pairs *pairs, uint64_t tid)
{
    if (g_hash_table_size(pairs->threads) == 0)
        return NULL;
    return g_hash_table_lookup(pairs->threads, GSIZE_TO_POINTER(tid));
}

/* Events of one moment keep the file's order, in which a start is late. So it shares no moment. */
static void keep_order(struct thread *thread, usp_fxt_record *event, bool is_start)
{
    if (event->time < thread->last_time) /* from a signal handler's buffer */
        return;
    thread->last_time = event->time;
    event->time = MAX(event->time, thread->earliest_next);
    thread->earliest_next = event->time + is_start;
}

static void keep_string(usp_fxt_string *string, char **storage)
{
    const char *bytes = string->bytes;
    string->bytes = *storage;
    if (string->size > 0)
        *storage = mempcpy(*storage, bytes, string->size);
}

static struct start *copy_start(const usp_fxt_record *hit, size_t stem, int64_t depth)
{
    size_t size = hit->category.size + hit->name.size;
    for (size_t i = 0; i < hit->arg_count; i++) {
        const usp_fxt_arg *arg = &hit->args[i];
        size += sizeof *arg + arg->name.size + (arg_is_text(arg->type) ? arg->value.s.size : 0);
    }
    struct start *start = g_malloc(sizeof *start + size);
    *start = (struct start){*hit, stem, depth};
    start->hit.args = start->args;
    char *storage = (char *)&start->args[hit->arg_count];
    keep_string(&start->hit.category, &storage);
    keep_string(&start->hit.name, &storage);
    for (size_t i = 0; i < hit->arg_count; i++) {
        start->args[i] = hit->args[i];
        keep_string(&start->args[i].name, &storage);
        if (arg_is_text(start->args[i].type))
            keep_string(&start->args[i].value.s, &storage);
    }
    return start;
}

static void write_oldest_as_instant(struct pairs *pairs, struct thread *thread)
{
    g_autofree struct start *start = g_queue_pop_tail(&thread->waiting);
    shared_writer_write_event(pairs->shared_writer, &start->hit);
}

/* `end` is NULL for a span that is unfinished. */
static void write_span(struct pairs *pairs, const struct start *start, const usp_fxt_record *end)
{
    usp_fxt_record event = start->hit;
    event.type = start->is_crossed ? USP_FXT_ASYNC_BEGIN : USP_FXT_BEGIN;
    event.id = event.time ^ event.tid << 40;
    event.name.size = start->stem;
    shared_writer_write_event(pairs->shared_writer, &event);
    if (!end)
        return;
    event.type = start->is_crossed ? USP_FXT_ASYNC_END : USP_FXT_END;
    event.time = end->time;
    event.args = end->args;
    event.arg_count = end->arg_count;
    shared_writer_write_event(pairs->shared_writer, &event);
}

static void add_start(struct pairs *pairs, struct thread *thread, usp_fxt_record *hit, size_t stem)
{
    if (!thread) {
        thread = g_new0(struct thread, 1);
        g_hash_table_insert(pairs->threads, GSIZE_TO_POINTER(hit->tid), thread);
    }
    if (thread->waiting.length == MAX_WAITING)
        write_oldest_as_instant(pairs, thread);
    keep_order(thread, hit, true);
    g_queue_push_head(&thread->waiting, copy_start(hit, stem, thread->depth));
}

static GList *find_start(const struct thread *thread, const usp_fxt_record *end, size_t stem)
{
    for (GList *link = thread->waiting.head; link; link = link->next) {
        const struct start *start = link->data;
        if (start->stem == stem && start->hit.time <= end->time &&
            memcmp(start->hit.name.bytes, end->name.bytes, stem) == 0)
            return link;
    }
    return NULL;
}

/* Returns whether the end had a start. */
static bool add_end(struct pairs *pairs, struct thread *thread, const usp_fxt_record *hit,
                    size_t stem)
{
    GList *found = find_start(thread, hit, stem);
    if (!found)
        return false;
    g_autofree struct start *start = found->data;
    start->is_crossed |= start->depth != thread->depth;
    for (GList *later = found->prev; later && !start->is_crossed; later = later->prev)
        ((struct start *)later->data)->is_crossed = true;
    g_queue_delete_link(&thread->waiting, found);
    write_span(pairs, start, hit);

    g_string_truncate(pairs->name, stem);
    if (g_hash_table_size(pairs->ended) < MAX_KNOWN_PAIRS &&
        !g_hash_table_contains(pairs->ended, pairs->name->str))
        g_hash_table_add(pairs->ended, g_strdup(pairs->name->str));
    return true;
}

bool probe_starts_pair(const char *name)
{
    return stem_before(usp_fxt_text(name), starts) > 0;
}

void pairs_add_hit(struct pairs *pairs, const usp_fxt_record *hit)
{
    g_string_set_size(pairs->name, hit->category.size + 1 + hit->name.size);
    char *colon = mempcpy(pairs->name->str, hit->category.bytes, hit->category.size);
    *colon = ':';
    memcpy(colon + 1, hit->name.bytes, hit->name.size);
    usp_fxt_record event = *hit;
    event.type = USP_FXT_INSTANT;
    event.name = (usp_fxt_string){pairs->name->str, pairs->name->len};

    struct thread *thread = find_thread(pairs, hit->tid);
    size_t stem = stem_before(event.name, starts);
    if (stem) {
        add_start(pairs, thread, &event, stem);
        return;
    }
    if (thread)
        keep_order(thread, &event, false);
    stem = thread ? stem_before(event.name, ends) : 0;
    if (!stem || !add_end(pairs, thread, &event, stem))
        shared_writer_write_event(pairs->shared_writer, &event);
}

int pairs_write_event(struct pairs *pairs, usp_fxt_record *event)
{
    struct thread *thread = find_thread(pairs, event->tid);
    if (thread) {
        keep_order(thread, event, false);
        thread->depth += (event->type == USP_FXT_BEGIN) - (event->type == USP_FXT_END);
        for (GList *link = thread->waiting.head; link; link = link->next) {
            struct start *start = link->data;
            if (start->depth <= thread->depth)
                break;
            start->depth = thread->depth;
            start->is_crossed = true;
        }
    }
    return shared_writer_write_event(pairs->shared_writer, event);
}

void pairs_interrupt(struct pairs *pairs, uint64_t tid)
{
    struct thread *thread = find_thread(pairs, tid);
    while (thread && thread->waiting.length > 0)
        write_oldest_as_instant(pairs, thread);
}

/* A start is an unfinished span only if it is known to have an end, unlike `server__start`. */
static void finish_thread(void *tid G_GNUC_UNUSED, void *value, void *context)
{
    struct pairs *pairs = context;
    struct thread *thread = value;
    for (struct start *start; (start = g_queue_pop_tail(&thread->waiting)); g_free(start)) {
        g_autofree char *stem = g_strndup(start->hit.name.bytes, start->stem);
        if (g_hash_table_contains(pairs->ended, stem))
            write_span(pairs, start, NULL);
        else
            shared_writer_write_event(pairs->shared_writer, &start->hit);
    }
}

void pairs_finish(struct pairs *pairs)
{
    g_hash_table_foreach(pairs->threads, finish_thread, pairs);
}
