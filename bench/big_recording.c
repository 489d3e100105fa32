/*
 * Writes a recording of any length, as a large service would give: 100,000 frames with lines,
 * stacks about 30 deep, 16 threads, and a span for every 20 samples. One sample in ten has a stack
 * that is new, however long it goes on. usage: big-recording SAMPLES >FILE
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "code/module.h"
#include "profile/shared_writer.h"
#include "profile/writer.h"

enum {
    FRAMES = 100000,
    FRAMES_PER_FUNCTION = 4,
    THREADS = 16,
    PID = 1000,
    FREQUENCY = 1000,
    NEW_STACK_EVERY = 10,
    SAMPLES_PER_SPAN = 20,
    TRUNK = 10,
    MAX_DEPTH = 50,
};

static const struct recorded_module module = {1, "[jit]"};

/* Below `limit`, and mostly small. */
static uint32_t skewed(GRand *random, uint32_t limit)
{
    double fraction = g_rand_double(random);
    return (uint32_t)(fraction * fraction * fraction * fraction * limit);
}

static char *function_name(uint32_t frame)
{
    uint32_t function = frame / FRAMES_PER_FUNCTION;
    return g_strdup_printf("com.shop.part%u.Handler%u.step%u", function % 7, function / 10,
                           function);
}

static void add_frames(struct recording_writer *writer)
{
    recording_add_module(writer, &module);
    for (uint32_t frame = 1; frame <= FRAMES; frame++) {
        g_autofree char *name = function_name(frame);
        recording_add_frame(
            writer, &(struct recorded_frame){frame, module.id, frame, name,
                                             FRAME_NATIVE + frame / FRAMES_PER_FUNCTION % 4});
    }
}

static void add_lines(struct recording_writer *writer)
{
    for (uint32_t frame = 1; frame <= FRAMES; frame++) {
        char *name = function_name(frame);
        char *file = g_strdup_printf("com/shop/Handler%u.java", frame / 40);
        g_autoptr(GArray) lines = source_lines_new();
        g_array_append_val(lines, ((struct source_line){name, file, frame % 40 + 1}));
        recording_add_lines(writer, &module, frame, lines, true);
    }
}

/* Each frame has a few callees, of which one is much the likeliest. */
static void add_stack(struct recording_writer *writer, uint32_t id, GRand *random)
{
    uint32_t frames[MAX_DEPTH], frame = 0, depth = g_rand_int_range(random, TRUNK + 1, MAX_DEPTH);
    for (uint32_t level = 0; level < depth; level++) {
        uint32_t choice = level < TRUNK ? 0 : skewed(random, 3);
        frames[depth - 1 - level] = frame = (frame * 7919 + choice * 104729 + level) % FRAMES + 1;
    }
    recording_add_stack(writer, id, frames, depth, false);
}

static void add_span(struct recording_writer *writer, const struct recorded_sample *last,
                     uint32_t kind)
{
    static const char *const names[] = {"request", "query", "render", "gc"};
    usp_fxt_record span = {
        USP_FXT_COMPLETE,       .time = last->time - (SAMPLES_PER_SPAN - 2) * MILLISECOND,
        .end_time = last->time, .pid = last->pid,
        .tid = last->tid,       .name = usp_fxt_text(names[kind % G_N_ELEMENTS(names)])};
    usp_fxt_write(shared_writer_take(recording_shared_writer(writer)), &span);
    shared_writer_release(recording_shared_writer(writer));
}

int main(int argc, char **argv)
{
    uint64_t count = argc == 2 ? strtoull(argv[1], NULL, 10) : 0;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct recording_writer *writer = recording_writer_new(STDOUT_FILENO, FREQUENCY, false);
    add_frames(writer);
    for (uint64_t i = 0, stacks = 0; i < count; i++) {
        bool is_new = i % NEW_STACK_EVERY == 0;
        if (is_new)
            add_stack(writer, ++stacks, random);
        struct recorded_sample sample = {SECOND + i * MILLISECOND / THREADS, PID, PID + i % THREADS,
                                         is_new ? stacks : 1 + skewed(random, stacks),
                                         .periods = 1};
        recording_add_sample(writer, &sample);
        if (i / THREADS % SAMPLES_PER_SPAN == SAMPLES_PER_SPAN - 1)
            add_span(writer, &sample, skewed(random, 4));
    }
    add_lines(writer);
    json_auto_t *facts =
        json_pack("{ss ss sb}", "command", "big-recording", "engine", "none", "finished", true);
    recording_add_facts(writer, facts);
    int error = recording_flush(writer);
    recording_writer_free(writer);
    return error != 0;
}
