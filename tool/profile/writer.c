/*
 * Deflate is the one compression that every Perfetto reads. It looks back 32 KB and never past the
 * start of a packet, so all that comes between two flushes is held, put like with like, and
 * compressed as one packet. A reader thus gets the whole of such a batch or none of it.
 */
#include "profile/writer.h"

#include "base/clock.h"
#include "profile/deflater.h"
#include "profile/format.h"
#include "profile/sample_batch.h"
#include "profile/symbol_batch.h"

enum {
    MAX_BATCH = 2 << 20, /* of memory, roughly */
    STATE_CLEARED = 1,
    COUNTER_CPU_CLOCK = 1,
};

struct recording_writer {
    struct shared_writer *shared_writer;
    struct symbol_batch *symbols;
    struct sample_batch *samples;
    struct thread_tracks *tracks;
    GByteArray *first_packets, *last_packets; /* which come before those two, and after */
    size_t batch_size;                        /* of those two */
    GString *facts; /* which come last, since they may say that the file is finished */
    unsigned frequency;
    bool wall;
    uint64_t last_time;
    uint64_t unwritten_samples;
};

/* Each goes to the file at once, so that a failure is known to have lost it. */
static bool write_blob(struct recording_writer *writer, const char *name, uint16_t kind,
                       const void *bytes, size_t size)
{
    usp_fxt_writer *fxt = shared_writer_take(writer->shared_writer);
    usp_fxt_write(fxt, &(usp_fxt_record){USP_FXT_BLOB, kind, .name = usp_fxt_text(name),
                                         .data = {bytes, size}});
    bool is_written = shared_writer_flush(writer->shared_writer) == 0;
    shared_writer_release(writer->shared_writer);
    return is_written;
}

static void write_batch(struct recording_writer *writer)
{
    if (writer->batch_size + writer->first_packets->len + writer->last_packets->len == 0)
        return;
    struct deflater *deflater = deflater_new();
    deflater_take(deflater, writer->first_packets);
    /* Perfetto sorts packets by time, and knows a frame only once a PerfSample has used it. */
    symbol_batch_write(writer->symbols, deflater, writer->last_time + 1);
    sample_batch_write(writer->samples, deflater);
    deflater_take(deflater, writer->last_packets);
    writer->batch_size = 0;
    g_autoptr(GByteArray) packets = deflater_finish(deflater);
    if (write_blob(writer, SAMPLES_BLOB, USP_FXT_BLOB_PERFETTO, packets->data, packets->len))
        writer->unwritten_samples = 0;
}

static void write_facts(struct recording_writer *writer)
{
    if (writer->facts->len > 0)
        write_blob(writer, FACTS_BLOB, USP_FXT_BLOB_RAW, writer->facts->str, writer->facts->len);
    g_string_truncate(writer->facts, 0);
}

static void grow_batch(struct recording_writer *writer, size_t size)
{
    writer->batch_size += size;
    if (writer->batch_size + writer->first_packets->len + writer->last_packets->len > MAX_BATCH)
        write_batch(writer);
}

static void add_packet(struct recording_writer *writer, GByteArray *packets,
                       Perfetto__TracePacket *packet)
{
    packet_append(packets, packet);
    grow_batch(writer, 0);
}

static void add_defaults(struct recording_writer *writer, unsigned frequency, bool wall)
{
    Perfetto__Timebase timebase = PERFETTO__TIMEBASE__INIT;
    SET(timebase, frequency, frequency);
    SET(timebase, counter, COUNTER_CPU_CLOCK);
    timebase.name = wall ? "wall-clock" : "cpu-clock";
    Perfetto__PerfSampleDefaults sampling = PERFETTO__PERF_SAMPLE_DEFAULTS__INIT;
    sampling.timebase = &timebase;
    Perfetto__TracePacketDefaults defaults = PERFETTO__TRACE_PACKET_DEFAULTS__INIT;
    defaults.perf_sample_defaults = &sampling;
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.trace_packet_defaults = &defaults;
    SET(packet, sequence_flags, STATE_CLEARED);
    add_packet(writer, writer->first_packets, &packet);
}

static struct recording_writer *begin_file(struct shared_writer *shared_writer, unsigned frequency,
                                           bool wall)
{
    struct recording_writer *writer = g_new(struct recording_writer, 1);
    struct thread_tracks *tracks = thread_tracks_new();
    *writer = (struct recording_writer){shared_writer,
                                        symbol_batch_new(),
                                        sample_batch_new(tracks),
                                        tracks,
                                        g_byte_array_new(),
                                        g_byte_array_new(),
                                        .facts = g_string_new(NULL),
                                        frequency,
                                        wall};
    uint64_t epoch = (uint64_t)g_get_real_time() * MICROSECOND - clock_now();
    json_auto_t *facts = json_pack("{si ss si sb sb sI}", "version", RECORDING_VERSION, "recorder",
                                   "unspool " UNSPOOL_VERSION, "frequency", frequency, "wall", wall,
                                   "marks_waits", true, "epoch", (json_int_t)epoch);
    recording_add_facts(writer, facts);
    write_facts(writer);
    add_defaults(writer, frequency, wall);
    return writer;
}

struct recording_writer *recording_writer_new(int fd, unsigned frequency, bool wall)
{
    return begin_file(shared_writer_new(fd), frequency, wall);
}

struct recording_writer *recording_writer_follow(struct recording_writer *last, int fd,
                                                 uint64_t time, thread_test *exists)
{
    struct shared_writer *shared_writer = last->shared_writer;
    last->shared_writer = shared_writer_move_on(shared_writer, fd, time, exists);
    recording_flush(last);
    return begin_file(shared_writer, last->frequency, last->wall);
}

void recording_writer_free(struct recording_writer *writer)
{
    shared_writer_free(writer->shared_writer);
    symbol_batch_free(writer->symbols);
    sample_batch_free(writer->samples);
    thread_tracks_free(writer->tracks);
    g_byte_array_unref(writer->first_packets);
    g_byte_array_unref(writer->last_packets);
    g_string_free(writer->facts, TRUE);
    g_free(writer);
}

int recording_flush(struct recording_writer *writer)
{
    write_batch(writer);
    write_facts(writer);
    shared_writer_take(writer->shared_writer);
    int failure = shared_writer_flush(writer->shared_writer);
    shared_writer_release(writer->shared_writer);
    return failure;
}

struct unwritten recording_unwritten(struct recording_writer *writer)
{
    shared_writer_take(writer->shared_writer);
    struct unwritten unwritten = {writer->unwritten_samples,
                                  shared_writer_unwritten_events(writer->shared_writer)};
    shared_writer_release(writer->shared_writer);
    return unwritten;
}

uint64_t recording_period(const struct recording_writer *writer)
{
    return SECOND / writer->frequency;
}

struct shared_writer *recording_shared_writer(struct recording_writer *writer)
{
    return writer->shared_writer;
}

void recording_add_facts(struct recording_writer *writer, const json_t *facts)
{
    char *text = json_dumps(facts, JSON_COMPACT);
    g_string_append_printf(writer->facts, "%s\n", text);
    free(text);
}

void recording_add_module(struct recording_writer *writer, const struct recorded_module *module)
{
    module_append(writer->first_packets, module);
    grow_batch(writer, 0);
}

void recording_add_frame(struct recording_writer *writer, const struct recorded_frame *frame)
{
    grow_batch(writer, symbol_batch_add_frame(writer->symbols, frame));
}

void recording_add_lines(struct recording_writer *writer, const struct recorded_module *module,
                         uint64_t address, GArray *lines, bool is_timed)
{
    grow_batch(writer, symbol_batch_add_lines(writer->symbols, module, address, lines, is_timed));
}

void recording_add_stack(struct recording_writer *writer, uint32_t id, const uint32_t *frames,
                         size_t depth, bool inferred)
{
    grow_batch(writer, sample_batch_add_stack(writer->samples, id, frames, depth, inferred));
}

void recording_add_sample(struct recording_writer *writer, const struct recorded_sample *sample)
{
    writer->unwritten_samples += sample->periods;
    writer->last_time = MAX(writer->last_time, sample->time);
    grow_batch(writer, sample_batch_add(writer->samples, sample));
}

void recording_add_allocation(struct recording_writer *writer,
                              const struct recorded_allocation *allocation)
{
    Perfetto__Allocation message = PERFETTO__ALLOCATION__INIT;
    SET(message, pid, allocation->pid);
    SET(message, tid, allocation->tid);
    SET(message, callstack_iid, allocation->stack);
    SET(message, bytes, allocation->bytes);
    if (allocation->size)
        SET(message, size, allocation->size);
    if (allocation->block)
        SET(message, block, allocation->block);
    if (allocation->task)
        SET(message, task, allocation->task);
    message.type = (char *)allocation->type;
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.allocation = &message;
    SET(packet, timestamp, allocation->time);
    writer->unwritten_samples++;
    add_packet(writer, writer->last_packets, &packet);
}

void recording_add_release(struct recording_writer *writer, uint64_t time, uint64_t block)
{
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    SET(packet, timestamp, time);
    SET(packet, released_block, block);
    add_packet(writer, writer->last_packets, &packet);
}

void recording_begin_activity(struct recording_writer *writer, uint32_t pid, uint32_t tid,
                              uint64_t time, enum activity activity)
{
    thread_tracks_begin(writer->tracks, writer->last_packets, TRACK_ACTIVITY, pid, tid, time,
                        activity_name(activity));
}

void recording_end_activity(struct recording_writer *writer, uint32_t tid, uint64_t time)
{
    thread_tracks_end(writer->last_packets, TRACK_ACTIVITY, tid, time);
}
