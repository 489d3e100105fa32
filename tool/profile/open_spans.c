/*
 * A span is unfinished in the file in which it began, and is begun again in each later one, marked
 * as continued. Events reach us a little late, so the new file may get an end from before its own
 * start. A track's spans are therefore begun again only when its next event shows how early that
 * has to be, or else when the file ends.
 */
#include "profile/open_spans.h"

#include <errno.h>
#include <glib.h>
#include <zlib.h>

#include "profile/fxt_file.h"
#include "profile/tasks.h"

enum {
    MAX_DEPTH = 1024, /* on a track; the outermost is then forgotten */
    MAX_TRACKS = 65536,
};

/* That of a thread, or of an async id and name. */
struct track_key {
    uint64_t pid, id;
    usp_fxt_string name;
    bool is_async;
};

struct span {
    uint64_t tid;
    usp_fxt_arg task; /* zero if it names none */
    size_t category_size, name_size;
    char text[];
};

struct track {
    struct track_key key;
    GPtrArray *spans; /* outermost first */
    bool is_carried;  /* this file has not heard of them yet */
    uint64_t continued_at;
    char name[];
};

struct open_spans {
    GHashTable *tracks;
    uint64_t file_start;
};

static guint hash_key(const void *key)
{
    const struct track_key *track = key;
    return crc32(0, (const Bytef *)track->name.bytes, track->name.size) + track->pid * 31 +
           (track->id ^ track->id >> 32);
}

static gboolean keys_equal(const void *left, const void *right)
{
    const struct track_key *one = left, *other = right;
    return one->pid == other->pid && one->id == other->id && one->is_async == other->is_async &&
           one->name.size == other->name.size &&
           (one->name.size == 0 || memcmp(one->name.bytes, other->name.bytes, one->name.size) == 0);
}

static void free_track(void *track)
{
    g_ptr_array_unref(((struct track *)track)->spans);
    g_free(track);
}

struct open_spans *open_spans_new(void)
{
    struct open_spans *self = g_new0(struct open_spans, 1);
    self->tracks = g_hash_table_new_full(hash_key, keys_equal, free_track, NULL);
    return self;
}

void open_spans_free(struct open_spans *self)
{
    g_hash_table_unref(self->tracks);
    g_free(self);
}

static char *copy_string(char *to, usp_fxt_string string)
{
    return string.size ? mempcpy(to, string.bytes, string.size) : to;
}

static struct track *add_track(struct open_spans *self, struct track_key key)
{
    struct track *track = g_malloc(sizeof *track + key.name.size);
    *track = (struct track){key, g_ptr_array_new_with_free_func(g_free)};
    copy_string(track->name, key.name);
    track->key.name.bytes = track->name;
    g_hash_table_add(self->tracks, track);
    return track;
}

static usp_fxt_arg task_of(const usp_fxt_record *begin)
{
    static const char *const names[] = {TASK_ARGUMENT, IN_TASK_ARGUMENT};
    for (const usp_fxt_arg *arg = begin->args; arg && arg < begin->args + begin->arg_count; arg++)
        for (size_t i = 0; arg->type == USP_FXT_POINTER && i < G_N_ELEMENTS(names); i++)
            if (fxt_string_is(arg->name, names[i]))
                return (usp_fxt_arg){usp_fxt_text(names[i]), arg->type, arg->value};
    return (usp_fxt_arg){0};
}

static void add_span(struct track *track, const usp_fxt_record *begin)
{
    struct span *span = g_malloc(sizeof *span + begin->category.size + begin->name.size);
    *span = (struct span){begin->tid, task_of(begin), begin->category.size, begin->name.size};
    copy_string(copy_string(span->text, begin->category), begin->name);
    if (track->spans->len == MAX_DEPTH)
        g_ptr_array_remove_index(track->spans, 0);
    g_ptr_array_add(track->spans, span);
}

static void continue_track(struct track *track, usp_fxt_writer *writer, uint64_t time)
{
    const usp_fxt_arg mark = {usp_fxt_text("continued"), USP_FXT_BOOL, {.u = true}};
    for (guint i = 0; i < track->spans->len; i++) {
        const struct span *span = track->spans->pdata[i];
        usp_fxt_write(writer, &(usp_fxt_record){
                                  track->key.is_async ? USP_FXT_ASYNC_BEGIN : USP_FXT_BEGIN,
                                  .time = time,
                                  .pid = track->key.pid,
                                  .tid = span->tid,
                                  .id = track->key.id,
                                  .category = {span->text, span->category_size},
                                  .name = {span->text + span->category_size, span->name_size},
                                  .args = (usp_fxt_arg[]){mark, span->task},
                                  .arg_count = span->task.name.size ? 2 : 1,
                              });
    }
    track->is_carried = false;
    track->continued_at = time;
}

int open_spans_write(struct open_spans *self, usp_fxt_writer *writer, const usp_fxt_record *event)
{
    bool begins = event->type == USP_FXT_BEGIN || event->type == USP_FXT_ASYNC_BEGIN;
    bool ends = event->type == USP_FXT_END || event->type == USP_FXT_ASYNC_END;
    if (!begins && !ends)
        return usp_fxt_write(writer, event);
    struct track_key key = event->type == USP_FXT_BEGIN || event->type == USP_FXT_END
                               ? (struct track_key){event->pid, event->tid}
                               : (struct track_key){event->pid, event->id, event->name, true};
    struct track *track = g_hash_table_lookup(self->tracks, &key);
    if (!track && begins && g_hash_table_size(self->tracks) < MAX_TRACKS)
        track = add_track(self, key);
    if (!track)
        return usp_fxt_write(writer, event);
    if (track->is_carried)
        continue_track(track, writer, MIN(event->time, self->file_start));

    /* A pair of probes is written when it ends, and must not start before the spans around it. */
    usp_fxt_record inside = *event;
    inside.time = MAX(event->time, track->continued_at);
    int result = usp_fxt_write(writer, &inside);
    if (result != -EINVAL && begins)
        add_span(track, event);
    if (result != -EINVAL && ends && track->spans->len > 0)
        g_ptr_array_remove_index(track->spans, track->spans->len - 1);
    if (track->spans->len == 0 && key.is_async)
        g_hash_table_remove(self->tracks, track);
    return result;
}

void open_spans_end_file(struct open_spans *self, usp_fxt_writer *writer, uint64_t time,
                         thread_test *exists)
{
    GHashTableIter tracks;
    g_hash_table_iter_init(&tracks, self->tracks);
    for (struct track *track; g_hash_table_iter_next(&tracks, (void **)&track, NULL);) {
        const struct track_key *key = &track->key;
        bool has_died = track->is_carried && !exists(key->pid, key->is_async ? key->pid : key->id);
        if (track->is_carried && !has_died)
            continue_track(track, writer, self->file_start);
        track->is_carried = true;
        if (has_died || track->spans->len == 0)
            g_hash_table_iter_remove(&tracks);
    }
    self->file_start = time;
}
