/* Sends finished recordings to a server, from a thread of its own. No call waits for the server. */
#pragma once

#include "output/push/pyroscope.h"

typedef struct pusher Pusher;

Pusher *pusher_new(const struct push_options *options, GError **error);

/* Takes the descriptor. The first call starts the thread, which blocks what the caller blocks. */
void pusher_add(Pusher *self, int fd);

/* After the last recording: waits a while, and is true once nothing more will be sent. */
bool pusher_wait(Pusher *self, uint64_t nanoseconds);

/* Gives up on the rest, and returns a line that accounts for every recording. */
char *pusher_finish(Pusher *self);

void pusher_free(Pusher *self);
