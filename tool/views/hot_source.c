#include "views/hot_source.h"

#include "views/numbering.h"
#include "views/source_file.h"
#include "views/totals.h"

enum {
    IN_ALL = ACTIVITY_COUNT,
    MOST_IN_ALL = 30,
    MOST_IN_ACTIVITY = 5,
    LONGEST_TEXT = 200, /* in characters; a minified file is one line */
};

struct candidate {
    const char *file;
    uint32_t line;
    uint64_t weights[IN_ALL + 1];
    bool is_wanted;
};

static GArray *count_lines(const Profile *profile)
{
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
    g_autoptr(Numbering) files = numbering_new();
    g_autoptr(Numbering) places = numbering_new();
    g_autoptr(GArray) rows = stack_totals(profile, false);
    for (guint i = 0; i < rows->len; i++) {
        const struct stack_total *row = &g_array_index(rows, struct stack_total, i);
        const struct profile_stack *stack = PROFILE_AT(profile, stacks, profile_stack, row->stack);
        const struct frame *frame = profile_own_frame(profile, stack);
        if (!frame || !frame->file || !frame->line)
            continue;
        uint32_t file = number_of(files, GPOINTER_TO_SIZE(frame->file)), number;
        if (numbering_add(places, pair_of(file, frame->line), &number))
            g_array_append_val(candidates, ((struct candidate){frame->file, frame->line}));
        struct candidate *candidate = &g_array_index(candidates, struct candidate, number);
        candidate->weights[stack->activity] += row->weight;
        candidate->weights[IN_ALL] += row->weight;
    }
    return candidates;
}

static int compare_candidates(const void *left, const void *right, void *column)
{
    const struct candidate *one = left, *other = right;
    return compare_descending(one->weights[*(unsigned *)column],
                              other->weights[*(unsigned *)column]);
}

static void want_hottest(GArray *candidates, unsigned column, guint most)
{
    g_array_sort_with_data(candidates, compare_candidates, &column);
    for (guint i = 0; i < MIN(candidates->len, most); i++) {
        struct candidate *candidate = &g_array_index(candidates, struct candidate, i);
        candidate->is_wanted |= candidate->weights[column] > 0;
    }
}

/* Adds the wanted lines of one file, which are then wanted no more. */
static void read_lines(const Profile *profile, const char *file, GArray *candidates, GArray *found)
{
    g_autofree char *path = source_file_find(profile, file, NULL);
    g_autoptr(GPtrArray) texts = path ? source_file_read(path) : NULL;
    for (guint i = 0; i < candidates->len; i++) {
        struct candidate *candidate = &g_array_index(candidates, struct candidate, i);
        if (!candidate->is_wanted || candidate->file != file)
            continue;
        candidate->is_wanted = false;
        if (!texts || candidate->line > texts->len)
            continue;
        const char *whole = g_strchug(texts->pdata[candidate->line - 1]);
        char *text = g_utf8_substring(whole, 0, MIN(g_utf8_strlen(whole, -1), LONGEST_TEXT));
        g_array_append_val(found, ((struct hot_source_line){file, candidate->line, text}));
    }
}

static void clear_line(void *line)
{
    g_free(((struct hot_source_line *)line)->text);
}

GArray *hot_source_lines(const Profile *profile)
{
    g_autoptr(GArray) candidates = count_lines(profile);
    for (unsigned column = 0; column <= IN_ALL; column++)
        want_hottest(candidates, column, column == IN_ALL ? MOST_IN_ALL : MOST_IN_ACTIVITY);
    GArray *found = g_array_new(FALSE, FALSE, sizeof(struct hot_source_line));
    g_array_set_clear_func(found, clear_line);
    for (guint i = 0; i < candidates->len; i++) {
        const struct candidate *candidate = &g_array_index(candidates, struct candidate, i);
        if (candidate->is_wanted)
            read_lines(profile, candidate->file, candidates, found);
    }
    return found;
}
