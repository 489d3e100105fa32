/*
 * Perfetto wants each stack whole, and gives each sample the same weight. So stacks are sorted,
 * which lets deflate take a prefix from the stack before, and a sample is repeated for each of its
 * periods. For a crowd of waiting threads that would cost more than all else, so there each of the
 * longest runs is one sample, under a slice that shows Perfetto's user its true extent and count.
 */
#include "profile/sample_batch.h"

#include <inttypes.h>

#include "profile/format.h"
#include "profile/profile.h"

enum {
    MAX_REPEATS = 32768, /* in a batch: about 40 threads that wait, at the usual rate */
    LEAST_TO_MERGE = 8,
    LONGEST_PIECE = 1 << 20,

    /* Less is noise, which does not compress: it takes far longer to interrupt a thread. */
    TIME_STEP = 128,
};

struct sample_batch {
    struct thread_tracks *tracks;
    GPtrArray *stacks; /* of Perfetto__Callstack */
    GArray *samples;
};

struct sample_batch *sample_batch_new(struct thread_tracks *tracks)
{
    struct sample_batch *self = g_new(struct sample_batch, 1);
    *self = (struct sample_batch){tracks, g_ptr_array_new_with_free_func(g_free),
                                  g_array_new(FALSE, FALSE, sizeof(struct recorded_sample))};
    return self;
}

void sample_batch_free(struct sample_batch *self)
{
    g_ptr_array_unref(self->stacks);
    g_array_unref(self->samples);
    g_free(self);
}

size_t sample_batch_add_stack(struct sample_batch *self, uint32_t id, const uint32_t *frames,
                              size_t depth, bool inferred)
{
    size_t size = sizeof(Perfetto__Callstack) + depth * sizeof *frames;
    Perfetto__Callstack *stack = g_malloc(size);
    *stack = (Perfetto__Callstack)PERFETTO__CALLSTACK__INIT;
    SET(*stack, iid, id);
    stack->n_frame_ids = depth;
    stack->frame_ids = (uint32_t *)(stack + 1);
    for (size_t i = 0; i < depth; i++)
        stack->frame_ids[i] = frames[depth - 1 - i];
    stack->has_inferred = stack->inferred = inferred;
    g_ptr_array_add(self->stacks, stack);
    return size;
}

size_t sample_batch_add(struct sample_batch *self, const struct recorded_sample *sample)
{
    if (sample->periods == 0)
        return 0;
    g_array_append_vals(self->samples, sample, 1);
    return sizeof *sample;
}

static int compare_stacks(const void *left, const void *right)
{
    const Perfetto__Callstack *one = *(void *const *)left, *other = *(void *const *)right;
    for (size_t i = 0; i < MIN(one->n_frame_ids, other->n_frame_ids); i++)
        if (one->frame_ids[i] != other->frame_ids[i])
            return one->frame_ids[i] < other->frame_ids[i] ? -1 : 1;
    return compare_ascending(one->n_frame_ids, other->n_frame_ids);
}

static void append_stacks(GByteArray *packets, GPtrArray *stacks)
{
    if (stacks->len == 0)
        return;
    g_ptr_array_sort(stacks, compare_stacks);
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    data.n_callstacks = stacks->len;
    data.callstacks = (Perfetto__Callstack **)stacks->pdata;
    packet_append_interned(packets, &data);
}

static int compare_threads(const void *left, const void *right)
{
    const struct recorded_sample *one = left, *other = right;
    return compare_ascending(one->tid, other->tid);
}

static uint64_t first_time_of(const struct recorded_sample *sample)
{
    return sample->time - (sample->periods - 1) * sample->spacing;
}

/* Whether the two can be one, with no period moved by as much as the spacing. */
static bool is_continued(const struct recorded_sample *run, uint64_t first_time,
                         const struct recorded_sample *next)
{
    uint64_t joined_first_time = first_time_of(next) - run->periods * next->spacing;
    return run->tid == next->tid && run->pid == next->pid && run->stack == next->stack &&
           run->cpu == next->cpu && run->in_kernel == next->in_kernel &&
           run->is_waiting == next->is_waiting && run->task == next->task &&
           run->wait == next->wait && run->spacing == next->spacing &&
           joined_first_time + run->spacing > first_time &&
           joined_first_time < first_time + run->spacing;
}

static void join_runs(GArray *array)
{
    struct recorded_sample *samples = (struct recorded_sample *)array->data;
    guint kept = 0;
    uint64_t first_time = 0;
    for (guint i = 0; i < array->len; i++) {
        if (kept > 0 && is_continued(&samples[kept - 1], first_time, &samples[i])) {
            samples[kept - 1].periods += samples[i].periods;
            samples[kept - 1].time = samples[i].time;
        } else {
            first_time = first_time_of(&samples[i]);
            samples[kept++] = samples[i];
        }
    }
    g_array_set_size(array, kept);
}

static uint64_t count_repeats(const GArray *samples)
{
    uint64_t repeats = 0;
    for (guint i = 0; i < samples->len; i++)
        repeats += g_array_index(samples, struct recorded_sample, i).periods - 1;
    return repeats;
}

/* Runs of so many periods or more are to be merged, which is as few as can be; or 0 if none is. */
static uint64_t least_to_merge(const GArray *samples)
{
    uint64_t by_bits[65] = {0}, repeats = 0;
    for (guint i = 0; i < samples->len; i++) {
        uint64_t periods = g_array_index(samples, struct recorded_sample, i).periods;
        by_bits[g_bit_storage(periods)] += periods - 1;
    }
    for (guint bits = g_bit_storage(LEAST_TO_MERGE); bits < G_N_ELEMENTS(by_bits); bits++)
        if ((repeats += by_bits[bits]) > MAX_REPEATS)
            return UINT64_C(1) << (bits - 1);
    return 0;
}

static void append_sample(GByteArray *packets, const struct recorded_sample *sample, bool is_merged)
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
    if (is_merged) {
        SET(message, periods, sample->periods);
        SET(message, spacing, sample->spacing);
    }
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.perf_sample = &message;
    for (uint64_t earlier = is_merged ? 1 : sample->periods; earlier-- > 0;) {
        uint64_t time = sample->time - earlier * sample->spacing;
        SET(packet, timestamp, time - time % TIME_STEP);
        packet_append(packets, &packet);
    }
}

static void append_slice(struct thread_tracks *tracks, GByteArray *packets,
                         const struct recorded_sample *run)
{
    g_autofree char *name = g_strdup_printf("%" PRIu64 " samples as one", run->periods);
    thread_tracks_begin(tracks, packets, TRACK_MERGED, run->pid, run->tid, first_time_of(run),
                        name);
    thread_tracks_end(packets, TRACK_MERGED, run->tid, run->time);
}

void sample_batch_write(struct sample_batch *self, struct deflater *deflater)
{
    g_autoptr(GByteArray) packets = g_byte_array_new();
    append_stacks(packets, self->stacks);
    deflater_take(deflater, packets);

    g_array_sort(self->samples, compare_threads);
    if (count_repeats(self->samples) > MAX_REPEATS)
        join_runs(self->samples);
    uint64_t least = least_to_merge(self->samples);
    for (guint i = 0; i < self->samples->len; i++) {
        struct recorded_sample *sample = &g_array_index(self->samples, struct recorded_sample, i);
        bool is_merged = least && sample->periods >= least;
        append_sample(packets, sample, is_merged);
        if (is_merged)
            append_slice(self->tracks, packets, sample);
        if (packets->len > LONGEST_PIECE)
            deflater_take(deflater, packets);
    }
    deflater_take(deflater, packets);
    g_ptr_array_set_size(self->stacks, 0);
    g_array_set_size(self->samples, 0);
}
