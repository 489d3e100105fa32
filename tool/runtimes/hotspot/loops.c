/*
 * A counted loop needs no safepoint if it is short, or under the Serial and Parallel collectors.
 * Nothing then says whose it is, though it is where the time goes. But the points before and after
 * it are places in the bytecodes, and loops keep their order. So the loops that lie between those
 * places, in the method and in all that it could have inlined, are set against the machine's.
 */
#include "runtimes/hotspot/loops.h"

#include "arch/branch.h"
#include "runtimes/hotspot/bytecode.h"
#include "runtimes/hotspot/flow.h"

/* The first two are C2's own limits on inlining. */
enum {
    MAX_INLINED_SIZE = 325,
    MAX_INLINED_DEPTH = 15,
    MAX_METHODS = 200,
    MAX_CODE = 256 << 10,
    MAX_NEIGHBOURS = 32,
};

struct search {
    const struct hotspot_vm *vm;
    struct scopes after, before; /* with no scopes, the method's start and end */
    bool is_past_loop; /* the first is in a loop that has ended, not in the checks before one */
    struct scopes place;
    unsigned methods_left;
    GArray *loops;         /* of struct scopes: the innermost ones, at their heads */
    bool has_unknown;      /* a call that may hold more */
    bool unknown_is_early; /* it is before the end of the first loop */
};

static int compare_places(const struct scopes *one, const struct scopes *other)
{
    for (size_t i = 0; i < MIN(one->count, other->count); i++)
        if (one->at[i].bytecode != other->at[i].bytecode)
            return one->at[i].bytecode < other->at[i].bytecode ? -1 : 1;
    return (one->count > other->count) - (one->count < other->count);
}

static bool is_inside(const struct scopes *inner, const struct scopes *call)
{
    for (size_t i = 0; i < call->count; i++)
        if (inner->count <= call->count || inner->at[i].bytecode != call->at[i].bytecode)
            return false;
    return true;
}

static const struct scopes *place_at(struct search *search, int32_t bytecode)
{
    search->place.at[search->place.count - 1].bytecode = bytecode;
    return &search->place;
}

static bool lies_between(struct search *search, int32_t first, int32_t last)
{
    return compare_places(place_at(search, first), &search->after) >= 0 &&
           (!search->before.count || compare_places(place_at(search, last), &search->before) < 0);
}

static void note_unknown(struct search *search)
{
    search->has_unknown = true;
    search->unknown_is_early |= search->loops->len == 0;
}

static void search_method(struct search *search, uint64_t method, bool is_inlined);

static void search_call(struct search *search, const struct outline *caller,
                        const struct bytecode_call *call)
{
    const struct scopes *place = place_at(search, call->at);
    uint64_t callee;
    if (is_inside(&search->after, place))
        search_method(search, search->after.at[place->count].method, true);
    else if (is_inside(&search->before, place))
        search_method(search, search->before.at[place->count].method, true);
    else if (!lies_between(search, call->at, call->at))
        return;
    else if (!search->methods_left || !outline_callee(search->vm, caller, call, &callee))
        note_unknown(search);
    else if (callee && place->count <= MAX_INLINED_DEPTH)
        search_method(search, callee, false);
}

/* Takes the calls from `*next` on, as far as a bytecode. */
static void search_calls(struct search *search, const struct outline *outline, guint *next,
                         int32_t last)
{
    const struct bytecode_call *calls = (const struct bytecode_call *)outline->calls->data;
    for (; *next < outline->calls->len && calls[*next].at <= last; ++*next)
        search_call(search, outline, &calls[*next]);
}

static void search_method(struct search *search, uint64_t method, bool is_inlined)
{
    g_auto(Outline) outline;
    search->methods_left -= search->methods_left > 0;
    if (!outline_read(search->vm, method, &outline) || search->place.count == MAX_SCOPES) {
        note_unknown(search);
        return;
    }
    if (!is_inlined && outline.size > MAX_INLINED_SIZE)
        return;
    search->place.at[search->place.count++].method = method;
    const struct bytecode_loop *loops = (const struct bytecode_loop *)outline.loops->data;
    guint next_call = 0;
    for (guint i = 0; i < outline.loops->len; i++) {
        if (i + 1 < outline.loops->len && loops[i + 1].head <= loops[i].last)
            continue;
        search_calls(search, &outline, &next_call, loops[i].head - 1);
        guint found = search->loops->len;
        search_calls(search, &outline, &next_call, loops[i].last);
        /* A poll is at a loop's last bytecode, and may be left just after the machine's loop. */
        int32_t last = loops[i].last - 1;
        if (search->loops->len == found &&
            lies_between(search, search->is_past_loop ? loops[i].head : last, last))
            g_array_append_vals(search->loops, place_at(search, loops[i].head), 1);
    }
    search_calls(search, &outline, &next_call, outline.size);
    search->place.count--;
}

/* Finds the last place before a loop. Returns its block, or -1 for the method's start. */
static int find_start(const struct hotspot_vm *vm, const struct blob *blob, const GArray *points,
                      struct scopes *start)
{
    int found = -1;
    struct scopes place;
    start->count = 0;
    for (guint i = 0; i < points->len; i++) {
        int block = g_array_index(points, int, i);
        if (scopes_read(vm, blob, flow_block(blob->nmethod.flow, block)->point, &place) &&
            compare_places(&place, start) > 0) {
            *start = place;
            found = block;
        }
    }
    return found;
}

/* The first place among those that are later than `start`. False if there is none. */
static bool find_end(const struct hotspot_vm *vm, const struct blob *blob, const GArray *points,
                     const struct scopes *start, struct scopes *end)
{
    struct scopes place;
    end->count = 0;
    for (guint i = 0; i < points->len; i++) {
        uint64_t point = flow_block(blob->nmethod.flow, g_array_index(points, int, i))->point;
        if (scopes_read(vm, blob, point, &place) && compare_places(&place, start) > 0 &&
            (!end->count || compare_places(&place, end) < 0))
            *end = place;
    }
    return end->count > 0;
}

/* Cuts the scopes to the innermost loop around both them and another place, which is not later. */
static bool find_loop_around(const struct hotspot_vm *vm, struct scopes *scopes,
                             const struct scopes *earlier, struct bytecode_loop *loop)
{
    for (scopes_keep_common(scopes, earlier); scopes->count > 0; scopes->count--) {
        size_t level = scopes->count - 1;
        g_auto(Outline) outline;
        if (!outline_read(vm, scopes->at[level].method, &outline))
            return false;
        for (guint i = outline.loops->len; i-- > 0;) {
            *loop = g_array_index(outline.loops, struct bytecode_loop, i);
            if (loop->head <= earlier->at[level].bytecode &&
                scopes->at[level].bytecode <= loop->last)
                return true;
        }
    }
    return false;
}

/* An outer loop may be entered in its middle, and the way from one place to the next then wraps. */
static void search_up_to(struct search *search, const struct blob *blob, const GArray *points)
{
    struct scopes start = search->after, around = start, end;
    struct bytecode_loop loop;
    bool is_past_loop = search->is_past_loop;
    bool wraps = !find_end(search->vm, blob, points, &start, &search->before) &&
                 find_end(search->vm, blob, points, &(struct scopes){0}, &end) &&
                 find_loop_around(search->vm, &around, &end, &loop);
    if (wraps) {
        around.at[around.count - 1].bytecode = loop.last;
        search->before = around;
        search_method(search, blob->nmethod.method, true);
        around.at[around.count - 1].bytecode = loop.head;
        search->after = around;
        search->before = end;
        search->is_past_loop = true;
    }
    search_method(search, blob->nmethod.method, true);
    search->after = start;
    search->is_past_loop =
        is_past_loop || (wraps && search->loops->len > 0 &&
                         compare_places(&g_array_index(search->loops, struct scopes, 0), &end) < 0);
}

/* A path that skips some loop may skip its points too, and reach loops that are beyond them. */
static guint count_with_start(const struct search *search, const struct blob *blob,
                              const GArray *loops)
{
    const struct flow_graph *flow = blob->nmethod.flow;
    guint count = 0;
    for (guint i = 0; i < MIN(loops->len, MAX_NEIGHBOURS); i++) {
        g_auto(FlowReach) earlier = flow_reach(
            flow, flow_nest_head(flow, flow_loop(flow, g_array_index(loops, int, i))), false);
        struct scopes start;
        find_start(search->vm, blob, earlier.points, &start);
        count += compare_places(&start, &search->after) == 0;
    }
    return count;
}

/* C2 checks a loop's bounds just before it, in traps that are at its head or its first test. */
static bool follows_checks(const struct search *search, const struct scopes *loop)
{
    return !search->is_past_loop && compare_places(&search->after, loop) >= 0;
}

/* The machine's loop has `index` others before it and `count` in all, between the two places. */
static enum loop_owner choose(const struct search *search, const struct blob *blob, guint index,
                              guint count, struct scopes *scopes)
{
    const struct scopes *loops = (const struct scopes *)search->loops->data;
    guint found = search->loops->len;
    if (found == 0 && !search->has_unknown)
        return LOOP_NONE;
    if (!search->has_unknown && found == count) {
        *scopes = loops[index];
        return LOOP_IDENTIFIED;
    }
    if (index == 0 && found > 0 && !search->unknown_is_early && follows_checks(search, loops)) {
        *scopes = loops[0];
        return LOOP_IDENTIFIED;
    }
    struct scopes root = {1, {{blob->nmethod.method, NO_BYTECODE}}};
    *scopes = !search->has_unknown ? loops[0] : search->after.count ? search->after : root;
    if (search->has_unknown)
        scopes_keep_common(scopes, search->before.count ? &search->before : &root);
    size_t deepest = 0;
    for (guint i = 0; i < found; i++) {
        scopes_keep_common(scopes, &loops[i]);
        deepest = MAX(deepest, loops[i].count);
    }
    return !search->has_unknown && deepest == scopes->count ? LOOP_IDENTIFIED : LOOP_UNIDENTIFIED;
}

static enum loop_owner identify_by_order(const struct hotspot_vm *vm, const struct blob *blob,
                                         const struct flow_loop *loop, struct scopes *scopes)
{
    int head = flow_nest_head(blob->nmethod.flow, loop);
    g_auto(FlowReach) earlier = flow_reach(blob->nmethod.flow, head, false);
    g_auto(FlowReach) later = flow_reach(blob->nmethod.flow, head, true);
    g_autoptr(GArray) loops = g_array_new(FALSE, FALSE, sizeof(struct scopes));
    g_autofree struct search *search = g_new0(struct search, 1);
    search->vm = vm;
    search->methods_left = MAX_METHODS;
    search->loops = loops;
    int start = find_start(vm, blob, earlier.points, &search->after);
    int around = start < 0 ? -1 : flow_block(blob->nmethod.flow, start)->loop;
    search->is_past_loop = !flow_is_within(blob->nmethod.flow, head, around);
    search_up_to(search, blob, later.points);
    /* Each count has the loop itself. */
    guint index = MAX(count_with_start(search, blob, earlier.loops), 1) - 1;
    return choose(search, blob, index, index + MAX(count_with_start(search, blob, later.loops), 1),
                  scopes);
}

static bool is_trap(void *cache, uint64_t target)
{
    return code_cache_kind_at(cache, target) == BLOB_DEOPTIMIZER;
}

/* Most instructions are in no such loop, and those around them show it sooner than a graph. */
static bool recurs_without_point(const struct blob *blob, struct cursor code, uint32_t start)
{
    g_autofree bool *is_seen = g_new0(bool, code.left);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof start);
    g_array_append_val(pending, start);
    for (guint i = 0; i < pending->len; i++) {
        uint32_t at = g_array_index(pending, uint32_t, i);
        while (at < code.left && !is_seen[at]) {
            is_seen[at] = true;
            struct branch branch = arch_branch_at(code, at);
            at += branch.length;
            if (scopes_has_point(blob, blob->code.start + at))
                break;
            if (branch.target == start || (at == start && !branch.leaves))
                return true;
            if (branch.target)
                g_array_append_val(pending, branch.target);
            if (branch.leaves)
                break;
        }
    }
    return false;
}

/* NULL if the pc has no need of one. */
static const struct flow_graph *flow_around(struct code_cache *cache, struct blob *blob,
                                            uint64_t pc)
{
    size_t size = blob->code.end - blob->code.start;
    g_autofree uint8_t *code =
        blob->nmethod.flow || size > MAX_CODE
            ? NULL
            : process_copy(hotspot_process(cache->vm), blob->code.start, size);
    if (code && recurs_without_point(blob, cursor_of(code, size), pc - blob->code.start))
        blob->nmethod.flow = flow_new(&(struct flow_source){blob, code, is_trap, cache});
    return blob->nmethod.flow;
}

static enum loop_owner identify(const struct hotspot_vm *vm, const struct blob *blob,
                                const struct flow_loop *loop, struct scopes *scopes)
{
    uint64_t point = flow_nest_point(blob->nmethod.flow, loop);
    if (!point)
        return identify_by_order(vm, blob, loop, scopes);
    /* It may be in a method that the loop's body calls. */
    struct scopes place;
    if (!scopes_read(vm, blob, point, &place))
        return LOOP_NONE;
    *scopes = place;
    return find_loop_around(vm, scopes, &place, &(struct bytecode_loop){0}) ? LOOP_IDENTIFIED
                                                                            : LOOP_NONE;
}

enum loop_owner loops_identify(struct code_cache *cache, struct blob *blob, uint64_t pc,
                               struct scopes *scopes)
{
    const struct flow_graph *flow = flow_around(cache, blob, pc);
    int block = flow ? flow_find(flow, pc) : -1;
    if (block < 0 || flow_block(flow, block)->loop < 0)
        return LOOP_NONE;
    struct flow_loop *loop = flow_loop(flow, flow_block(flow, block)->loop);
    if (loop->point || loop->has_inner_loop || !loop->counters)
        return LOOP_NONE;
    struct identity {
        enum loop_owner owner;
        struct scopes scopes;
    } *identity = loop->identity;
    if (!identity) {
        identity = loop->identity = g_new0(struct identity, 1);
        identity->owner = identify(cache->vm, blob, loop, &identity->scopes);
    }
    *scopes = identity->scopes;
    return identity->owner;
}
