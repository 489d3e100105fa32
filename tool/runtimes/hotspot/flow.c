#include "runtimes/hotspot/flow.h"

#include <stdlib.h>

#include "runtimes/hotspot/scope.h"

enum {
    MAX_BLOCKS_BETWEEN = 64 /* blocks through which a counter is followed to the next loop */
};

static int compare_address(const void *address, const void *block)
{
    const struct range *code = block;
    return *(const uint64_t *)address < code->start ? -1 : *(const uint64_t *)address >= code->end;
}

int flow_find(const struct flow_graph *flow, uint64_t address)
{
    const struct flow_block *found =
        bsearch(&address, flow->blocks->data, flow->blocks->len, sizeof *found, compare_address);
    return found ? (int)(found - flow_block(flow, 0)) : -1;
}

struct flow_block flow_block_at(uint64_t pc)
{
    struct flow_block block = {{pc, pc}, .tested = NO_REGISTER, .tested_source = NO_REGISTER};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        block.sources[number] = number;
    return block;
}

void flow_note_write(struct flow_block *block, uint8_t to, uint8_t from, bool is_stepped)
{
    bool steps = from != NO_REGISTER && (is_stepped || block->stepped & REGISTER_BIT(from));
    block->sources[to] = from == NO_REGISTER ? NO_REGISTER : block->sources[from];
    block->stepped = (block->stepped & ~REGISTER_BIT(to)) | (steps ? REGISTER_BIT(to) : 0);
}

void flow_note_test(struct flow_block *block, uint8_t tested)
{
    block->tested = tested;
    block->tested_source = tested == NO_REGISTER ? NO_REGISTER : block->sources[tested];
}

static void push(GArray *stack, int index)
{
    g_array_append_val(stack, index);
}

static int pop(GArray *stack)
{
    int index = g_array_index(stack, int, stack->len - 1);
    g_array_set_size(stack, stack->len - 1);
    return index;
}

static GArray *indexes_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(int));
}

/* A trap is out of line, but describes the place of the branch that leads to it. */
static void connect(struct flow_graph *flow, const struct blob *blob)
{
    int count = (int)flow->blocks->len;
    for (int i = 0; i < count; i++) {
        struct flow_block *block = flow_block(flow, i);
        bool is_last = i + 1 == count;
        block->next[0] = block->falls_through && !is_last ? i + 1 : -1;
        block->next[1] = flow_find(flow, block->target);
        block->point = scopes_has_point(blob, block->code.end) ? block->code.end : 0;
        block->loop = -1;
        block->predecessors = indexes_new();
    }
    for (int i = 0; i < count; i++) {
        struct flow_block *block = flow_block(flow, i);
        for (int side = 0; side < 2; side++) {
            struct flow_block *next =
                block->next[side] < 0 ? NULL : flow_block(flow, block->next[side]);
            if (next)
                push(next->predecessors, i);
            if (next && !next->falls_through && !next->target && !block->point)
                block->point = next->point;
        }
    }
}

/* Code that is reached only through a table, as a handler's is, starts a search of its own. */
static void number_blocks(struct flow_graph *flow)
{
    unsigned order = flow->blocks->len;
    g_autofree uint8_t *sides_seen = g_new0(uint8_t, order);
    g_autoptr(GArray) path = indexes_new();
    for (int root = 0; root < (int)flow->blocks->len; root++) {
        if (!sides_seen[root])
            push(path, root);
        while (path->len > 0) {
            int index = g_array_index(path, int, path->len - 1), side = sides_seen[index]++;
            if (side == 2) {
                flow_block(flow, pop(path))->order = --order;
                continue;
            }
            int next = flow_block(flow, index)->next[side];
            if (next >= 0 && !sides_seen[next])
                push(path, next);
        }
    }
}

static int outermost(const struct flow_graph *flow, int loop)
{
    while (flow_loop(flow, loop)->parent >= 0)
        loop = flow_loop(flow, loop)->parent;
    return loop;
}

static void push_predecessors(GArray *stack, const struct flow_block *block)
{
    g_array_append_vals(stack, block->predecessors->data, block->predecessors->len);
}

/* Its inner loops have been found. A block that is no loop's head makes none. */
static void find_loop(struct flow_graph *flow, int head)
{
    struct flow_block *first = flow_block(flow, head);
    struct flow_loop loop = {head, -1, (int)flow->loops->len};
    g_autoptr(GArray) pending = indexes_new();
    push_predecessors(pending, first);
    while (pending->len > 0) {
        struct flow_block *block = flow_block(flow, pop(pending));
        if (block->order < first->order)
            continue;
        if (first->loop < 0) {
            first->loop = loop.nest;
            g_array_append_val(flow->loops, loop);
        }
        if (block->loop < 0) {
            block->loop = loop.nest;
        } else if (outermost(flow, block->loop) != loop.nest) {
            struct flow_loop *inner = flow_loop(flow, outermost(flow, block->loop));
            inner->parent = loop.nest;
            flow_loop(flow, loop.nest)->has_inner_loop = true;
            block = flow_block(flow, inner->head);
        } else {
            continue;
        }
        push_predecessors(pending, block);
    }
}

static void find_loops(struct flow_graph *flow)
{
    g_autofree int *in_order = g_new(int, flow->blocks->len);
    for (int i = 0; i < (int)flow->blocks->len; i++)
        in_order[flow_block(flow, i)->order] = i;
    for (guint i = flow->blocks->len; i-- > 0;)
        find_loop(flow, in_order[i]);
}

bool flow_is_within(const struct flow_graph *flow, int block, int loop)
{
    int around = block < 0 ? -1 : flow_block(flow, block)->loop;
    while (around >= 0 && around != loop)
        around = flow_loop(flow, around)->parent;
    return around == loop;
}

/* Whether it ends with the test of a register that may leave its loop. */
static bool tests_exit(const struct flow_graph *flow, const struct flow_block *block)
{
    return block->loop >= 0 && block->tested != NO_REGISTER && block->falls_through &&
           block->target &&
           !(flow_is_within(flow, block->next[0], block->loop) &&
             flow_is_within(flow, block->next[1], block->loop));
}

static void describe_loops(struct flow_graph *flow)
{
    g_autofree uint32_t *stepped = g_new0(uint32_t, flow->loops->len);
    for (int i = 0; i < (int)flow->blocks->len; i++) {
        const struct flow_block *block = flow_block(flow, i);
        if (block->loop < 0)
            continue;
        struct flow_loop *loop = flow_loop(flow, block->loop);
        stepped[block->loop] |= block->stepped;
        loop->counters |= tests_exit(flow, block) ? REGISTER_BIT(block->tested) : 0;
        loop->point = loop->point ?: block->point;
    }
    for (int i = 0; i < (int)flow->loops->len; i++)
        flow_loop(flow, i)->counters &= stepped[i];
}

static void join_nests(struct flow_graph *flow, int one, int other)
{
    int from = flow_loop(flow, one)->nest, to = flow_loop(flow, other)->nest;
    for (int i = 0; from != to && i < (int)flow->loops->len; i++)
        if (flow_loop(flow, i)->nest == from)
            flow_loop(flow, i)->nest = to;
}

/* The registers that a block leaves with one of these, or that plus a constant. */
static uint32_t derived_from(const struct flow_block *block, uint32_t registers)
{
    uint32_t derived = 0;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (block->sources[number] != NO_REGISTER &&
            registers & REGISTER_BIT(block->sources[number]))
            derived |= REGISTER_BIT(number);
    return derived;
}

/* `holders` are the registers that have the loop's counter as the block begins. */
static void follow_counter(struct flow_graph *flow, int loop, int index, uint32_t holders,
                           int *budget)
{
    if (index < 0 || !holders || flow_block(flow, index)->loop == loop || (*budget)-- <= 0)
        return;
    const struct flow_block *block = flow_block(flow, index);
    if (tests_exit(flow, block) && block->tested_source != NO_REGISTER &&
        holders & REGISTER_BIT(block->tested_source) &&
        (flow_loop(flow, block->loop)->counters || flow_loop(flow, loop)->parent == block->loop))
        join_nests(flow, loop, block->loop);
    uint32_t after = derived_from(block, holders);
    for (int side = 0; side < 2; side++)
        if (block->next[side] >= 0 && flow_block(flow, block->next[side])->order > block->order)
            follow_counter(flow, loop, block->next[side], after, budget);
}

static void find_nests(struct flow_graph *flow)
{
    for (int i = 0; i < (int)flow->blocks->len; i++) {
        const struct flow_block *block = flow_block(flow, i);
        if (!tests_exit(flow, block))
            continue;
        const struct flow_loop *loop = flow_loop(flow, block->loop);
        uint32_t counter = REGISTER_BIT(block->tested);
        bool is_counted = loop->has_inner_loop || loop->counters & counter;
        if (block->tested_source != NO_REGISTER)
            counter |= derived_from(block, REGISTER_BIT(block->tested_source));
        for (int side = 0; is_counted && side < 2; side++)
            if (!flow_is_within(flow, block->next[side], block->loop))
                follow_counter(flow, block->loop, block->next[side], counter,
                               &(int){MAX_BLOCKS_BETWEEN});
    }
}

struct flow_graph *flow_new(const struct flow_source *source)
{
    struct flow_graph *flow = g_new(struct flow_graph, 1);
    *flow = (struct flow_graph){flow_decode(source),
                                g_array_new(FALSE, FALSE, sizeof(struct flow_loop))};
    connect(flow, source->blob);
    number_blocks(flow);
    find_loops(flow);
    describe_loops(flow);
    find_nests(flow);
    return flow;
}

void flow_free(struct flow_graph *flow)
{
    for (int i = 0; i < (int)flow->blocks->len; i++)
        g_array_unref(flow_block(flow, i)->predecessors);
    for (int i = 0; i < (int)flow->loops->len; i++)
        g_free(flow_loop(flow, i)->identity);
    g_array_unref(flow->blocks);
    g_array_unref(flow->loops);
    g_free(flow);
}

uint64_t flow_nest_point(const struct flow_graph *flow, const struct flow_loop *loop)
{
    for (int i = 0; i < (int)flow->loops->len; i++)
        if (flow_loop(flow, i)->nest == loop->nest && flow_loop(flow, i)->point)
            return flow_loop(flow, i)->point;
    return 0;
}

int flow_nest_head(const struct flow_graph *flow, const struct flow_loop *loop)
{
    int last = (int)flow->loops->len - 1;
    while (flow_loop(flow, last)->nest != loop->nest)
        last--;
    return flow_loop(flow, last)->head;
}

struct flow_reach flow_reach(const struct flow_graph *flow, int start, bool is_forward)
{
    struct flow_reach reach = {indexes_new(), indexes_new()};
    g_autofree bool *is_seen = g_new0(bool, flow->blocks->len);
    g_autofree bool *is_met = g_new0(bool, flow->loops->len);
    g_autoptr(GArray) pending = indexes_new();
    for (push(pending, start); pending->len > 0;) {
        int index = pop(pending);
        const struct flow_block *block = flow_block(flow, index);
        const struct flow_loop *loop = block->loop < 0 ? NULL : flow_loop(flow, block->loop);
        if (block->point) {
            push(reach.points, index);
            continue;
        }
        if (loop && loop->counters && !loop->has_inner_loop && !is_met[loop->nest]) {
            is_met[loop->nest] = true;
            if (!flow_nest_point(flow, loop))
                push(reach.loops, block->loop);
        }
        const int *others = is_forward ? block->next : (const int *)block->predecessors->data;
        for (guint i = 0; i < (is_forward ? 2 : block->predecessors->len); i++) {
            int other = others[i];
            if (other >= 0 && !is_seen[other] &&
                (flow_block(flow, other)->order > block->order) == is_forward) {
                is_seen[other] = true;
                push(pending, other);
            }
        }
    }
    return reach;
}

void flow_reach_clear(struct flow_reach *reach)
{
    g_array_unref(reach->points);
    g_array_unref(reach->loops);
}
