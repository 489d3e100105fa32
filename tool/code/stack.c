#include "code/stack.h"

#include "base/clock.h"
#include "code/code.h"

/* The table is emptied past either, so that it does not keep the code that a JIT has freed. */
#define MAX_TABLE_AGE (2 * SECOND)
enum {
    MAX_TABLE_BYTES = 4 << 20
};

/* The addresses of the markers' module. Those below are outcomes. */
enum {
    MARKER_SIGNAL = OUTCOME_COUNT,
    MARKER_KERNEL,
    MARKER_PREEMPTED,
};

struct stack_table {
    GHashTable *stacks; /* a set */
    size_t bytes;
    uint64_t emptied_at;
    struct stack *key;
};

static char *name_marker(struct module *module G_GNUC_UNUSED, uint64_t marker)
{
    static const char *const names[] = {"[signal]", "[kernel]", "[waiting for a CPU]"};
    return marker >= MARKER_SIGNAL
               ? g_strdup(names[marker - MARKER_SIGNAL])
               : g_strconcat(INCOMPLETE_PREFIX, outcome_reason(marker), "]", NULL);
}

static struct location marker(uint64_t which)
{
    static const struct module_ops ops = {.name = name_marker};
    static struct module markers;
    if (!markers.ops)
        module_init(&markers, &ops, FRAME_MARKER, "[unspool]");
    return (struct location){&markers, which};
}

/* One reference serves a run of frames in the same module. */
static bool starts_run(const struct stack *stack, size_t index)
{
    return index == 0 || stack->frames[index].module != stack->frames[index - 1].module;
}

static struct stack *take_references(struct stack *stack)
{
    g_atomic_ref_count_init(&stack->references);
    for (size_t i = 0; i < stack->depth; i++)
        if (starts_run(stack, i))
            module_ref(stack->frames[i].module);
    return stack;
}

struct stack *stack_ref(struct stack *stack)
{
    g_atomic_ref_count_inc(&stack->references);
    return stack;
}

void stack_unref(struct stack *stack)
{
    if (!g_atomic_ref_count_dec(&stack->references))
        return;
    for (size_t i = 0; i < stack->depth; i++)
        if (starts_run(stack, i))
            module_unref(stack->frames[i].module);
    g_free(stack);
}

void stack_replace(struct stack **place, struct stack *stack)
{
    if (*place)
        stack_unref(*place);
    *place = stack;
}

static struct stack *allocate(size_t room)
{
    return g_malloc0(sizeof(struct stack) + room * sizeof(struct location));
}

struct stack *stack_new_unknown(enum outcome outcome)
{
    struct stack *stack = allocate(1);
    stack->outcome = outcome;
    stack->frames[stack->depth++] = marker(outcome);
    return take_references(stack);
}

struct stack *stack_new_preempted(const struct stack *running)
{
    const struct location kernel = marker(MARKER_KERNEL);
    size_t first = 0;
    while (first < running->depth && (running->frames[first].module->kind == FRAME_KERNEL ||
                                      memcmp(&running->frames[first], &kernel, sizeof kernel) == 0))
        first++;
    struct stack *stack = allocate(running->depth - first + 2);
    stack->outcome = running->outcome;
    stack->inferred = running->inferred;
    stack->task = running->task;
    stack->frames[stack->depth++] = marker(MARKER_PREEMPTED);
    stack->frames[stack->depth++] = kernel;
    while (first < running->depth)
        stack->frames[stack->depth++] = running->frames[first++];
    return take_references(stack);
}

struct stack *stack_new_in_kernel(const struct stack *stack)
{
    struct stack *copy = memcpy(allocate(stack->depth), stack, stack_size(stack));
    copy->in_kernel = true;
    copy->was_counted = false;
    return take_references(copy);
}

struct stack *stack_new_with_leaf(const struct stack *stack, const struct module *left_out,
                                  struct location leaf)
{
    struct stack *copy = allocate(stack->depth + 1);
    *copy = (struct stack){.outcome = stack->outcome, stack->inferred, .task = stack->task};
    copy->frames[copy->depth++] = leaf;
    for (size_t i = 0; i < stack->depth; i++)
        if (stack->frames[i].module != left_out)
            copy->frames[copy->depth++] = stack->frames[i];
    return take_references(copy);
}

static guint hash_stack(const void *stack)
{
    return ((const struct stack *)stack)->hash;
}

static gboolean stacks_equal(const void *left, const void *right)
{
    const struct stack *one = left, *other = right;
    return one->depth == other->depth && one->inferred == other->inferred &&
           one->task == other->task &&
           memcmp(one->frames, other->frames, one->depth * sizeof *one->frames) == 0;
}

struct stack_table *stack_table_new(void)
{
    struct stack_table *table = g_new(struct stack_table, 1);
    *table = (struct stack_table){
        g_hash_table_new_full(hash_stack, stacks_equal, (GDestroyNotify)stack_unref, NULL),
        .key = allocate(MAX_KERNEL_FRAMES + 1 + MAX_FRAMES + 1)};
    return table;
}

void stack_table_free(struct stack_table *table)
{
    g_hash_table_unref(table->stacks);
    g_free(table->key);
    g_free(table);
}

static struct stack *add(struct stack_table *table, const struct stack *key)
{
    uint64_t now = clock_now();
    if (table->bytes > MAX_TABLE_BYTES || now - table->emptied_at > MAX_TABLE_AGE) {
        g_hash_table_remove_all(table->stacks);
        table->bytes = 0;
        table->emptied_at = now;
    }
    struct stack *stack = take_references(g_memdup2(key, stack_size(key)));
    table->bytes += stack_size(stack);
    g_hash_table_add(table->stacks, stack);
    return stack;
}

struct stack *stack_table_intern(struct stack_table *table, const struct walk *walk,
                                 const struct kernel_stack *kernel)
{
    struct stack *key = table->key;
    uint32_t depth = 0;
    for (; kernel && depth < kernel->depth; depth++)
        key->frames[depth] = (struct location){kernel->module, kernel->addresses[depth]};
    if (depth > 0 || (walk->depth == 0 && walk->outcome == OUTCOME_OK))
        key->frames[depth++] = marker(MARKER_KERNEL);
    for (size_t i = 0; i < walk->depth; i++) {
        const struct code_site *site = (const struct code_site *)walk->frames[i].site;
        key->frames[depth++] = rule_interrupts(&site->site.rule)
                                   ? marker(MARKER_SIGNAL)
                                   : (struct location){site->module, site->address};
    }
    if (walk->outcome != OUTCOME_OK)
        key->frames[depth++] = marker(walk->outcome);

    uint64_t hash = walk->task;
    for (uint32_t i = 0; i < depth; i++)
        hash = hash * 33 + (key->frames[i].address ^ (uintptr_t)key->frames[i].module);
    *key = (struct stack){.hash = hash ^ hash >> 32,
                          .depth = depth,
                          walk->outcome,
                          walk->inferred,
                          .task = walk->task};
    struct stack *stack = g_hash_table_lookup(table->stacks, key);
    return stack_ref(stack ? stack : add(table, key));
}

bool stack_has_language(const struct stack *stack)
{
    for (uint32_t i = 0; i < stack->depth; i++) {
        enum frame_kind kind = stack->frames[i].module->kind;
        if (kind == FRAME_JIT || kind == FRAME_INTERPRETED)
            return true;
    }
    return false;
}
