/*
 * A sampled profile for each thread, in order of time. The format spells out every sample's stack,
 * so the file is printed as it goes, and each stack's text is made once.
 */
#include <inttypes.h>
#include <jansson.h>

#include "base/progress_bar.h"
#include "views/export.h"
#include "views/labels.h"
#include "views/numbering.h"
#include "views/totals.h"

struct writer {
    const Profile *profile;
    FILE *out;
    Numbering *functions;
    json_t *frames;
    GPtrArray *stack_texts;
    uint64_t written;
};

static uint32_t frame_number(struct writer *self, uint32_t index)
{
    const struct frame *frame = PROFILE_AT(self->profile, frames, frame, index);
    uint32_t number;
    if (numbering_add(self->functions, frame->function, &number))
        json_array_append_new(self->frames,
                              json_pack("{ss ss*}", "name",
                                        profile_function_of(self->profile, index)->name, "file",
                                        frame->file));
    return number;
}

static const char *stack_text(struct writer *self, uint32_t index)
{
    if (!self->stack_texts->pdata[index]) {
        const struct profile_stack *stack = PROFILE_AT(self->profile, stacks, profile_stack, index);
        GString *text = g_string_new(NULL);
        for (uint32_t depth = 0; depth < stack->depth; depth++) {
            char number[16];
            snprintf(number, sizeof number, ",%u", frame_number(self, stack->frames[depth]));
            g_string_append(text, number + (depth == 0));
        }
        self->stack_texts->pdata[index] = g_string_free(text, FALSE);
    }
    return self->stack_texts->pdata[index];
}

/* Takes the object, and prints its members without the braces. */
static void print_members(json_t *object, FILE *out)
{
    json_dumpf(object, out, JSON_COMPACT | JSON_EMBED);
    json_decref(object);
}

static void print_thread(struct writer *self, const struct thread_total *row,
                         const GPtrArray *samples)
{
    g_autofree char *name = thread_label(row->thread);
    fputc('{', self->out);
    print_members(json_pack("{ss ss ss si sI}", "type", "sampled", "name", name, "unit",
                            self->profile->measure == MEASURE_TIME ? "none" : "bytes", "startValue",
                            0, "endValue", (json_int_t)row->weight),
                  self->out);
    fputs(",\"samples\":[", self->out);
    for (guint i = 0; i < samples->len; i++) {
        const struct profile_sample *sample = samples->pdata[i];
        fprintf(self->out, "%s[%s]", i ? "," : "", stack_text(self, sample->stack));
        progress_bar_show("writing", self->written++, self->profile->samples->len);
    }
    fputs("],\"weights\":[", self->out);
    for (guint i = 0; i < samples->len; i++)
        fprintf(self->out, "%s%" PRIu64, i ? "," : "",
                ((const struct profile_sample *)samples->pdata[i])->weight);
    fputs("]}", self->out);
}

void export_speedscope(const Profile *profile, const struct export_options *options G_GNUC_UNUSED,
                       FILE *out)
{
    g_autoptr(Numbering) functions = numbering_new();
    g_autoptr(GPtrArray) stack_texts = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(stack_texts, (int)profile->stacks->len);
    struct writer self = {profile, out, functions, json_array(), stack_texts};

    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\"profiles\":[",
          out);
    g_autoptr(Totals) totals = totals_new(profile);
    g_autoptr(GPtrArray) samples = SPLIT_BY_THREAD(profile, samples, profile_sample);
    for (guint i = 0; i < totals->threads->len; i++) {
        const struct thread_total *row = &g_array_index(totals->threads, struct thread_total, i);
        fputs(i ? "," : "", out);
        print_thread(&self, row,
                     samples->pdata[row->thread - PROFILE_AT(profile, threads, thread, 0)]);
    }
    progress_bar_clear();
    fputs("],", out);
    print_members(json_pack("{ss ss s{so}}", "name", profile_title(profile), "exporter",
                            "unspool@" UNSPOOL_VERSION, "shared", "frames", self.frames),
                  out);
    fputs("}\n", out);
}
