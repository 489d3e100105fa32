/*
 * Maglev and WebAssembly's optimiser say only where they call, check or may trap. The instructions
 * between those points get their positions by three rules, so that none is put in an inlined call
 * without a reason.
 *
 *   A slow path, which is out of line and jumps back, is one with the branch to it.
 *   A straight run of instructions belongs to the point that ends it.
 *   The rest belong to the innermost call that has the points on both sides.
 */
#include "arch/branch.h"
#include "runtimes/v8/positions.h"

#define UNKNOWN UINT64_MAX

enum {
    MAX_SLOW_PATH = 128, /* instructions */
    REJOINS_WITHIN = 64, /* bytes after the branch */
};

struct instruction {
    uint32_t offset;
    uint32_t target; /* of a direct jump or branch, or 0 */
    bool ends_run, never_falls_through;
    guint owner; /* in a slow path: the index of its branch */
    uint64_t position;
};

/* A jump table among the instructions puts decoding out of step, but only until it ends. */
static GArray *decode(struct cursor code)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct instruction));
    for (uint32_t offset = 0; offset < code.left;) {
        struct branch one = arch_branch_at(code, offset);
        g_array_append_val(all, ((struct instruction){offset, one.target, one.leaves || one.jumps,
                                                      one.leaves, .position = UNKNOWN}));
        offset += one.length;
    }
    return all;
}

/* The index of the instruction that holds an offset. There is at least one. */
static guint index_of(const GArray *all, uint32_t offset)
{
    guint after = 1;
    for (guint end = all->len; after < end;) {
        guint middle = after + (end - after) / 2;
        if (g_array_index(all, struct instruction, middle).offset <= offset)
            after = middle + 1;
        else
            end = middle;
    }
    return after - 1;
}

static void follow_branch(GArray *all, guint index, uint32_t exits)
{
    struct instruction *each = (struct instruction *)all->data, *branch = &each[index];
    guint first = index_of(all, branch->target), last = first;
    while (last + 1 < all->len && last - first < MAX_SLOW_PATH && branch->target < exits &&
           !each[last].never_falls_through)
        last++;
    bool rejoins = each[last].target - branch->offset <= REJOINS_WITHIN &&
                   each[last].target < branch->target && each[first - 1].never_falls_through;
    if (branch->target < exits && !rejoins)
        return;
    branch->ends_run = branch->never_falls_through;
    for (guint i = first; i <= last; i++) {
        if (branch->position == UNKNOWN)
            branch->position = each[i].position;
        if (each[i].position == UNKNOWN)
            each[i].owner = index;
    }
}

static void extend_runs(GArray *all)
{
    struct instruction *each = (struct instruction *)all->data;
    for (guint i = all->len - 1; i-- > 0;)
        if (each[i].position == UNKNOWN && !each[i].ends_run && !each[i].owner)
            each[i].position = each[i + 1].position;
}

static GArray *fill_gaps(const struct module *module, GArray *all)
{
    GArray *positions = v8_positions_new();
    struct instruction *each = (struct instruction *)all->data;
    uint64_t before = V8_NO_POSITION, added = UNKNOWN;
    for (guint i = 0, next = 0; i < all->len; i++) {
        while (next < all->len && (next < i || each[next].position == UNKNOWN))
            next++;
        uint64_t after = next < all->len ? each[next].position : V8_NO_POSITION;
        if (next == i)
            before = after;
        else if (each[i].owner)
            each[i].position = each[each[i].owner].position;
        else
            each[i].position =
                v8_module_common_position(module, before ?: after, before ? after : 0);
        if (each[i].position != added)
            v8_positions_add(positions, each[i].offset, added = each[i].position);
    }
    return positions;
}

GArray *v8_positions_spread(const struct module *module, const GArray *points,
                            struct cursor instructions, uint32_t exits)
{
    g_autoptr(GArray) all = decode(instructions);
    struct instruction *each = (struct instruction *)all->data;
    if (all->len == 0)
        return v8_positions_new();
    for (guint i = 0; i < points->len; i++) {
        struct v8_stretch point = g_array_index(points, struct v8_stretch, i);
        each[index_of(all, point.offset)].position = point.position;
    }
    for (guint i = 1; i + 1 < all->len; i++)
        if (each[i].target >= each[i + 1].offset && each[i].target < instructions.left)
            follow_branch(all, i, exits);
    extend_runs(all);
    return fill_gaps(module, all);
}
