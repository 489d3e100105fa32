/* Checks a description, and keeps the index. index.h says how a recorder reads that. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "jit/gdb.h"
#include "jit/object.h"
#include "jit/perf.h"
#include "sys/clock.h"
#include "sys/lock.h"
#include "sys/manners.h"

/* Offsets within a function and its tables have 32 bits and a sign. */
#define MAX_SIZE (1u << 30)

static struct usp_lock lock;

__attribute__((section(USP_JIT_SECTION), used)) static struct usp_jit_index functions = {
    USP_JIT_MAGIC};

static void before_fork(void)
{
    usp_lock_take(&lock);
}

static void in_parent(void)
{
    usp_lock_release(&lock);
}

static void in_child(void)
{
    lock = (struct usp_lock){0};
    usp_perf_forked();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

static bool has_sound_lines(const usp_jit_function *function)
{
    const usp_jit_line *lines = function->lines;
    if (function->line_count && (!lines || !lines[0].file))
        return false;
    for (size_t i = 0; i < function->line_count; i++)
        if (lines[i].offset >= function->code_size || (lines[i].file && !*lines[i].file) ||
            (i > 0 && lines[i].offset < lines[i - 1].offset))
            return false;
    return true;
}

static bool has_sound_frame(const usp_jit_function *function)
{
    const usp_jit_step *steps = function->steps;
    if (function->eh_frame_size)
        return function->eh_frame && function->eh_frame_size <= MAX_SIZE && !function->step_count;
    for (size_t i = 0; i < function->step_count; i++)
        if (!steps || steps[i].offset > function->code_size || steps[i].what < USP_JIT_BASE ||
            steps[i].what > USP_JIT_RESTORED || (i > 0 && steps[i].offset < steps[i - 1].offset))
            return false;
    return true;
}

/* When the structure grows, its first size must stay acceptable. */
static int check(const usp_jit_function *function)
{
    if (!function || function->struct_size < sizeof *function)
        return -EINVAL;
    for (size_t i = sizeof *function; i < function->struct_size; i++)
        if (((const uint8_t *)function)[i])
            return -E2BIG;
    uintptr_t start = (uintptr_t)function->code;
    bool is_sound = function->name && *function->name && start &&
                    start + function->code_size > start && function->code_size <= MAX_SIZE &&
                    has_sound_lines(function) && has_sound_frame(function);
    return is_sound ? 0 : -EINVAL;
}

/* One node in four has another level, by a hash that scatters evenly spaced addresses. */
static unsigned levels_for(uint64_t start)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = start * odd;
    hash = (hash ^ hash >> 32) * odd;
    return 1 + __builtin_clzll(hash | UINT64_C(1) << (65 - 2 * USP_JIT_LEVELS)) / 2;
}

static struct usp_jit_node *new_node(const usp_jit_function *function)
{
    uint64_t start = (uintptr_t)function->code;
    unsigned levels = levels_for(start);
    struct usp_bytes object = {0};
    usp_jit_put_object(&object, function);
    struct usp_jit_node *node = malloc(sizeof *node + levels * sizeof(void *) + object.size);
    if (!node)
        return NULL;
    object = (struct usp_bytes){(uint8_t *)&node->links[levels]};
    usp_jit_put_object(&object, function);
    *node = (struct usp_jit_node){{.object = object.start, .size = object.size},
                                  .start = start,
                                  .end = start + function->code_size,
                                  .levels = levels};
    return node;
}

/* At each level, the link to the first node that ends after an address. */
struct place {
    struct usp_jit_node **link[USP_JIT_LEVELS];
};

static struct place find_place(uint64_t address)
{
    struct place place;
    struct usp_jit_node **links = functions.links;
    for (int level = USP_JIT_LEVELS; level-- > 0;) {
        while (links[level] && links[level]->end <= address)
            links = links[level]->links;
        place.link[level] = &links[level];
    }
    return place;
}

/* Stores that a recorder must see in this order. */
#define PUBLISH(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)

static void remove_at(const struct place *place)
{
    struct usp_jit_node *node = *place->link[0];
    PUBLISH(functions.retired, functions.retired + 1);
    for (uint64_t level = node->levels; level-- > 0;)
        PUBLISH(*place->link[level], node->links[level]);
    PUBLISH(node->seal, 0);
    usp_gdb_remove(&node->entry);
    free(node);
}

static void insert_at(const struct place *place, struct usp_jit_node *node)
{
    node->serial = functions.announced;
    node->time = usp_sys_now();
    for (uint64_t level = 0; level < node->levels; level++)
        node->links[level] = *place->link[level];
    PUBLISH(node->seal, usp_jit_seal((uintptr_t)node));
    for (uint64_t level = 0; level < node->levels; level++)
        PUBLISH(*place->link[level], node);
    PUBLISH(functions.announced, functions.announced + 1);
    usp_gdb_add(&node->entry);
}

int usp_jit_announce(const usp_jit_function *function)
{
    USP_KEEP_ERRNO;
    int error = check(function);
    if (error)
        return error;
    struct usp_jit_node *node = new_node(function);
    if (!node)
        return -ENOMEM;
    usp_lock_take(&lock);
    struct place place = find_place(node->start);
    while (*place.link[0] && (*place.link[0])->start < node->end)
        remove_at(&place);
    insert_at(&place, node);
    usp_perf_announce(function, node->serial);
    usp_lock_release(&lock);
    return 0;
}

int usp_jit_retire(const void *code)
{
    USP_KEEP_ERRNO;
    usp_lock_take(&lock);
    struct place place = find_place((uintptr_t)code);
    bool is_there = *place.link[0] && (*place.link[0])->start == (uintptr_t)code;
    if (is_there)
        remove_at(&place);
    usp_lock_release(&lock);
    return is_there ? 0 : -ENOENT;
}
