/*
 * malloc has no slow path that would be a fair sample. So in a process that was not launched with
 * the library that samples it, each call is watched, for as long as the calls are few.
 */
#include "code/malloc_source.h"

#include "code/allocator.h"

#define MAX_BLOCK (UINT64_C(1) << 40) /* a call for more has surely failed */

enum {
    MALLOC_ALIGNMENT = 16
};

static uint64_t calloc_bytes(const struct slow_call *call)
{
    return ARGUMENT(call->snapshot, 1) * ARGUMENT(call->snapshot, 2);
}

static const struct {
    const char *name;
    struct slow_path path;
} functions[MAX_SLOW_PATHS] = {
    {"malloc", {.bytes = slow_call_operand, REGISTER_ARGUMENT_1}},
    {"calloc", {.bytes = calloc_bytes}},
    {"realloc", {.bytes = slow_call_operand, REGISTER_ARGUMENT_2}},
    {"posix_memalign", {.bytes = slow_call_operand, REGISTER_ARGUMENT_3}},
};

static int find_paths(struct source *source, struct slow_path *paths)
{
    uint64_t bound = source_import(source, "malloc");
    if (bound && bound != source_symbol(source, "malloc"))
        return 0; /* another has taken its place */
    for (int i = 0; i < MAX_SLOW_PATHS; i++) {
        paths[i] = functions[i].path;
        paths[i].address = source_symbol(source, functions[i].name);
        paths[i].calls_malloc = true;
        if (!paths[i].address)
            return 0;
    }
    return MAX_SLOW_PATHS;
}

/* Some of them call malloc in turn, where it counts. */
static bool read_call(struct source *source, const struct snapshot *snapshot,
                      const struct stack *stack G_GNUC_UNUSED, struct allocated_object *object)
{
    uint64_t pc = snapshot->registers.value[REGISTER_PC];
    for (int i = 0; i < MAX_SLOW_PATHS; i++)
        if (pc == source_symbol(source, functions[i].name))
            object->size =
                functions[i].path.bytes(&(struct slow_call){&functions[i].path, snapshot});
    bool is_small_alignment =
        pc == source_symbol(source, "posix_memalign") && ARGUMENT(snapshot, 2) <= MALLOC_ALIGNMENT;
    bool is_first_block = pc == source_symbol(source, "realloc") && ARGUMENT(snapshot, 1) == 0;
    return !is_small_alignment && !is_first_block && object->size <= MAX_BLOCK;
}

static bool open_libc(struct source *source)
{
    const char *path = source->library->module->path;
    return strstr(path, "/libc.so") || strstr(path, "/libc-2.") || strstr(path, "/ld-musl-");
}

const struct source_type malloc_source = {
    .size = sizeof(struct source),
    .rank = RANK_LAST,
    .open = open_libc,
    .allocator = &(const struct allocator){"malloc's memory", find_paths, read_call,
                                           .is_for_attaching = true},
    .is_interpreter = true,
};
