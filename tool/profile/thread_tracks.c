#include "profile/thread_tracks.h"

#include "profile/deflater.h"

enum {
    MAX_REMEMBERED = 65536, /* one that comes again is described again */
    SLICE_BEGIN = 1,
    SLICE_END = 2,
};

static char *const names[TRACK_COUNT] = {[TRACK_ACTIVITY] = "activity", [TRACK_MERGED] = "merged"};

struct thread_tracks {
    GHashTable *described; /* a set of uuids */
};

struct thread_tracks *thread_tracks_new(void)
{
    struct thread_tracks *self = g_new(struct thread_tracks, 1);
    self->described = g_hash_table_new(NULL, NULL);
    return self;
}

void thread_tracks_free(struct thread_tracks *self)
{
    g_hash_table_unref(self->described);
    g_free(self);
}

static uint64_t uuid_of(enum thread_track track, uint32_t tid)
{
    return (uint64_t)tid * TRACK_COUNT + track + 1;
}

static void describe(GByteArray *packets, enum thread_track track, uint32_t pid, uint32_t tid)
{
    Perfetto__ThreadDescriptor thread = PERFETTO__THREAD_DESCRIPTOR__INIT;
    SET(thread, pid, pid);
    SET(thread, tid, tid);
    Perfetto__TrackDescriptor parent = PERFETTO__TRACK_DESCRIPTOR__INIT, child = parent;
    SET(parent, uuid, uuid_of(TRACK_THREAD, tid));
    parent.thread = &thread;
    SET(child, uuid, uuid_of(track, tid));
    SET(child, parent_uuid, parent.uuid);
    child.name = names[track];
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.track_descriptor = &parent;
    packet_append(packets, &packet);
    packet.track_descriptor = &child;
    packet_append(packets, &packet);
}

static void append_event(GByteArray *packets, uint64_t uuid, uint64_t time,
                         Perfetto__TrackEvent *event)
{
    SET(*event, type, event->name ? SLICE_BEGIN : SLICE_END);
    SET(*event, track_uuid, uuid);
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    SET(packet, timestamp, time);
    packet.track_event = event;
    packet_append(packets, &packet);
}

void thread_tracks_begin(struct thread_tracks *self, GByteArray *packets, enum thread_track track,
                         uint32_t pid, uint32_t tid, uint64_t time, const char *name)
{
    if (g_hash_table_size(self->described) >= MAX_REMEMBERED)
        g_hash_table_remove_all(self->described);
    if (g_hash_table_add(self->described, GSIZE_TO_POINTER(uuid_of(track, tid))))
        describe(packets, track, pid, tid);
    Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
    event.name = (char *)name;
    event.n_categories = 1;
    event.categories = (char *[]){names[track]};
    append_event(packets, uuid_of(track, tid), time, &event);
}

void thread_tracks_end(GByteArray *packets, enum thread_track track, uint32_t tid, uint64_t time)
{
    append_event(packets, uuid_of(track, tid), time,
                 &(Perfetto__TrackEvent)PERFETTO__TRACK_EVENT__INIT);
}
