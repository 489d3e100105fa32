#include "jit/sources.h"

#include "code/malloc_source.h"
#include "runtimes/runtime.h"

static int compare_ranks(const void *one, const void *other)
{
    return (int)(*(const struct source_type *const *)one)->rank -
           (int)(*(const struct source_type *const *)other)->rank;
}

static void *list_types(void *unused G_GNUC_UNUSED)
{
    const struct source_type *const general[] = {
        &jit_index_source, &gdb_jit_source,   &jitdump_source, &perf_map_source,
        &inherited_source, &libunwind_source, &libgcc_source,  &malloc_source};
    GArray *types = g_array_new(TRUE, FALSE, sizeof *general); // NOLINT(bugprone-sizeof-expression)
    g_array_append_vals(types, general, G_N_ELEMENTS(general));
    FOR_EACH_RUNTIME (runtime) {
        if (runtime->source)
            g_array_append_vals(types, &runtime->source, 1);
        if (runtime->heap_source)
            g_array_append_vals(types, &runtime->heap_source, 1);
    }
    g_array_sort(types, compare_ranks); /* which is stable */
    return g_array_free(types, FALSE);
}

const struct source_type *const *all_source_types(void)
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, list_types, NULL);
}
