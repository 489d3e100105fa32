#include "runtimes/dotnet/allocator.h"

enum {
    QUANTUM = 8 << 10,
    CONTEXT_BYTES = 2, /* the word */
    TABLE_ENTRIES = 160,
    VIRTUAL_METHODS = 96,
};

static uint64_t refill_bytes(const struct slow_call *call)
{
    return MAX(slow_call_operand(call), QUANTUM);
}

static struct allocation_tally tally(const struct allocation_counters *before,
                                     const struct allocation_counters *after,
                                     double remembered[2] G_GNUC_UNUSED)
{
    double bytes = (double)(int64_t)(after->words[CONTEXT_BYTES] - before->words[CONTEXT_BYTES]);
    return (struct allocation_tally){bytes / QUANTUM, bytes};
}

/* Whether it is a virtual method of an object that some variable in the table points to. */
static bool is_in_use(const struct process *process, uint64_t table, uint64_t function)
{
    uint64_t variables[TABLE_ENTRIES], methods[VIRTUAL_METHODS];
    size_t count = process_read(process, table, variables, sizeof variables) / WORD_SIZE;
    for (size_t i = 0; i < count; i++) {
        uint64_t object, class;
        if (!PROCESS_READ(process, variables[i], &object) ||
            !PROCESS_READ(process, object, &class) || !PROCESS_READ(process, class, &methods))
            continue;
        for (size_t slot = 0; slot < VIRTUAL_METHODS; slot++)
            if (methods[slot] == function)
                return true;
    }
    return false;
}

int dotnet_find_slow_paths(const struct source *source, uint64_t table, struct alloc_code *code,
                           struct slow_path *paths)
{
    uint64_t bias = source->library->bias;
    g_autoptr(GArray) candidates = dotnet_find_alloc_code(source->library->module);
    for (guint i = 0; i < candidates->len; i++) {
        *code = g_array_index(candidates, struct alloc_code, i);
        if (!is_in_use(source_process(source), table, code->function + bias))
            continue;
        paths[0] = (struct slow_path){code->refill + bias, refill_bytes, code->size_register,
                                      .tally = tally, QUANTUM};
        paths[1] = (struct slow_path){code->large + bias, slow_call_operand, code->large_register};
        return 2;
    }
    return 0;
}

uint64_t dotnet_allocated_size(const struct source *source, const struct alloc_code *code,
                               const struct registers *registers)
{
    bool is_large = registers->value[REGISTER_PC] == code->large + source->library->bias;
    return registers->value[is_large ? code->large_register : code->size_register];
}
