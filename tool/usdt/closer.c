/*
 * The waits for links of whole files overlap. Those of single places are made one at a time, under
 * a lock that making a link needs too. A process's end is often followed by another's start, so
 * those are closed when nothing has happened for a while, or else when too many have gathered.
 */
#include "usdt/closer.h"

#include <unistd.h>

enum {
    MAX_THREADS = 32,
    QUIET_MILLISECONDS = 250,
    MAX_PUT_OFF = 64,
    MAX_WAITING = 256, /* the recorder cannot end before they are closed */
};

struct closer {
    GThreadPool *pool;
    bool is_in_the_way;
    gint64 quiet_at; /* in GLib's microseconds */
};

static void close_link(void *fd_plus_one, void *unused G_GNUC_UNUSED)
{
    close(GPOINTER_TO_INT(fd_plus_one) - 1);
}

struct closer *closer_new(enum link_kind kind)
{
    struct closer *self = g_new(struct closer, 1);
    *self = (struct closer){g_thread_pool_new(close_link, NULL, MAX_THREADS, FALSE, NULL),
                            kind == LINK_PER_PLACE};
    return self;
}

void closer_free(struct closer *self)
{
    g_thread_pool_set_max_threads(self->pool, MAX_THREADS, NULL);
    g_thread_pool_free(self->pool, FALSE, TRUE);
    g_free(self);
}

void closer_take(struct closer *self, GArray *links)
{
    for (guint i = 0; i < links->len; i++)
        g_thread_pool_push(self->pool, GINT_TO_POINTER(g_array_index(links, int, i) + 1), NULL);
    g_array_unref(links);
}

void closer_make_way(struct closer *self)
{
    if (!self->is_in_the_way)
        return;
    g_thread_pool_set_max_threads(self->pool, 0, NULL);
    self->quiet_at = g_get_monotonic_time() + QUIET_MILLISECONDS * G_TIME_SPAN_MILLISECOND;
}

int closer_resume(struct closer *self)
{
    guint waiting = g_thread_pool_unprocessed(self->pool);
    if (!self->is_in_the_way || waiting == 0)
        return -1;
    if (waiting < MAX_PUT_OFF && g_get_monotonic_time() < self->quiet_at)
        return QUIET_MILLISECONDS;
    g_thread_pool_set_max_threads(self->pool, 1, NULL);
    return -1;
}

bool closer_is_behind(struct closer *self)
{
    return self->is_in_the_way && g_thread_pool_unprocessed(self->pool) > MAX_WAITING;
}
