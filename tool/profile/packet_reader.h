/* Finds the packets in a stream of Perfetto's, and those that are compressed inside them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "profile/perfetto.pb-c.h"

struct packet_reader;

/* False if the packet is damaged. It is valid only during the call. */
typedef bool packet_handler(void *context, const Perfetto__TracePacket *packet);

/* `file_size` is on disk, or 0 if it is unknown. */
struct packet_reader *packet_reader_new(uint64_t file_size, packet_handler *handle, void *context);
void packet_reader_free(struct packet_reader *self);

/* Takes the next piece of the stream. False if it is damaged; what came before has been handled. */
bool packet_reader_feed(struct packet_reader *self, const void *bytes, size_t size);
