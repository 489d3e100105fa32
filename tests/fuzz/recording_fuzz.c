/* The loader of recordings, and the views of whatever it accepts. */
#include "fuzz.h"
#include "profile/carry.h"
#include "profile/filter.h"
#include "views/export.h"
#include "views/report.h"

static void check_model(const Profile *profile)
{
    for (guint i = 0; i < profile->functions->len; i++)
        fuzz_check_printable(PROFILE_AT(profile, functions, function, i)->name);
    for (guint i = 0; i < profile->threads->len; i++)
        fuzz_check_printable(PROFILE_AT(profile, threads, thread, i)->name);
    for (guint i = 0; i < profile->samples->len; i++) {
        const struct profile_sample *sample = PROFILE_AT(profile, samples, profile_sample, i);
        g_assert_true(sample->stack < profile->stacks->len &&
                      sample->thread < profile->threads->len);
        g_assert_true(sample->weight > 0);
        g_assert_true(sample->time >= profile->start_time && sample->time <= profile->end_time);
    }
    for (guint i = 0; i < profile->spans->len; i++) {
        const struct span *span = PROFILE_AT(profile, spans, span, i);
        g_assert_true(span->start <= span->end && span->self <= span->end - span->start);
    }
}

void fuzz(const uint8_t *bytes, size_t size)
{
    g_autoptr(Profile) profile = profile_load(fuzz_file(bytes, size), NULL);
    if (!profile)
        return;
    if (profile->has_blocks) {
        g_autoptr(Profile) before = profile_load(fuzz_file(bytes, size), NULL);
        profile_carry_blocks(profile, before, 1);
    }
    Filter filter = FILTER_INIT;
    filter.measure =
        profile->has_allocations ? profile->allocations->len % MEASURE_COUNT : MEASURE_TIME;
    g_ptr_array_unref(profile_filter(profile, &filter));
    check_model(profile);

    /* One view for each input, which lets the loader have most of the time. */
    g_autofree char *names = export_format_names();
    g_auto(GStrv) formats = g_strsplit(names, "|", 0);
    guint count = g_strv_length(formats), choice = profile->frames->len + size / 8;
    guint view = choice % (count + 2);
    bool by_thread = choice / (count + 2) % 2;
    if (view < count)
        export_format_named(formats[view])
            ->write(profile, &(struct export_options){.by_thread = by_thread}, fuzz_nowhere());
    else if (view == count)
        report_text(profile, by_thread, NULL, fuzz_nowhere());
    else
        report_json(profile, by_thread, NULL, fuzz_nowhere());
}
