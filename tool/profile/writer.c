#include "profile/writer.h"

#include "base/clock.h"
#include "profile/format.h"
#include "profile/perfetto.pb-c.h"

enum {
    BLOB_SIZE = 16384,
    MAX_REMEMBERED_NAMES = 32768, /* one that comes again is written again */
    SEQUENCE = 1,
    STATE_CLEARED = 1,
    COUNTER_CPU_CLOCK = 1,
    SLICE_BEGIN = 1,
    SLICE_END = 2,
};

#define SET(message, field, value) ((message).has_##field = true, (message).field = (value))

struct recording_writer {
    struct shared_writer *shared_writer;
    GByteArray *packets;
    GHashTable *names; /* to their ids */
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

static void write_packets(struct recording_writer *writer)
{
    if (writer->packets->len > 0 && write_blob(writer, SAMPLES_BLOB, USP_FXT_BLOB_PERFETTO,
                                               writer->packets->data, writer->packets->len))
        writer->unwritten_samples = 0;
    g_byte_array_set_size(writer->packets, 0);
}

static void add_packet(struct recording_writer *writer, Perfetto__TracePacket *packet)
{
    SET(*packet, trusted_packet_sequence_id, SEQUENCE);
    Perfetto__Trace trace = PERFETTO__TRACE__INIT;
    trace.n_packet = 1;
    trace.packet = &packet;
    guint start = writer->packets->len;
    g_byte_array_set_size(writer->packets, start + perfetto__trace__get_packed_size(&trace));
    perfetto__trace__pack(&trace, writer->packets->data + start);
    if (writer->packets->len >= BLOB_SIZE)
        write_packets(writer);
}

static void add_interned(struct recording_writer *writer, Perfetto__InternedData *data)
{
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.interned_data = data;
    add_packet(writer, &packet);
}

static Perfetto__InternedString interned_string(uint64_t id, const void *bytes, size_t size)
{
    Perfetto__InternedString string = PERFETTO__INTERNED_STRING__INIT;
    SET(string, iid, id);
    SET(string, str, ((ProtobufCBinaryData){size, (uint8_t *)bytes}));
    return string;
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
    add_packet(writer, &packet);
}

static struct recording_writer *begin_file(struct shared_writer *shared_writer, unsigned frequency,
                                           bool wall)
{
    struct recording_writer *writer = g_new(struct recording_writer, 1);
    *writer = (struct recording_writer){
        shared_writer, g_byte_array_new(),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), frequency, wall};
    uint64_t epoch = (uint64_t)g_get_real_time() * MICROSECOND - clock_now();
    json_auto_t *facts = json_pack("{si ss si sb sb sI}", "version", RECORDING_VERSION, "recorder",
                                   "unspool " UNSPOOL_VERSION, "frequency", frequency, "wall", wall,
                                   "marks_waits", true, "epoch", (json_int_t)epoch);
    recording_add_facts(writer, facts);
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
    g_byte_array_unref(writer->packets);
    g_hash_table_unref(writer->names);
    g_free(writer);
}

int recording_flush(struct recording_writer *writer)
{
    write_packets(writer);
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
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    free(text);
    write_packets(writer);
    write_blob(writer, FACTS_BLOB, USP_FXT_BLOB_RAW, line, strlen(line));
}

static GBytes *identify(const struct recorded_module *module)
{
    if (module->build_id)
        return g_bytes_ref(module->build_id);
    char *made_up = g_strdup_printf(MADE_UP_BUILD_ID "%u", module->id);
    return g_bytes_new_take(made_up, strlen(made_up));
}

/* Perfetto puts a slash before each part of a path, and finds symbols by the result. */
static const char *without_slash(const char *path)
{
    return path + (path[0] == '/');
}

void recording_add_module(struct recording_writer *writer, const struct recorded_module *module)
{
    uint64_t id = module->id;
    g_autoptr(GBytes) identity = identify(module);
    Perfetto__InternedString path =
        interned_string(id, without_slash(module->path), strlen(without_slash(module->path)));
    Perfetto__InternedString build_id =
        interned_string(id, g_bytes_get_data(identity, NULL), g_bytes_get_size(identity));
    Perfetto__Mapping mapping = PERFETTO__MAPPING__INIT;
    SET(mapping, iid, id);
    SET(mapping, build_id, id);
    mapping.n_path_string_ids = 1;
    mapping.path_string_ids = &id;

    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    data.n_mapping_paths = data.n_build_ids = data.n_mappings = 1;
    data.mapping_paths = (Perfetto__InternedString *[]){&path};
    data.build_ids = (Perfetto__InternedString *[]){&build_id};
    data.mappings = (Perfetto__Mapping *[]){&mapping};
    add_interned(writer, &data);
}

void recording_add_frame(struct recording_writer *writer, uint32_t id, uint32_t module,
                         uint64_t address, const char *name, enum frame_kind kind,
                         enum frame_tier tier)
{
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    uint32_t name_id = GPOINTER_TO_UINT(g_hash_table_lookup(writer->names, name));
    if (!name_id) {
        name_id = id;
        if (g_hash_table_size(writer->names) >= MAX_REMEMBERED_NAMES)
            g_hash_table_remove_all(writer->names);
        g_hash_table_insert(writer->names, g_strdup(name), GUINT_TO_POINTER(name_id));
        data.n_function_names = 1;
    }
    Perfetto__InternedString string = interned_string(name_id, name, strlen(name));
    Perfetto__Frame frame = PERFETTO__FRAME__INIT;
    SET(frame, iid, id);
    SET(frame, function_name_id, name_id);
    SET(frame, mapping_id, module);
    SET(frame, rel_pc, address);
    SET(frame, kind, kind);
    if (tier != TIER_UNKNOWN)
        SET(frame, tier, tier);
    data.function_names = (Perfetto__InternedString *[]){&string};
    data.n_frames = 1;
    data.frames = (Perfetto__Frame *[]){&frame};
    add_interned(writer, &data);
}

void recording_add_stack(struct recording_writer *writer, uint32_t id, const uint32_t *frames,
                         size_t depth, bool inferred)
{
    g_autofree uint64_t *outermost_first = g_new(uint64_t, depth);
    for (size_t i = 0; i < depth; i++)
        outermost_first[i] = frames[depth - 1 - i];
    Perfetto__Callstack stack = PERFETTO__CALLSTACK__INIT;
    SET(stack, iid, id);
    stack.n_frame_ids = depth;
    stack.frame_ids = outermost_first;
    stack.has_inferred = stack.inferred = inferred;

    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    data.n_callstacks = 1;
    data.callstacks = (Perfetto__Callstack *[]){&stack};
    add_interned(writer, &data);
}

static void add_sample_packet(struct recording_writer *writer, uint64_t time,
                              Perfetto__TracePacket *packet)
{
    SET(*packet, timestamp, time);
    writer->unwritten_samples++;
    add_packet(writer, packet);
    writer->last_time = MAX(writer->last_time, time);
}

void recording_add_sample(struct recording_writer *writer, const struct recorded_sample *sample)
{
    Perfetto__PerfSample message = PERFETTO__PERF_SAMPLE__INIT;
    if (sample->cpu != UNKNOWN_CPU)
        SET(message, cpu, sample->cpu);
    SET(message, pid, sample->pid);
    SET(message, tid, sample->tid);
    SET(message, callstack_iid, sample->stack);
    SET(message, cpu_mode, sample->in_kernel ? CPU_MODE_KERNEL : CPU_MODE_USER);
    message.has_waiting = message.waiting = sample->is_waiting;
    if (sample->is_waiting && sample->wait)
        SET(message, wait, sample->wait);
    if (sample->task)
        SET(message, task, sample->task);
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.perf_sample = &message;
    add_sample_packet(writer, sample->time, &packet);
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
    add_sample_packet(writer, allocation->time, &packet);
}

void recording_add_release(struct recording_writer *writer, uint64_t time, uint64_t block)
{
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    SET(packet, timestamp, time);
    SET(packet, released_block, block);
    add_packet(writer, &packet);
}

static uint64_t activity_track_of(uint32_t tid)
{
    return (uint64_t)tid * 2 + 1;
}

void recording_add_activity_track(struct recording_writer *writer, uint32_t pid, uint32_t tid)
{
    Perfetto__ThreadDescriptor thread = PERFETTO__THREAD_DESCRIPTOR__INIT;
    SET(thread, pid, pid);
    SET(thread, tid, tid);
    Perfetto__TrackDescriptor parent = PERFETTO__TRACK_DESCRIPTOR__INIT, track = parent;
    SET(parent, uuid, activity_track_of(tid) + 1);
    parent.thread = &thread;
    SET(track, uuid, activity_track_of(tid));
    SET(track, parent_uuid, parent.uuid);
    track.name = "activity";
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.track_descriptor = &parent;
    add_packet(writer, &packet);
    packet.track_descriptor = &track;
    add_packet(writer, &packet);
}

static void add_activity_event(struct recording_writer *writer, uint32_t tid, uint64_t time,
                               Perfetto__TrackEvent *event)
{
    SET(*event, type, event->name ? SLICE_BEGIN : SLICE_END);
    SET(*event, track_uuid, activity_track_of(tid));
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    SET(packet, timestamp, time);
    packet.track_event = event;
    add_packet(writer, &packet);
}

void recording_begin_activity(struct recording_writer *writer, uint32_t tid, uint64_t time,
                              enum activity activity)
{
    Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
    event.name = (char *)activity_name(activity);
    event.n_categories = 1;
    event.categories = (char *[]){"activity"};
    add_activity_event(writer, tid, time, &event);
}

void recording_end_activity(struct recording_writer *writer, uint32_t tid, uint64_t time)
{
    add_activity_event(writer, tid, time, &(Perfetto__TrackEvent)PERFETTO__TRACK_EVENT__INIT);
}

void recording_add_lines(struct recording_writer *writer, const struct recorded_module *module,
                         uint64_t address, const GArray *lines, bool is_timed)
{
    g_autofree Perfetto__Line *messages = g_new(Perfetto__Line, lines->len);
    g_autofree Perfetto__Line **innermost_first = g_new(Perfetto__Line *, lines->len);
    for (guint i = 0; i < lines->len; i++) {
        const struct source_line *line = &g_array_index(lines, struct source_line, i);
        messages[i] = (Perfetto__Line)PERFETTO__LINE__INIT;
        messages[i].function_name = line->function;
        messages[i].source_file_name = line->file;
        messages[i].scope = line->scope;
        messages[i].home = line->home && g_strcmp0(line->home, line->file) == 0 ? "" : line->home;
        messages[i].parameters = line->parameters;
        SET(messages[i], line_number, line->line);
        innermost_first[lines->len - 1 - i] = &messages[i];
    }
    Perfetto__AddressSymbols at_address = PERFETTO__ADDRESS_SYMBOLS__INIT;
    SET(at_address, address, address);
    at_address.n_lines = lines->len;
    at_address.lines = innermost_first;

    g_autoptr(GBytes) identity = identify(module);
    g_autofree char *path = g_strconcat("/", without_slash(module->path), NULL);
    Perfetto__ModuleSymbols symbols = PERFETTO__MODULE_SYMBOLS__INIT;
    symbols.path = path;
    SET(symbols, build_id,
        ((ProtobufCBinaryData){g_bytes_get_size(identity),
                               (uint8_t *)g_bytes_get_data(identity, NULL)}));
    SET(symbols, mapping_id, module->id);
    symbols.n_address_symbols = 1;
    symbols.address_symbols = (Perfetto__AddressSymbols *[]){&at_address};

    /* Perfetto sorts packets by time, and knows a frame only once a PerfSample has used it. */
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    SET(packet, timestamp, writer->last_time + 1);
    *(is_timed ? &packet.module_symbols : &packet.allocation_symbols) = &symbols;
    add_packet(writer, &packet);
}
