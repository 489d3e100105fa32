#include "profile/filter.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/choose.h"
#include "profile/hide.h"
#include "profile/inside_spans.h"
#include "profile/measure.h"
#include "profile/memory.h"
#include "profile/own_code.h"

struct selection {
    Profile *profile;
    bool *threads, *stacks; /* which are kept */
    struct interval time;
    struct inside_spans *inside; /* or NULL for all */
};

/* A thread or process answers to its name and to its id. */
static void identify(Profile *profile, uint32_t index, bool as_process, const char *names[2])
{
    const struct thread *thread = PROFILE_AT(profile, threads, thread, index);
    g_autofree char *id = g_strdup_printf("%" PRIu64, as_process ? thread->pid : thread->tid);
    names[0] = as_process ? thread->process_name : thread->name;
    names[1] = profile_string(profile, id, strlen(id));
}

static void select_threads(struct selection *selection, char **patterns, bool as_process,
                           GPtrArray *remarks)
{
    Profile *profile = selection->profile;
    const char *own[2];
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < profile->threads->len; i++) {
        identify(profile, i, as_process, own);
        g_hash_table_add(names, (void *)own[0]);
        g_hash_table_add(names, (void *)own[1]);
    }
    g_autoptr(GHashTable) chosen =
        choose_names(names, patterns, as_process ? "process" : "thread", remarks);
    for (guint i = 0; i < profile->threads->len; i++) {
        identify(profile, i, as_process, own);
        selection->threads[i] &=
            g_hash_table_contains(chosen, own[0]) || g_hash_table_contains(chosen, own[1]);
    }
}

static void select_spans(struct selection *selection, char **patterns, GPtrArray *remarks)
{
    const Profile *profile = selection->profile;
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < profile->spans->len; i++)
        g_hash_table_add(names, (void *)PROFILE_AT(profile, spans, span, i)->name);
    g_autoptr(GHashTable) chosen = choose_names(names, patterns, "span", remarks);
    selection->inside = inside_spans_new(profile, chosen);
}

static bool is_selected(const struct selection *selection, uint32_t thread, struct interval when)
{
    return selection->threads[thread] && when.end >= selection->time.start &&
           when.start < selection->time.end;
}

static void select_stacks(struct selection *selection, char **patterns, GPtrArray *remarks)
{
    const Profile *profile = selection->profile;
    g_autoptr(GHashTable) chosen = choose_functions(profile, patterns, remarks);
    for (guint i = 0; i < profile->stacks->len; i++) {
        const struct profile_stack *stack = PROFILE_AT(profile, stacks, profile_stack, i);
        bool holds = false;
        for (uint32_t depth = 0; depth < stack->depth && !holds; depth++)
            holds = g_hash_table_contains(chosen,
                                          profile_function_of(profile, stack->frames[depth])->name);
        selection->stacks[i] = holds;
    }
}

static void select_activities(struct selection *selection, char **names)
{
    const Profile *profile = selection->profile;
    for (guint i = 0; i < profile->stacks->len; i++)
        selection->stacks[i] &=
            g_strv_contains((const char *const *)names,
                            activity_name(PROFILE_AT(profile, stacks, profile_stack, i)->activity));
}

static bool keeps_sample(const struct selection *selection, const void *element)
{
    const struct profile_sample *sample = element;
    return selection->stacks[sample->stack] &&
           is_selected(selection, sample->thread, (struct interval){sample->time, sample->time}) &&
           (!selection->inside || inside_spans_has_sample(selection->inside, sample));
}

static bool keeps_span(const struct selection *selection, const void *element)
{
    const struct span *span = element;
    return is_selected(selection, span->thread, (struct interval){span->start, span->end}) &&
           (!selection->inside || inside_spans_has_span(selection->inside, span));
}

static bool keeps_instant(const struct selection *selection, const void *element)
{
    const struct instant *instant = element;
    return is_selected(selection, instant->thread,
                       (struct interval){instant->time, instant->time}) &&
           (!selection->inside || inside_spans_has_instant(selection->inside, instant));
}

static void keep(GArray *array, bool (*keeps)(const struct selection *, const void *),
                 const struct selection *selection)
{
    size_t size = g_array_get_element_size(array), kept = 0;
    for (size_t i = 0; i < array->len; i++)
        if (keeps(selection, array->data + i * size))
            memmove(array->data + kept++ * size, array->data + i * size, size);
    g_array_set_size(array, kept);
}

/* A release counts whichever thread made it, unless it came too late. */
static void keep_samples(Profile *profile, const struct selection *selection)
{
    keep(profile->time_samples, keeps_sample, selection);
    keep(profile->allocations, keeps_sample, selection);
    for (guint i = 0; i < profile->allocations->len; i++) {
        uint64_t *released = &PROFILE_AT(profile, allocations, profile_allocation, i)->released;
        *released = *released < selection->time.end ? *released : NEVER;
    }
    profile_set_measure(profile, profile->measure);
}

static void describe_list(GString *text, const char *option, char **patterns)
{
    for (; patterns && *patterns; patterns++)
        g_string_append_printf(text, " --%s %s", option, *patterns);
}

static char *describe(const Filter *filter)
{
    g_autoptr(GString) text = g_string_new(NULL);
    describe_list(text, "process", filter->processes);
    describe_list(text, "thread", filter->threads);
    if (filter->from > 0)
        g_string_append_printf(text, " --from %g", filter->from);
    if (isfinite(filter->to))
        g_string_append_printf(text, " --to %g", filter->to);
    describe_list(text, "span", filter->spans);
    describe_list(text, "activity", filter->activities);
    describe_list(text, "focus", filter->focus);
    describe_list(text, "hide", filter->hide);
    describe_list(text, "own", filter->own);
    if (filter->own_only)
        g_string_append(text, " --own-only");
    return text->len ? text_printable(text->str + 1, -1) : NULL;
}

static uint64_t time_at(const Profile *profile, double seconds)
{
    double offset = round(seconds * SECOND);
    return offset > (double)(profile->end_time - profile->start_time)
               ? NEVER
               : profile->start_time + (uint64_t)offset;
}

static bool *all_of(const GArray *array)
{
    return memset(g_new(bool, array->len + 1), true, array->len);
}

GPtrArray *profile_filter(Profile *profile, const Filter *filter)
{
    GPtrArray *remarks = g_ptr_array_new_with_free_func(g_free);
    if (filter->measure != profile->measure) {
        profile_set_measure(profile, filter->measure);
        profile_find_own_code(profile);
    }
    profile->filter = describe(filter);
    if (!profile->filter)
        return remarks;

    g_autofree bool *threads = all_of(profile->threads);
    g_autofree bool *stacks = all_of(profile->stacks);
    struct selection selection = {
        profile, threads, stacks, {time_at(profile, filter->from), time_at(profile, filter->to)}};
    if (filter->processes)
        select_threads(&selection, filter->processes, true, remarks);
    if (filter->threads)
        select_threads(&selection, filter->threads, false, remarks);
    if (filter->spans)
        select_spans(&selection, filter->spans, remarks);
    if (filter->focus)
        select_stacks(&selection, filter->focus, remarks);
    if (filter->activities)
        select_activities(&selection, filter->activities);
    if (filter->own)
        profile_choose_own_code(profile, filter->own, remarks);
    if (filter->hide)
        profile_hide_functions(profile, filter->hide, remarks);
    if (filter->own_only)
        profile_keep_own_frames(profile);

    bool had_samples = profile->samples->len > 0;
    keep_samples(profile, &selection);
    keep(profile->spans, keeps_span, &selection);
    keep(profile->instants, keeps_instant, &selection);
    profile_filter_memory(profile, filter->processes || filter->threads ? threads : NULL,
                          filter->from > 0 ? selection.time.start : 0, selection.time.end);
    g_clear_pointer(&selection.inside, inside_spans_free);
    if (remarks->len == 0 && (had_samples ? profile->samples->len == 0 : profile_is_empty(profile)))
        g_ptr_array_add(
            remarks,
            g_strdup_printf("%s %s in its %.3g s",
                            had_samples ? "no samples match" : "nothing matches", profile->filter,
                            (double)(profile->end_time - profile->start_time) / SECOND));
    profile->end_time = MIN(profile->end_time, selection.time.end);
    profile->start_time = MIN(profile->end_time, selection.time.start);
    return remarks;
}
