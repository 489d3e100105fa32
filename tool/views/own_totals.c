#include "views/own_totals.h"

#include "views/numbering.h"
#include "views/source_file.h"
#include "views/totals.h"

static void free_row(void *element)
{
    struct own_row *row = element;
    g_free(row->name);
    g_free(row->file);
    g_free(row->text);
    g_clear_pointer(&row->callees, g_hash_table_unref);
    g_free(row);
}

OwnTotals *own_totals_new(void)
{
    OwnTotals *totals = g_new(OwnTotals, 1);
    *totals =
        (OwnTotals){.functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_row),
                    .lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_row)};
    return totals;
}

void own_totals_free(OwnTotals *totals)
{
    g_hash_table_unref(totals->functions);
    g_hash_table_unref(totals->lines);
    g_free(totals);
}

/* A name that has once been qualified stays so. */
static struct own_row *find_row(GHashTable *rows, const struct function *function, const char *file,
                                uint32_t line)
{
    g_autofree char *key =
        g_strdup_printf("%s\n%s\n%u", function->qualified_name, file ?: "", line);
    struct own_row *row = g_hash_table_lookup(rows, key);
    if (!row) {
        row = g_new(struct own_row, 1);
        *row = (struct own_row){g_strdup(function->name), g_strdup(file), line};
        g_hash_table_insert(rows, g_steal_pointer(&key), row);
    } else if (strlen(function->name) > strlen(row->name)) {
        g_free(row->name);
        row->name = g_strdup(function->name);
    }
    return row;
}

struct tally {
    uint64_t total;
    uint32_t last_stack; /* plus one, since recursion must not count twice */
};

/* The rows of one profile's functions and frames, found once. */
struct adder {
    OwnTotals *totals;
    const Profile *profile;
    struct own_row **by_function, **by_frame;
    uint32_t *wholes;      /* of each frame, plus one; or 0 if it is not the user's */
    struct tally *tallies; /* of each function */
};

static const struct function *whole_of(const Profile *profile, uint32_t frame)
{
    return PROFILE_AT(profile, functions, function, profile_function_of(profile, frame)->whole);
}

static struct own_row *function_row(const struct adder *self, uint32_t index)
{
    const struct function *function = PROFILE_AT(self->profile, functions, function, index);
    struct own_row **row = &self->by_function[index];
    return *row = *row ?: find_row(self->totals->functions, function, function->file, 0);
}

static struct own_row *line_row(const struct adder *self, uint32_t index)
{
    const struct frame *frame = PROFILE_AT(self->profile, frames, frame, index);
    struct own_row **row = &self->by_frame[index];
    return *row = *row
                      ?: find_row(self->totals->lines, whole_of(self->profile, index), frame->file,
                                  frame->line);
}

static void charge(struct own_row *row, enum activity activity, uint64_t weight)
{
    row->self += weight;
    row->activities[activity] += weight;
}

/* The first function below the user's that they could know by name. */
static void note_callee(struct own_row *row, const Profile *profile,
                        const struct profile_stack *stack, uint32_t depth, uint64_t weight)
{
    while (++depth < stack->depth) {
        const struct function *callee = profile_function_of(profile, stack->frames[depth]);
        if (callee->role > ROLE_CALLS)
            return;
        if (callee->origin == ORIGIN_RUNTIME ||
            callee->container != function_at(profile, stack, depth))
            continue;
        row->callees = row->callees ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        size_t before = GPOINTER_TO_SIZE(g_hash_table_lookup(row->callees, callee->name));
        g_hash_table_insert(row->callees, g_strdup(callee->name),
                            GSIZE_TO_POINTER(before + weight));
        return;
    }
}

static void add_stack(const struct adder *self, uint32_t index, uint64_t weight)
{
    const struct profile_stack *stack = PROFILE_AT(self->profile, stacks, profile_stack, index);
    self->totals->activities[stack->activity] += weight;
    bool is_innermost = true;
    for (uint32_t depth = stack->depth; depth-- > 0;) {
        uint32_t frame = stack->frames[depth];
        struct tally *tally = self->wholes[frame] ? &self->tallies[self->wholes[frame] - 1] : NULL;
        if (!tally || tally->last_stack == index + 1)
            continue;
        *tally = (struct tally){tally->total + weight, index + 1};
        if (is_innermost) {
            charge(function_row(self, self->wholes[frame] - 1), stack->activity, weight);
            charge(line_row(self, frame), stack->activity, weight);
            note_callee(line_row(self, frame), self->profile, stack, depth, weight);
        }
        is_innermost = false;
    }
    self->totals->outside[stack->activity] += is_innermost ? weight : 0;
}

void own_totals_add(OwnTotals *totals, const Profile *profile)
{
    g_autofree struct own_row **by_function = g_new0(struct own_row *, profile->functions->len);
    g_autofree struct own_row **by_frame = g_new0(struct own_row *, profile->frames->len);
    g_autofree struct tally *tallies = g_new0(struct tally, profile->functions->len);
    g_autofree uint32_t *wholes = g_new(uint32_t, profile->frames->len);
    for (guint i = 0; i < profile->frames->len; i++) {
        const struct function *function = profile_function_of(profile, i);
        wholes[i] = function->is_own ? function->whole + 1 : 0;
    }
    struct adder self = {totals, profile, by_function, by_frame, wholes, tallies};
    g_autofree uint64_t *by_stack = add_up_stacks(profile, false);
    for (guint i = 0; i < profile->stacks->len; i++)
        if (by_stack[i] > 0)
            add_stack(&self, i, by_stack[i]);
    for (guint i = 0; i < profile->functions->len; i++)
        if (tallies[i].total > 0)
            function_row(&self, i)->total += tallies[i].total;
    totals->stands_in = profile->own_stands_in && (totals->stands_in || totals->weight == 0);
    totals->weight += profile_weight(profile);
    totals->measure = profile->measure;
}

static int compare_rows(const void *left, const void *right)
{
    const struct own_row *one = *(struct own_row *const *)left,
                         *other = *(struct own_row *const *)right;
    return compare_descending(one->self, other->self)
               ?: compare_descending(one->total, other->total)
                      ?: strcmp(one->name, other->name)
                             ?: g_strcmp0(one->file, other->file)
                                    ?: compare_ascending(one->line, other->line);
}

GPtrArray *own_rows(GHashTable *rows, uint64_t of_weight)
{
    GPtrArray *sorted = g_ptr_array_new();
    GHashTableIter all;
    g_hash_table_iter_init(&all, rows);
    for (void *row; g_hash_table_iter_next(&all, NULL, &row);)
        if (!of_weight || is_worth_a_row(((struct own_row *)row)->self, of_weight))
            g_ptr_array_add(sorted, row);
    g_ptr_array_sort(sorted, compare_rows);
    return sorted;
}

void own_totals_read_source(OwnTotals *totals, const Profile *profile, char **folders, guint count)
{
    g_autoptr(GPtrArray) rows = own_rows(totals->lines, totals->weight);
    g_autoptr(GPtrArray) source = NULL;
    const char *source_file = NULL;
    for (guint i = 0; i < rows->len && count > 0; i++) {
        struct own_row *row = rows->pdata[i];
        count -= row->line > 0;
        if (row->text || !row->file || row->line == 0)
            continue;
        if (g_strcmp0(source_file, row->file) != 0) {
            g_autofree char *path = source_file_find(profile, source_file = row->file, folders);
            g_clear_pointer(&source, g_ptr_array_unref);
            source = path ? source_file_read(path) : NULL;
        }
        if (source && row->line <= source->len)
            row->text = g_strstrip(g_strdup(source->pdata[row->line - 1]));
    }
}
