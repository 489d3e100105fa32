/*
 * Only calls with a noticeable share are shown, so the tree is never built: each level splits the
 * stacks that have reached it by their next function, and goes on with the large groups alone.
 */
#include "views/call_tree.h"

#include <string.h>

#include "views/columns.h"

enum {
    SHOWN_PERCENT = 2,
    CHAIN_HEAD = 2, /* of a long run of calls with no branch, the first and last few are shown */
    CHAIN_TAIL = 8,
    MAX_INDENT = 36,
};

struct cursor {
    const struct stack *stack;
    uint32_t depth;
    uint64_t samples;
};

struct call {
    const struct function *function;
    uint64_t samples, self;
    uint32_t repeats; /* the longest direct recursion */
    GArray *cursors;  /* the stacks that go deeper */
};

struct tree {
    const Profile *profile;
    uint64_t samples;
    FILE *out;
};

static void free_call(void *element)
{
    struct call *call = element;
    g_clear_pointer(&call->cursors, g_array_unref);
    g_free(call);
}

static int compare_calls(const void *left, const void *right)
{
    const struct call *one = *(struct call *const *)left, *other = *(struct call *const *)right;
    int order = compare_descending(one->samples, other->samples);
    return order ? order : strcmp(one->function->name, other->function->name);
}

static void enter(const struct tree *tree, struct call *call, struct cursor cursor)
{
    uint32_t start = cursor.depth;
    while (cursor.depth < cursor.stack->depth &&
           profile_function_of(tree->profile, cursor.stack->frames[cursor.depth]) == call->function)
        cursor.depth++;
    call->repeats = MAX(call->repeats, cursor.depth - start);
    call->samples += cursor.samples;
    if (cursor.depth == cursor.stack->depth)
        call->self += cursor.samples;
    else
        g_array_append_val(call->cursors, cursor);
}

/* Takes the cursors, and returns the calls that are worth showing, largest first. */
static GPtrArray *split(const struct tree *tree, GArray *cursors)
{
    GPtrArray *calls = g_ptr_array_new_with_free_func(free_call);
    g_autoptr(GHashTable) by_function = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < cursors->len; i++) {
        struct cursor cursor = g_array_index(cursors, struct cursor, i);
        const struct function *function =
            profile_function_of(tree->profile, cursor.stack->frames[cursor.depth]);
        struct call *call = g_hash_table_lookup(by_function, function);
        if (!call) {
            call = g_new(struct call, 1);
            *call = (struct call){function, .cursors = g_array_new(FALSE, FALSE, sizeof cursor)};
            g_hash_table_insert(by_function, (void *)function, call);
            g_ptr_array_add(calls, call);
        }
        enter(tree, call, cursor);
    }
    g_array_unref(cursors);
    g_ptr_array_sort(calls, compare_calls);
    while (calls->len > 0 && ((struct call *)calls->pdata[calls->len - 1])->samples * 100 <
                                 tree->samples * SHOWN_PERCENT)
        g_ptr_array_remove_index(calls, calls->len - 1);
    return calls;
}

static void print_call(const struct tree *tree, const struct call *call, int indent, bool is_branch)
{
    int used =
        fprintf(tree->out, "%6.1f%% ", 100.0 * (double)call->samples / (double)tree->samples);
    double self = 100.0 * (double)call->self / (double)tree->samples;
    used += self >= 0.05 ? fprintf(tree->out, "%5.1f%%", self) : fprintf(tree->out, "%6s", "");
    used += fprintf(tree->out, " %*s%s", indent, "", is_branch ? "+ " : "  ");
    g_autofree char *repeats =
        call->repeats > 1 ? g_strdup_printf(" (x%u)", call->repeats) : g_strdup("");
    print_fitted(tree->out, call->function->name,
                 page_width(tree->out) - used - (int)strlen(repeats));
    fprintf(tree->out, "%s\n", repeats);
}

/* Calls that have time of their own are never left out. */
static void print_chain(const struct tree *tree, const GPtrArray *chain, int indent)
{
    guint hidden = 0;
    for (guint i = 0; i < chain->len; i++) {
        const struct call *call = chain->pdata[i];
        bool is_minor = call->self * 100 < tree->samples * SHOWN_PERCENT;
        if (is_minor && i >= CHAIN_HEAD && i + CHAIN_TAIL < chain->len &&
            chain->len > CHAIN_HEAD + CHAIN_TAIL + 1) {
            hidden++;
            continue;
        }
        if (hidden)
            fprintf(tree->out, "%*s... %u more\n", indent + 17, "", hidden);
        hidden = 0;
        print_call(tree, call, indent, i == 0);
    }
}

/* Takes the calls. A sole callee stays at its caller's indent, or deep stacks would not fit. */
static void print_calls(const struct tree *tree, GPtrArray *calls, int indent)
{
    while (calls->len > 0) {
        g_autoptr(GPtrArray) chain = g_ptr_array_new_with_free_func(free_call);
        GPtrArray *callees = NULL;
        do {
            struct call *call = g_ptr_array_steal_index(callees ? callees : calls, 0);
            g_ptr_array_add(chain, call);
            g_clear_pointer(&callees, g_ptr_array_unref);
            callees = split(tree, g_steal_pointer(&call->cursors));
        } while (callees->len == 1);
        print_chain(tree, chain, indent);
        print_calls(tree, callees, MIN(indent + 2, MAX_INDENT));
    }
    g_ptr_array_unref(calls);
}

void print_call_tree(const Profile *profile, const Totals *totals, FILE *out)
{
    struct tree tree = {profile, totals->samples, out};
    GArray *cursors = g_array_new(FALSE, FALSE, sizeof(struct cursor));
    for (guint i = 0; i < profile->stacks->len; i++)
        if (totals->by_stack[i] > 0)
            g_array_append_val(cursors, ((struct cursor){PROFILE_AT(profile, stacks, stack, i), 0,
                                                         totals->by_stack[i]}));
    g_autofree char *title =
        g_strdup_printf("Call tree (calls with at least %d%%; + starts a branch)", SHOWN_PERCENT);
    print_title(out, title);
    fputs("  total   self\n", out);
    print_calls(&tree, split(&tree, cursors), 0);
}
