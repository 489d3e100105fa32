#include "profile/deflater.h"

#include <zlib.h>

#include "profile/format.h"

enum {
    SEQUENCE = 1,
    LEVEL = 5, /* the next takes a third more time, to save a hundredth */
    OUTPUT_STEP = 64 << 10,
    LEAST_FOR_A_BLOCK = 2048, /* a Huffman code takes about 80 bytes */
};

struct deflater {
    z_stream stream;
    GByteArray *compressed; /* of the packet in hand */
    GByteArray *packets;
};

void packet_append(GByteArray *packets, Perfetto__TracePacket *packet)
{
    SET(*packet, trusted_packet_sequence_id, SEQUENCE);
    Perfetto__Trace trace = PERFETTO__TRACE__INIT;
    trace.n_packet = 1;
    trace.packet = &packet;
    guint start = packets->len;
    g_byte_array_set_size(packets, start + perfetto__trace__get_packed_size(&trace));
    perfetto__trace__pack(&trace, packets->data + start);
}

void packet_append_interned(GByteArray *packets, Perfetto__InternedData *data)
{
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.interned_data = data;
    packet_append(packets, &packet);
}

struct deflater *deflater_new(void)
{
    struct deflater *self = g_new(struct deflater, 1);
    *self = (struct deflater){.compressed = g_byte_array_new(), g_byte_array_new()};
    if (deflateInit(&self->stream, LEVEL) != Z_OK)
        g_error("out of memory");
    return self;
}

static void compress_input(struct deflater *self, int flush)
{
    z_stream *stream = &self->stream;
    do {
        g_byte_array_set_size(self->compressed, stream->total_out + OUTPUT_STEP);
        stream->next_out = self->compressed->data + stream->total_out;
        stream->avail_out = OUTPUT_STEP;
        deflate(stream, flush);
    } while (stream->avail_out == 0);
}

static void end_packet(struct deflater *self)
{
    if (self->stream.total_in == 0)
        return;
    compress_input(self, Z_FINISH);
    size_t size = self->stream.total_out, least = self->stream.total_in / MAX_INFLATION + 1;
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    SET(packet, compressed_packets, ((ProtobufCBinaryData){size, self->compressed->data}));
    g_autofree uint8_t *padding = size < least ? g_malloc0(least - size) : NULL;
    if (padding)
        SET(packet, padding, ((ProtobufCBinaryData){least - size, padding}));
    packet_append(self->packets, &packet);
    deflateReset(&self->stream);
}

void deflater_take(struct deflater *self, GByteArray *packets)
{
    if (self->stream.total_in + packets->len > MAX_PACKET / 2)
        end_packet(self);
    self->stream.next_in = packets->data;
    self->stream.avail_in = packets->len;
    compress_input(self, packets->len >= LEAST_FOR_A_BLOCK ? Z_BLOCK : Z_NO_FLUSH);
    g_byte_array_set_size(packets, 0);
}

GByteArray *deflater_finish(struct deflater *self)
{
    end_packet(self);
    deflateEnd(&self->stream);
    GByteArray *packets = self->packets;
    g_byte_array_unref(self->compressed);
    g_free(self);
    return packets;
}
