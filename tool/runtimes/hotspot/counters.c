/* The counters have a format of their own, in runtime/perfMemory.hpp. */
#include "runtimes/hotspot/counters.h"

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

size_t hotspot_find_counters(const struct hotspot_vm *vm, const char *pattern, uint32_t *searched,
                             struct iovec *places, size_t room)
{
    const struct process *process = hotspot_process(vm);
    uint64_t start = hotspot_read(vm, 0, VM_COUNTERS);
    struct prologue prologue;
    if (!start || !PROCESS_READ(process, start, &prologue) || prologue.major != FORMAT_VERSION ||
        prologue.used <= *searched || prologue.used > MAX_COUNTER_BYTES)
        return 0;
    *searched = prologue.used;

    g_autofree char *bytes = process_copy(process, start, prologue.used);
    struct cursor all = cursor_of(bytes, bytes ? prologue.used : 0);
    g_autoptr(GRegex) wanted = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    size_t count = 0;
    struct entry entry;
    for (uint64_t at = prologue.first_entry;
         count < room && CURSOR_READ_AT(all, at, &entry) && entry.size >= sizeof entry;
         at += entry.size) {
        struct cursor rest = cursor_after(all, at + entry.name);
        const char *name = cursor_string(&rest);
        if (name && entry.type == 'J' && g_regex_match(wanted, name, 0, NULL))
            places[count++] = (struct iovec){(void *)(start + at + entry.data), sizeof(int64_t)};
    }
    return count;
}

bool hotspot_has_all_counters(const struct hotspot_vm *vm)
{
    struct prologue prologue;
    return PROCESS_READ(hotspot_process(vm), hotspot_read(vm, 0, VM_COUNTERS), &prologue) &&
           prologue.is_accessible;
}
