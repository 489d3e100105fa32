#include "views/wait_totals.h"

#include "profile/waits.h"
#include "views/totals.h"

/* What is known of a stack that has been met. */
struct stack_note {
    uint32_t row; /* plus one */
    uint64_t samples;
    bool is_met, has_own_frame;
};

struct adder {
    WaitTotals *totals;
    const Profile *profile;
    struct stack_note *notes;
    GHashTable *rows;    /* a key to an index plus one */
    GHashTable *waiters; /* the pairs of a row and a thread */
};

static bool is_idle(const struct adder *self, const struct profile_sample *sample)
{
    const struct profile_stack *stack =
        PROFILE_AT(self->profile, stacks, profile_stack, sample->stack);
    struct stack_note *note = &self->notes[sample->stack];
    if (!note->is_met && stack->activity == ACTIVITY_WAIT)
        note->has_own_frame = profile_own_frame(self->profile, stack);
    note->is_met = true;
    return sample_is_idle(self->profile, sample, note->has_own_frame);
}

/* Where that would leave nothing, as when one such thread is asked for, none is set aside. */
static void set_idle_aside(const struct adder *self)
{
    const Profile *profile = self->profile;
    WaitTotals *totals = self->totals;
    g_autoptr(GArray) kept = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    g_autofree bool *marks = g_new(bool, profile->samples->len);
    for (guint i = 0; i < profile->samples->len; i++) {
        const struct profile_sample *sample = PROFILE_AT(profile, samples, profile_sample, i);
        marks[i] = is_idle(self, sample);
        if (marks[i])
            g_hash_table_add(threads, GUINT_TO_POINTER(sample->thread));
        else
            g_array_append_val(kept, *sample);
    }
    if (kept->len == 0)
        return;
    totals->is_idle = g_steal_pointer(&marks);
    totals->idle_threads = g_hash_table_size(threads);
    totals->working.samples = totals->kept = g_steal_pointer(&kept);
    totals->idle_samples = profile_weight(profile) - profile_weight(&totals->working);
}

static uint32_t find_row(const struct adder *self, const struct profile_stack *stack,
                         const char *process)
{
    const Profile *profile = self->profile;
    const struct frame *frame = profile_own_frame(profile, stack);
    struct wait_row row = {stack->wait, .process = process};
    if (frame) {
        row.function = PROFILE_AT(profile, functions, function,
                                  PROFILE_AT(profile, functions, function, frame->function)->whole);
        row.file = frame->file;
        row.line = frame->line;
    }
    g_autofree char *key =
        g_strdup_printf("%d %p %p %p %u", row.kind, (const void *)process,
                        (const void *)row.function, (const void *)row.file, row.line);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(self->rows, key));
    if (!number) {
        number = g_array_append_val(self->totals->rows, row)->len;
        g_hash_table_insert(self->rows, g_steal_pointer(&key), GUINT_TO_POINTER(number));
    }
    return number;
}

static struct wait_row *row_of(const struct adder *self, const struct stack_note *note)
{
    return &g_array_index(self->totals->rows, struct wait_row, note->row - 1);
}

static void add_sample(const struct adder *self, const struct profile_sample *sample)
{
    const struct profile_stack *stack =
        PROFILE_AT(self->profile, stacks, profile_stack, sample->stack);
    if (stack->activity != ACTIVITY_WAIT) {
        self->totals->running += sample->weight;
        return;
    }
    struct stack_note *note = &self->notes[sample->stack];
    const char *process =
        note->has_own_frame
            ? NULL
            : PROFILE_AT(self->profile, threads, thread, sample->thread)->process_name;
    if (!note->row || row_of(self, note)->process != process)
        note->row = find_row(self, stack, process);
    note->samples += sample->weight;
    struct wait_row *row = row_of(self, note);
    row->samples += sample->weight;
    row->threads += g_hash_table_add(self->waiters,
                                     GSIZE_TO_POINTER((uint64_t)note->row << 32 | sample->thread));
    self->totals->kinds[stack->wait] += sample->weight;
}

/* The first function below the user's that they could know by name. */
static const char *call_in(const Profile *profile, const struct profile_stack *stack)
{
    const char *name = NULL;
    for (uint32_t depth = stack->depth; depth-- > 0;) {
        const struct function *function = profile_function_of(profile, stack->frames[depth]);
        if (function->is_own)
            return name;
        /* An interpreter's own calls into the C library are not what the line says. */
        if (function->origin != ORIGIN_RUNTIME &&
            function->container == function_at(profile, stack, depth))
            name = function->name;
        else if (function->origin == ORIGIN_RUNTIME && function->kind == FRAME_NATIVE)
            name = g_str_has_suffix(function->name, "@plt") ? name : NULL;
    }
    return NULL;
}

static void find_calls(const struct adder *self)
{
    for (guint i = 0; i < self->profile->stacks->len; i++) {
        const struct stack_note *note = &self->notes[i];
        struct wait_row *row = note->row ? row_of(self, note) : NULL;
        if (row && row->kind != WAIT_CPU && 2 * note->samples > row->samples)
            row->call = call_in(self->profile, PROFILE_AT(self->profile, stacks, profile_stack, i));
    }
}

static int compare_rows(const void *one, const void *other)
{
    return compare_descending(((const struct wait_row *)one)->samples,
                              ((const struct wait_row *)other)->samples);
}

WaitTotals *wait_totals_new(const Profile *profile)
{
    WaitTotals *totals = g_new(WaitTotals, 1);
    *totals = (WaitTotals){*profile, .rows = g_array_new(FALSE, FALSE, sizeof(struct wait_row))};
    if (!profile->wall || profile->measure != MEASURE_TIME)
        return totals;
    g_autofree struct stack_note *notes = g_new0(struct stack_note, profile->stacks->len);
    g_autoptr(GHashTable) rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) waiters = g_hash_table_new(NULL, NULL);
    struct adder self = {totals, profile, notes, rows, waiters};
    set_idle_aside(&self);
    for (guint i = 0; i < totals->working.samples->len; i++)
        add_sample(&self, PROFILE_AT(&totals->working, samples, profile_sample, i));
    find_calls(&self);
    g_array_sort(totals->rows, compare_rows);
    return totals;
}

void wait_totals_free(WaitTotals *totals)
{
    g_clear_pointer(&totals->kept, g_array_unref);
    g_array_unref(totals->rows);
    g_free(totals->is_idle);
    g_free(totals);
}
