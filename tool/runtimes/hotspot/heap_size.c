/* The counters have a format of their own, in runtime/perfMemory.hpp, that all collectors share. */
#include "runtimes/hotspot/heap_size.h"

#define USED_BY_SPACE "^sun\\.gc\\.generation\\.[01]\\.space\\.[0-9]\\.used$"

enum {
    MAX_COUNTER_BYTES = 2 << 20,
    FORMAT_VERSION = 2,
};

struct prologue {
    uint32_t magic;
    uint8_t byte_order, major, minor, is_accessible;
    uint32_t used, overflow;
    uint64_t modified_at;
    uint32_t first_entry, entry_count;
};

struct entry {
    uint32_t size, name, vector_length;
    uint8_t type, flags, units, variability;
    uint32_t data;
};

static void search(struct heap_counters *counters, const struct process *process, uint64_t start,
                   const struct prologue *prologue)
{
    g_autofree char *bytes = process_copy(process, start, prologue->used);
    struct cursor all = cursor_of(bytes, bytes ? prologue->used : 0);
    g_autoptr(GRegex) wanted = g_regex_new(USED_BY_SPACE, G_REGEX_RAW, 0, NULL);
    *counters = (struct heap_counters){.searched = prologue->used};
    struct entry entry;
    for (uint64_t at = prologue->first_entry;
         counters->count < MAX_SPACES && CURSOR_READ_AT(all, at, &entry) &&
         entry.size >= sizeof entry;
         at += entry.size) {
        struct cursor rest = cursor_after(all, at + entry.name);
        const char *name = cursor_string(&rest);
        if (name && entry.type == 'J' && g_regex_match(wanted, name, 0, NULL))
            counters->places[counters->count++] =
                (struct iovec){(void *)(start + at + entry.data), sizeof(int64_t)};
    }
}

uint64_t hotspot_heap_size(struct heap_counters *counters, const struct hotspot_vm *vm)
{
    const struct process *process = hotspot_process(vm);
    if (counters->count == 0) {
        uint64_t start = hotspot_read(vm, 0, VM_COUNTERS);
        struct prologue prologue;
        if (start && PROCESS_READ(process, start, &prologue) && prologue.major == FORMAT_VERSION &&
            prologue.is_accessible && prologue.used > counters->searched &&
            prologue.used <= MAX_COUNTER_BYTES)
            search(counters, process, start, &prologue);
    }
    uint64_t used[MAX_SPACES], sum = 0;
    if (counters->count == 0 || !process_gather(process, counters->places, counters->count, used,
                                                counters->count * sizeof *used))
        return 0;
    for (size_t i = 0; i < counters->count; i++)
        sum += used[i];
    return sum;
}
