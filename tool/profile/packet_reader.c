/*
 * Inflating is bounded three times: a packet by MAX_PACKET and by a multiple of its own size, and
 * all together by the file's size on disk, in case that has been compressed again. A packet's
 * contents are used only once its checksum has been found right.
 */
#include "profile/packet_reader.h"

#include <zlib.h>

#include "base/cursor.h"
#include "profile/format.h"

enum {
    PACKET_TAG = 0x0a, /* field 1, with a length */
    SCRATCH_SIZE = 4 << 20,
    MAX_FILE_INFLATION = 1000,
};

/* Nearly every packet is unpacked within this, which is much quicker than the heap. */
struct scratch {
    size_t used;
    bool has_spilled; /* into the heap */
    _Alignas(uint64_t) uint8_t bytes[SCRATCH_SIZE];
};

struct packet_reader {
    packet_handler *handle;
    void *context;
    GByteArray *pending;
    uint64_t spare_bytes; /* that may still be inflated */
    struct scratch scratch;
};

struct packet_reader *packet_reader_new(uint64_t file_size, packet_handler *handle, void *context)
{
    struct packet_reader *self = g_new(struct packet_reader, 1);
    self->handle = handle;
    self->context = context;
    self->pending = g_byte_array_new();
    self->spare_bytes = file_size ? MAX_PACKET + file_size * MAX_FILE_INFLATION : UINT64_MAX;
    return self;
}

void packet_reader_free(struct packet_reader *self)
{
    g_byte_array_unref(self->pending);
    g_free(self);
}

static void *scratch_take(void *context, size_t size)
{
    struct scratch *scratch = context;
    if (size >= sizeof scratch->bytes - scratch->used) {
        scratch->has_spilled = true;
        return malloc(size);
    }
    void *start = scratch->bytes + scratch->used;
    scratch->used += (size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
    return start;
}

static void scratch_give_back(void *context, void *start)
{
    if ((uintptr_t)start - (uintptr_t)context >= sizeof(struct scratch))
        free(start);
}

/* The size of what it holds, or 0 if it is damaged. */
static size_t inflate_packet(struct packet_reader *self, ProtobufCBinaryData compressed,
                             size_t packet_size, uint8_t **inflated)
{
    uLongf size = MIN(MIN(packet_size * MAX_INFLATION, MAX_PACKET), self->spare_bytes);
    *inflated = g_malloc(size);
    if (size == 0 || uncompress(*inflated, &size, compressed.data, compressed.len) != Z_OK)
        return 0;
    self->spare_bytes -= size;
    return size;
}

static bool read_packets(struct packet_reader *self, struct cursor *stream, bool is_nested);

static bool read_packet(struct packet_reader *self, const uint8_t *bytes, size_t size,
                        bool is_nested)
{
    struct scratch *scratch = &self->scratch;
    scratch->used = scratch->has_spilled = 0;
    ProtobufCAllocator allocator = {scratch_take, scratch_give_back, scratch};
    Perfetto__TracePacket *packet = perfetto__trace_packet__unpack(&allocator, size, bytes);
    if (!packet)
        return false;
    g_autofree uint8_t *inflated = NULL;
    struct cursor inner = {0};
    bool sound;
    if (packet->has_compressed_packets) {
        size = is_nested ? 0 : inflate_packet(self, packet->compressed_packets, size, &inflated);
        inner = cursor_of(inflated, size);
        sound = size > 0;
    } else {
        sound = self->handle(self->context, packet);
    }
    if (scratch->has_spilled)
        perfetto__trace_packet__free_unpacked(packet, &allocator);
    return sound && read_packets(self, &inner, true) && inner.left == 0;
}

/* Leaves the stream at a packet that is not whole yet. */
static bool read_packets(struct packet_reader *self, struct cursor *stream, bool is_nested)
{
    while (stream->left) {
        struct cursor rest = *stream;
        bool is_packet = cursor_u8(&rest) == PACKET_TAG, has_room = rest.left >= MAX_VARINT;
        uint64_t length = cursor_varint(&rest);
        if (!is_packet || length > MAX_PACKET || (has_room && rest.has_failed))
            return false;
        const uint8_t *start = cursor_take(&rest, length);
        if (rest.has_failed)
            break;
        if (!read_packet(self, start, length, is_nested))
            return false;
        *stream = rest;
    }
    return true;
}

bool packet_reader_feed(struct packet_reader *self, const void *bytes, size_t size)
{
    GByteArray *pending = g_byte_array_append(self->pending, bytes, size);
    struct cursor rest = cursor_of(pending->data, pending->len);
    bool sound = read_packets(self, &rest, false);
    g_byte_array_remove_range(pending, 0, pending->len - rest.left);
    return sound;
}
