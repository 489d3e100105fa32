#include "runtimes/hotspot/heap_size.h"

#include "runtimes/hotspot/counters.h"

/* All collectors use these names. */
#define USED_BY_SPACE "^sun\\.gc\\.generation\\.[01]\\.space\\.[0-9]\\.used$"

uint64_t hotspot_heap_size(struct heap_counters *counters, const struct hotspot_vm *vm)
{
    const struct process *process = hotspot_process(vm);
    if (counters->count == 0 && hotspot_has_all_counters(vm))
        counters->count = hotspot_find_counters(vm, USED_BY_SPACE, &counters->searched,
                                                counters->places, MAX_SPACES);
    uint64_t used[MAX_SPACES], sum = 0;
    if (counters->count == 0 || !process_gather(process, counters->places, counters->count, used,
                                                counters->count * sizeof *used))
        return 0;
    for (size_t i = 0; i < counters->count; i++)
        sum += used[i];
    return sum;
}
