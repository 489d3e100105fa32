/* Tracks of slices that Perfetto shows under a thread. unspool does not read them. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum thread_track {
    TRACK_THREAD, /* the parent of the others */
    TRACK_ACTIVITY,
    TRACK_MERGED,
    TRACK_COUNT
};

struct thread_tracks;

struct thread_tracks *thread_tracks_new(void);
void thread_tracks_free(struct thread_tracks *self);

/* These append the packets that begin and end a slice, and that describe a track which is new. */
void thread_tracks_begin(struct thread_tracks *self, GByteArray *packets, enum thread_track track,
                         uint32_t pid, uint32_t tid, uint64_t time, const char *name);
void thread_tracks_end(GByteArray *packets, enum thread_track track, uint32_t tid, uint64_t time);
