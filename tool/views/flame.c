/*
 * The whole tree is never built: stacks are split level by level, and only the
 * groups that are wide enough to see go on. The picture has no script, so trackers will show it.
 */
#include "views/flame.h"

#include "views/columns.h"
#include "views/labels.h"
#include "views/totals.h"

enum {
    WIDTH = 1200,
    MARGIN = 10,
    HEADING = 58,
    ROW = 16,
    MOST_BOXES = 5000, /* Chromium takes minutes to open a picture with 30,000 tooltips */
    LONG_CHAIN = 200,
    SHORT_CHAIN = 48, /* so that a tree of 50 leaves, which thin_out() may leave, fits */
};

#define NARROWEST 1.0
#define CHARACTER_WIDTH 6.65 /* of the monospaced font, at 11 px */

/* The samples of one stack, on their way down the tree. */
struct trail {
    const struct profile_stack *stack;
    const char *thread; /* its label, if threads are the first level */
    uint64_t samples, weight;
    unsigned side;
};

struct group {
    struct flame_box box;
    uint64_t by_category[CATEGORY_COUNT];
    GPtrArray *trails; /* those that go deeper */
    struct group *parent;
    unsigned level;
    double x;
    bool is_own, is_dropped;
    unsigned folded; /* how many frames it stands for, if it is the middle of a chain */

    /* A chain is a run of boxes with no branch. Only fold_chains() keeps these up to date. */
    unsigned children, above, below;
};

static void free_group(void *element)
{
    struct group *group = element;
    g_clear_pointer(&group->trails, g_ptr_array_unref);
    g_free(group);
}

static struct group *group_new(const char *name, struct group *parent)
{
    struct group *group = g_new(struct group, 1);
    *group = (struct group){{name},
                            .trails = g_ptr_array_new(),
                            .parent = parent,
                            .level = parent ? parent->level + 1 : 0};
    return group;
}

static void add_trails(const struct flame_graph *graph, unsigned side, GArray *trails)
{
    const Profile *profile = graph->sides[side];
    g_autoptr(GArray) rows = stack_totals(profile, graph->by_thread);
    for (guint i = 0; i < rows->len; i++) {
        const struct stack_total *row = &g_array_index(rows, struct stack_total, i);
        g_autofree char *thread =
            graph->by_thread ? thread_label(PROFILE_AT(profile, threads, thread, row->thread))
                             : NULL;
        g_array_append_val(
            trails, ((struct trail){PROFILE_AT(profile, stacks, profile_stack, row->stack),
                                    g_intern_string(thread), row->samples, row->weight, side}));
    }
}

static double weight_of(const struct flame_graph *graph, const struct flame_box *box)
{
    return (double)box->weights[0] * graph->scales[0] + (double)box->weights[1] * graph->scales[1];
}

static void descend(const struct flame_graph *graph, struct group *parent, struct trail *trail,
                    GHashTable *children)
{
    const Profile *profile = graph->sides[trail->side];
    int depth = (int)parent->level - graph->by_thread;
    const char *name = trail->thread;
    unsigned category = FRAME_MARKER;
    bool is_own = false;
    if (depth >= 0) {
        const struct function *function = profile_function_of(profile, trail->stack->frames[depth]);
        name = function->name;
        is_own = function->is_own;
        category =
            category_of(profile, PROFILE_AT(profile, frames, frame, trail->stack->frames[depth]));
    }
    struct group *child = g_hash_table_lookup(children, name);
    if (!child)
        g_hash_table_insert(children, (void *)name, child = group_new(name, parent));
    child->is_own |= is_own;
    child->box.samples[trail->side] += trail->samples;
    child->box.weights[trail->side] += trail->weight;
    child->by_category[category] += trail->weight;
    if (child->by_category[category] > child->by_category[child->box.category])
        child->box.category = category;
    if (depth + 1 < (int)trail->stack->depth)
        g_ptr_array_add(child->trails, trail);
}

static int compare_groups(const void *left, const void *right, void *graph)
{
    const struct group *one = left, *other = right;
    double difference = weight_of(graph, &other->box) - weight_of(graph, &one->box);
    return difference < 0 ? -1 : difference > 0 ? 1 : strcmp(one->box.name, other->box.name);
}

/* Adds the parent's visible children to `placed`, widest first. */
static void split(const struct flame_graph *graph, struct group *parent, double scale,
                  GPtrArray *placed)
{
    g_autoptr(GHashTable) children = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < parent->trails->len; i++)
        descend(graph, parent, parent->trails->pdata[i], children);
    g_clear_pointer(&parent->trails, g_ptr_array_unref);

    g_autoptr(GList) sorted =
        g_list_sort_with_data(g_hash_table_get_values(children), compare_groups, (void *)graph);
    double x = parent->x;
    for (const GList *item = sorted; item; item = item->next) {
        struct group *child = item->data;
        double width = weight_of(graph, &child->box) * scale;
        child->x = x;
        x += width;
        if (width >= NARROWEST)
            g_ptr_array_add(placed, child);
        else
            free_group(child);
    }
}

/* XML has no way to write U+FFFE and U+FFFF. */
static void print_escaped(FILE *out, const char *text)
{
    g_autofree char *escaped = g_markup_escape_text(text, -1);
    g_autoptr(GString) legal = g_string_new(escaped);
    g_string_replace(legal, "\xef\xbf\xbe", "\xef\xbf\xbd", 0);
    g_string_replace(legal, "\xef\xbf\xbf", "\xef\xbf\xbd", 0);
    fputs(legal->str, out);
}

static void print_text(FILE *out, double x, unsigned y, const char *style, const char *text,
                       double width)
{
    g_autofree char *fitted = text_fitted(text, (int)(width / CHARACTER_WIDTH));
    fprintf(out, "<text x=\"%.1f\" y=\"%u\"%s>", x, y, style);
    print_escaped(out, fitted);
    fputs("</text>", out);
}

static void print_box(const struct flame_graph *graph, const struct group *group, double width,
                      unsigned y, FILE *out)
{
    struct flame_box box = group->box;
    g_autofree char *gap = group->folded ? g_strdup_printf("[%u frames]", group->folded) : NULL;
    if (gap) {
        box.name = gap;
        box.category = FRAME_MARKER;
    }
    g_autoptr(GString) tooltip = g_string_new(box.name);
    const char *fill = graph->describe(&box, tooltip, graph->context);
    fputs("<g><title>", out);
    print_escaped(out, tooltip->str);
    fprintf(out, "</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>",
            group->x, y, width - (width > 2 ? 0.7 : 0), ROW - 1, fill);
    if (width > 6 * CHARACTER_WIDTH) {
        g_autofree char *name = function_fitted(box.name, (int)((width - 6) / CHARACTER_WIDTH));
        print_text(out, group->x + 3, y + ROW - 5, "", name, width - 6);
    }
    fputs("</g>\n", out);
}

static void print_heading(const struct flame_graph *graph, FILE *out)
{
    print_text(out, MARGIN, 18, " font-weight=\"bold\"", graph->title, WIDTH - 2 * MARGIN);
    print_text(out, MARGIN, 33, " fill=\"#555\"", graph->subtitle, WIDTH - 2 * MARGIN);
    double x = MARGIN;
    for (const struct flame_legend *entry = graph->legend; entry->label; entry++) {
        fprintf(out, "\n<rect x=\"%.0f\" y=\"40\" width=\"10\" height=\"10\" fill=\"%s\"/>", x,
                entry->fill);
        print_text(out, x + 14, 49, "", entry->label, WIDTH);
        x += 30 + (double)strlen(entry->label) * CHARACTER_WIDTH;
    }
    fputc('\n', out);
}

/* No box is wider than its parent, so those that are left are still a tree. */
static void thin_out(const struct flame_graph *graph, double scale, GPtrArray *placed)
{
    for (int least = 2; placed->len > MOST_BOXES && least < WIDTH / 50; least++) {
        guint kept = 0;
        for (guint i = 0; i < placed->len; i++) {
            struct group *group = placed->pdata[i];
            if (weight_of(graph, &group->box) * scale >= least) {
                placed->pdata[i] = placed->pdata[kept];
                placed->pdata[kept++] = group;
            }
        }
        g_ptr_array_set_size(placed, (int)kept);
    }
}

/* With `spares_own`, a chain also ends where one of the user's functions first appears. */
static void measure_chains(GPtrArray *placed, bool spares_own)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    struct group **groups = (struct group **)placed->pdata;
    for (guint i = 0; i < placed->len; i++)
        groups[i]->children = groups[i]->above = groups[i]->below = 0;
    for (guint i = 1; i < placed->len; i++)
        groups[i]->parent->children++;
    for (guint i = 1; i < placed->len; i++) {
        bool is_spared =
            spares_own && groups[i]->is_own && g_hash_table_add(seen, (void *)groups[i]->box.name);
        if (groups[i]->parent->children == 1 && !is_spared)
            groups[i]->above = groups[i]->parent->above + 1;
    }
    for (guint i = placed->len - 1; i > 0; i--)
        if (groups[i]->above > 0)
            groups[i]->parent->below = groups[i]->below + 1;
}

/* If there are too many boxes, one stands for the middle of each chain that is over `longest`. */
static void fold_chains(GPtrArray *placed, unsigned longest, bool spares_own)
{
    if (placed->len <= MOST_BOXES)
        return;
    measure_chains(placed, spares_own);
    guint kept = 1;
    for (guint i = 1; i < placed->len; i++) {
        struct group *group = placed->pdata[i];
        if (group->parent->is_dropped)
            group->parent = group->parent->parent;
        if (group->above > longest / 2 && group->below >= longest / 2) {
            group->parent->folded = MAX(group->parent->folded, 1) + MAX(group->folded, 1);
            group->is_dropped = true;
            continue;
        }
        group->level = group->parent->level + 1;
        placed->pdata[i] = placed->pdata[kept];
        placed->pdata[kept++] = group;
    }
    g_ptr_array_set_size(placed, (int)kept);
}

void flame_print(const struct flame_graph *graph, FILE *out)
{
    g_autoptr(GArray) trails = g_array_new(FALSE, FALSE, sizeof(struct trail));
    struct group *root = group_new("all", NULL);
    root->x = MARGIN;
    for (unsigned side = 0; side < FLAME_SIDES && graph->sides[side]; side++) {
        add_trails(graph, side, trails);
        root->box.samples[side] = profile_count(graph->sides[side]);
        root->box.weights[side] = profile_weight(graph->sides[side]);
    }
    for (guint i = 0; i < trails->len; i++)
        g_ptr_array_add(root->trails, &g_array_index(trails, struct trail, i));

    double scale = trails->len ? (WIDTH - 2 * MARGIN) / weight_of(graph, &root->box) : 0;
    g_autoptr(GPtrArray) placed = g_ptr_array_new_with_free_func(free_group);
    g_ptr_array_add(placed, root);
    for (guint i = 0; i < placed->len; i++)
        split(graph, placed->pdata[i], scale, placed);
    fold_chains(placed, LONG_CHAIN, true);
    thin_out(graph, scale, placed);
    fold_chains(placed, SHORT_CHAIN, true);
    fold_chains(placed, SHORT_CHAIN, false);

    unsigned levels = 0;
    for (guint i = 0; i < placed->len; i++)
        levels = MAX(levels, ((struct group *)placed->pdata[i])->level + 1);
    unsigned height = HEADING + levels * ROW + MARGIN;
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
            "viewBox=\"0 0 %d %u\" font-family=\"Menlo, Consolas, monospace\" font-size=\"11\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
            WIDTH, height, WIDTH, height);
    print_heading(graph, out);
    for (guint i = 0; i < placed->len && trails->len > 0; i++) {
        const struct group *group = placed->pdata[i];
        print_box(graph, group, weight_of(graph, &group->box) * scale, HEADING + group->level * ROW,
                  out);
    }
    fputs("</svg>\n", out);
}
