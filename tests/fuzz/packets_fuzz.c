/*
 * The reader of packets. A fuzzer cannot guess a checksum, so each input is also compressed, and
 * must then give the same packets, however the stream is split.
 */
#include "fuzz.h"
#include "profile/deflater.h"
#include "profile/format.h"
#include "profile/packet_reader.h"

struct tally {
    size_t packets;
    uint64_t times;
};

static bool count_packet(void *context, const Perfetto__TracePacket *packet)
{
    struct tally *tally = context;
    g_assert_false(packet->has_compressed_packets);
    tally->packets++;
    tally->times = tally->times * 31 + packet->timestamp;
    return true;
}

static bool read_in_pieces(const uint8_t *bytes, size_t size, size_t piece, struct tally *tally)
{
    struct packet_reader *reader = packet_reader_new(size, count_packet, tally);
    bool sound = true;
    for (size_t at = 0; sound && at < size; at += piece)
        sound = packet_reader_feed(reader, bytes + at, MIN(piece, size - at));
    packet_reader_free(reader);
    g_assert_cmpuint(2 * tally->packets, <=, size * MAX_INFLATION);
    return sound;
}

static GByteArray *compressed(const uint8_t *bytes, size_t size)
{
    g_autoptr(GByteArray) copy = g_byte_array_append(g_byte_array_new(), bytes, size);
    struct deflater *deflater = deflater_new();
    deflater_take(deflater, copy);
    return deflater_finish(deflater);
}

void fuzz_make_seeds(void)
{
    g_autoptr(GByteArray) packets = g_byte_array_new();
    for (uint64_t time = 1; time <= 20; time++) {
        Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
        SET(packet, timestamp, time);
        packet_append(packets, &packet);
    }
    fuzz_add_seed(packets->data, packets->len);
    g_autoptr(GByteArray) packed = compressed(packets->data, packets->len);
    fuzz_add_seed(packed->data, packed->len);
}

void fuzz(const uint8_t *bytes, size_t size)
{
    struct tally plain = {0}, inflated = {0};
    bool is_sound = read_in_pieces(bytes, size, size, &plain);
    g_autoptr(GByteArray) packed = compressed(bytes, size);
    if (read_in_pieces(packed->data, packed->len, 1 + size % 64, &inflated))
        g_assert_true(is_sound && inflated.packets == plain.packets &&
                      inflated.times == plain.times);
    else
        g_assert_cmpuint(inflated.packets, <=, plain.packets);
}
