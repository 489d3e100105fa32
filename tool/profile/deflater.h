/* Packs Perfetto's packets, and compresses them into packets that hold others. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "profile/perfetto.pb-c.h"

#define SET(message, field, value) ((message).has_##field = true, (message).field = (value))

void packet_append(GByteArray *packets, Perfetto__TracePacket *packet);
void packet_append_interned(GByteArray *packets, Perfetto__InternedData *data);

struct deflater;

struct deflater *deflater_new(void);

/* Empties `packets`. They should be alike, since they get a Huffman code of their own. */
void deflater_take(struct deflater *self, GByteArray *packets);

/* Frees it, and returns the compressed packets: one, unless it has taken megabytes. */
GByteArray *deflater_finish(struct deflater *self);
