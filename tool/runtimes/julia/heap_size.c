/* What jl_gc_live_bytes() returns: the bytes that the last collection left. */
#include "code/source.h"

struct julia_heap {
    struct source source;
    uint64_t live_bytes; /* its address */
};

static bool open_heap(struct source *source)
{
    struct julia_heap *self = (struct julia_heap *)source;
    return strstr(source->library->module->path, "/libjulia-internal") &&
           (self->live_bytes = source_symbol(source, "live_bytes"));
}

static uint64_t heap_size(struct source *source)
{
    int64_t bytes;
    return PROCESS_READ(source_process(source), ((struct julia_heap *)source)->live_bytes, &bytes)
               ? MAX(bytes, 0)
               : 0;
}

const struct source_type julia_heap_source = {
    .size = sizeof(struct julia_heap),
    .rank = RANK_OWN_RULES,
    .open = open_heap,
    .heap_size = heap_size,
};
