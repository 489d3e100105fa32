/*
 * Only calls with a noticeable share are shown, so the whole tree is never built: each level splits
 * the stacks that have reached it by their next function, and goes on with the large groups alone.
 * What counts as noticeable is then raised until the tree fits on a page.
 */
#include "views/call_tree.h"

#include <string.h>

#include "views/amounts.h"
#include "views/columns.h"

enum {
    LEAST_PERCENT = 2,
    MOST_PERCENT = 10,
    MOST_LINES = 60,
    CHAIN_HEAD = 2, /* of a long run of calls with no branch, the first and last few are shown */
    CHAIN_TAIL = 8,
    MAX_INDENT = 36,
    WIDTH_BESIDE_SELF = 11,
};

struct cursor {
    const struct profile_stack *stack;
    uint32_t depth;
    uint64_t weight;
};

struct call {
    const struct function *function;
    uint64_t weight, self;
    uint32_t repeats;                 /* the longest direct recursion */
    GArray *cursors;                  /* the stacks that go deeper, until they have been split */
    guint first_callee, callee_count; /* in the tree's calls, largest first */
};

struct tree {
    const Profile *profile;
    uint64_t weight;
    GPtrArray *calls; /* the first is above the roots */
    unsigned percent; /* the least that is shown */
    FILE *out;        /* NULL while lines are only counted */
};

static struct call *call_new(const struct function *function)
{
    struct call *call = g_new(struct call, 1);
    *call = (struct call){function, .cursors = g_array_new(FALSE, FALSE, sizeof(struct cursor))};
    return call;
}

static void free_call(void *element)
{
    struct call *call = element;
    g_clear_pointer(&call->cursors, g_array_unref);
    g_free(call);
}

static int compare_calls(const void *left, const void *right)
{
    const struct call *one = *(struct call *const *)left, *other = *(struct call *const *)right;
    int order = compare_descending(one->weight, other->weight);
    return order ? order : strcmp(one->function->name, other->function->name);
}

static void enter(const struct tree *tree, struct call *call, struct cursor cursor)
{
    uint32_t start = cursor.depth;
    while (cursor.depth < cursor.stack->depth &&
           profile_function_of(tree->profile, cursor.stack->frames[cursor.depth]) == call->function)
        cursor.depth++;
    call->repeats = MAX(call->repeats, cursor.depth - start);
    call->weight += cursor.weight;
    if (cursor.depth == cursor.stack->depth)
        call->self += cursor.weight;
    else
        g_array_append_val(call->cursors, cursor);
}

static bool is_noticeable(const struct tree *tree, uint64_t weight)
{
    return weight * 100 >= tree->weight * tree->percent;
}

static void add_callees(struct tree *tree, struct call *caller)
{
    g_autoptr(GArray) cursors = g_steal_pointer(&caller->cursors);
    GPtrArray *calls = g_ptr_array_new_with_free_func(free_call);
    g_autoptr(GHashTable) by_function = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < cursors->len; i++) {
        struct cursor cursor = g_array_index(cursors, struct cursor, i);
        const struct function *function =
            profile_function_of(tree->profile, cursor.stack->frames[cursor.depth]);
        struct call *call = g_hash_table_lookup(by_function, function);
        if (!call) {
            g_hash_table_insert(by_function, (void *)function, call = call_new(function));
            g_ptr_array_add(calls, call);
        }
        enter(tree, call, cursor);
    }
    g_ptr_array_sort(calls, compare_calls);
    while (calls->len > 0 &&
           !is_noticeable(tree, ((struct call *)calls->pdata[calls->len - 1])->weight))
        g_ptr_array_remove_index(calls, calls->len - 1);
    caller->first_callee = tree->calls->len;
    caller->callee_count = calls->len;
    g_ptr_array_extend_and_steal(tree->calls, calls);
}

/* NULL if it has no more that are noticeable. */
static const struct call *callee_of(const struct tree *tree, const struct call *call, guint index)
{
    const struct call *callee =
        index < call->callee_count ? tree->calls->pdata[call->first_callee + index] : NULL;
    return callee && is_noticeable(tree, callee->weight) ? callee : NULL;
}

static int self_width(const struct tree *tree)
{
    return (int)strlen(tree->profile->measure == MEASURE_TIME ? "100.0%" : "1.00 MB");
}

static void print_call(const struct tree *tree, const struct call *call, int indent, bool is_branch)
{
    enum measure measure = tree->profile->measure;
    bool has_self = share(call->self, tree->weight) >= 0.05;
    int used = fprintf(tree->out, "%7s %*s", amount_among(measure, call->weight, tree->weight).text,
                       self_width(tree),
                       has_self ? amount_among(measure, call->self, tree->weight).text : "");
    used += fprintf(tree->out, " %*s%s", indent, "", is_branch ? "+ " : "  ");
    g_autofree char *repeats =
        call->repeats > 1 ? g_strdup_printf(" (x%u)", call->repeats) : g_strdup("");
    print_function(tree->out, call->function->name,
                   page_width(tree->out) - used - (int)strlen(repeats));
    fprintf(tree->out, "%s\n", repeats);
}

/* The user's function, once however it recurs; what it calls; and where a runtime's work begins. */
static bool is_telling(const GPtrArray *chain, guint index, GHashTable *seen)
{
    const struct function *function = ((struct call *)chain->pdata[index])->function;
    const struct function *caller = ((struct call *)chain->pdata[MAX(index, 1) - 1])->function;
    return (function->is_own || (caller->is_own && function->origin != ORIGIN_RUNTIME) ||
            (function->role > ROLE_CALLS && function->role != caller->role)) &&
           g_hash_table_add(seen, (void *)function);
}

/* Returns the number of lines. Calls that have time of their own are never left out. */
static guint print_chain(const struct tree *tree, const GPtrArray *chain, int indent)
{
    guint hidden = 0, lines = 0;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < chain->len; i++) {
        const struct call *call = chain->pdata[i];
        if (!is_telling(chain, i, seen) && !is_noticeable(tree, call->self) && i >= CHAIN_HEAD &&
            i + CHAIN_TAIL < chain->len && chain->len > CHAIN_HEAD + CHAIN_TAIL + 1) {
            hidden++;
            continue;
        }
        if (tree->out && hidden)
            fprintf(tree->out, "%*s... %u more\n", indent + self_width(tree) + WIDTH_BESIDE_SELF,
                    "", hidden);
        if (tree->out)
            print_call(tree, call, indent, i == 0);
        lines += hidden ? 2 : 1;
        hidden = 0;
    }
    return lines;
}

/* Likewise. A sole callee stays at its caller's indent, or deep stacks would not fit. */
static guint print_callees(const struct tree *tree, const struct call *caller, int indent)
{
    guint lines = 0, index = 0;
    for (const struct call *call; (call = callee_of(tree, caller, index)); index++) {
        g_autoptr(GPtrArray) chain = g_ptr_array_new();
        g_ptr_array_add(chain, (void *)call);
        while (callee_of(tree, call, 0) && !callee_of(tree, call, 1))
            g_ptr_array_add(chain, (void *)(call = callee_of(tree, call, 0)));
        lines += print_chain(tree, chain, indent);
        lines += print_callees(tree, call, MIN(indent + 2, MAX_INDENT));
    }
    return lines;
}

void print_call_tree(const Profile *profile, const Totals *totals, FILE *out)
{
    struct call *root = call_new(NULL);
    for (guint i = 0; i < profile->stacks->len; i++)
        if (totals->by_stack[i] > 0)
            g_array_append_val(root->cursors,
                               ((struct cursor){PROFILE_AT(profile, stacks, profile_stack, i), 0,
                                                totals->by_stack[i]}));
    g_autoptr(GPtrArray) calls = g_ptr_array_new_with_free_func(free_call);
    g_ptr_array_add(calls, root);
    struct tree tree = {profile, totals->weight, calls, LEAST_PERCENT};
    for (guint i = 0; i < calls->len; i++)
        add_callees(&tree, calls->pdata[i]);
    while (tree.percent < MOST_PERCENT && print_callees(&tree, root, 0) > MOST_LINES)
        tree.percent++;

    g_autofree char *title =
        g_strdup_printf("Call tree (calls with at least %u%%; + starts a branch)", tree.percent);
    print_title(out, title);
    fprintf(out, "  total %*s\n", self_width(&tree), "self");
    tree.out = out;
    print_callees(&tree, root, 0);
}
