/*
 * A waiting task knows only the list that it is in, which belongs to a Condition. A Channel, a
 * lock, a Timer or a stream has its Conditions within itself, and the function that waits on one
 * still has it on its stack. So the owner is whichever object on the stack holds the list.
 */
#include "runtimes/julia/task_waits.h"

#include <inttypes.h>

#include "runtimes/julia/objects.h"

enum {
    TAG_DATATYPE = 2,
    TAG_TASK = 11,
    TAG_SHIFT = 4,
    ALIGNMENT = 16,
    LOWEST_OBJECT = 1 << 16,
    ADDRESS_BITS = 47,
    DATATYPE_LAYOUT = 5,
    TASK_DONE_NOTIFY = 24,
    MAX_OWNER_WORDS = 64,
    MAX_TYPES = 1 << 16,
};

struct type {
    uint32_t words;
    char name[64];
};

static uint64_t tag_of(struct steady_reader *reader, uint64_t value)
{
    bool may_be_object =
        value >= LOWEST_OBJECT && !(value >> ADDRESS_BITS) && value % WORD_SIZE == 0;
    return may_be_object ? steady_peek_word(reader, value - WORD_SIZE) >> TAG_SHIFT : 0;
}

bool julia_is_task(struct steady_reader *reader, uint64_t value)
{
    return tag_of(reader, value) == TAG_TASK;
}

/* NULL unless it is a struct. */
static const struct type *type_of(struct julia_waits *waits, uint64_t value)
{
    uint64_t address = tag_of(waits->reader, value) << TAG_SHIFT;
    struct type *type = g_hash_table_lookup(waits->types, GSIZE_TO_POINTER(address));
    if (type || tag_of(waits->reader, address) != TAG_DATATYPE ||
        g_hash_table_size(waits->types) == MAX_TYPES)
        return type;
    const struct process *process = waits->process;
    g_autofree char *name =
        julia_symbol(process, julia_field(process, julia_field(process, address, 0), 0));
    uint32_t size = julia_field(process, julia_field(process, address, DATATYPE_LAYOUT), 0);
    type = g_new(struct type, 1);
    type->words = name ? MIN(size / WORD_SIZE, MAX_OWNER_WORDS) : 0;
    g_strlcpy(type->name, name ?: "", sizeof type->name);
    g_hash_table_insert(waits->types, GSIZE_TO_POINTER(address), type);
    return type;
}

/* The name of the value's type if it owns the queue, or NULL. */
static const char *name_owner(struct julia_waits *waits, uint64_t value, uint64_t queue)
{
    struct steady_reader *reader = waits->reader;
    if (julia_is_task(reader, value))
        return steady_peek_word(reader, steady_peek_word(reader, value + TASK_DONE_NOTIFY)) == queue
                   ? "Task"
                   : NULL;
    const struct type *type = type_of(waits, value);
    uint64_t fields[MAX_OWNER_WORDS];
    if (!type || !steady_peek(reader, value, fields, type->words * sizeof *fields))
        return NULL;
    for (uint32_t i = 0; i < type->words; i++)
        if (fields[i] == queue && steady_word(reader, value + i * sizeof *fields) == queue)
            return type->name;
    return NULL;
}

/* A Condition that is in no object lies on the stack: its list, then its lock or its thread. */
static bool follows_list(struct julia_waits *waits, uint64_t word)
{
    const struct type *type = type_of(waits, word);
    return type ? g_str_has_suffix(type->name, "Lock") : word > 0 && word <= INT16_MAX;
}

/* A box, a tuple or a closure says nothing of what its Condition is for. */
static bool is_nameless(const char *type)
{
    return g_str_equal(type, "GenericCondition") || g_str_has_suffix(type, "Tuple") ||
           g_str_equal(type, "RefValue") || *type == '#';
}

static void describe_owner(struct julia_waits *waits, const char *type, uint64_t owner,
                           struct task *task)
{
    if (g_str_equal(type, "IntrusiveLinkedListSynchronized")) {
        TASK_SAY(task->state, TASK_RUNNABLE);
        return;
    }
    TASK_SAY(task->state, "waiting on %s", type);
    uint64_t holder = g_str_equal(type, "ReentrantLock") ? steady_word(waits->reader, owner) : 0;
    if (julia_is_task(waits->reader, holder))
        TASK_SAY(task->detail, "%s %#" PRIx64 ", held by Task %#" PRIx64, type, owner, holder);
    else
        TASK_SAY(task->detail, "%s %#" PRIx64, type, owner);
}

void julia_describe_wait(struct julia_waits *waits, uint64_t queue, bool is_rooted,
                         const uint64_t *words, size_t count, struct task *task)
{
    bool is_condition = is_rooted;
    for (size_t i = 0; i < count; i++) {
        const char *type = words[i] % ALIGNMENT ? NULL : name_owner(waits, words[i], queue);
        if (type && !is_nameless(type)) {
            describe_owner(waits, type, words[i], task);
            return;
        }
        is_condition |= type || (i > 0 && words[i - 1] == queue && follows_list(waits, words[i]));
    }
    if (is_condition)
        describe_owner(waits, "Condition", queue, task);
}
