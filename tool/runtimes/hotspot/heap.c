#include "runtimes/hotspot/heap.h"

enum {
    FIRST_WITH_PACKED_ARRAYS = 23, /* whose bytes need not start at a word */
};

int32_t java_heap_int(const struct hotspot_vm *vm, uint64_t address)
{
    int32_t value;
    return PROCESS_READ(hotspot_process(vm), address, &value) ? value : 0;
}

int32_t java_heap_offset(const struct hotspot_vm *vm, const char *symbol)
{
    return java_heap_int(vm, source_symbol(vm->source, symbol));
}

static bool flag(const struct hotspot_vm *vm, const char *symbol)
{
    return (uint8_t)java_heap_int(vm, source_symbol(vm->source, symbol));
}

bool java_heap_open(struct java_heap *heap, const struct hotspot_vm *vm)
{
    unsigned class_size = flag(vm, "UseCompactObjectHeaders")      ? 0
                          : flag(vm, "UseCompressedClassPointers") ? sizeof(uint32_t)
                                                                   : WORD_SIZE;
    unsigned header = WORD_SIZE + class_size + sizeof(int32_t);
    *heap = (struct java_heap){
        vm,
        .has_short_references = flag(vm, "UseCompressedOops"),
        .reference_base = hotspot_read(vm, 0, VM_REFERENCE_BASE),
        .reference_shift = (uint32_t)hotspot_read(vm, 0, VM_REFERENCE_SHIFT) % 32,
        .length_offset = WORD_SIZE + class_size,
        .bytes_offset = header + (vm->version < FIRST_WITH_PACKED_ARRAYS ? header % WORD_SIZE : 0),
    };
    /* These collectors move objects while threads run, so a reference may lead to an old copy. */
    return !flag(vm, "UseZGC") && !flag(vm, "UseShenandoahGC");
}

uint64_t java_heap_reference(const struct java_heap *heap, uint64_t address)
{
    if (!heap->has_short_references)
        return hotspot_word(heap->vm, address);
    uint64_t reference = (uint32_t)java_heap_int(heap->vm, address);
    return reference ? heap->reference_base + (reference << heap->reference_shift) : 0;
}

uint64_t java_heap_age(const struct java_heap *heap)
{
    const struct hotspot_vm *vm = heap->vm;
    struct hotspot_object state;
    if (!vm->fields[OBJECTS_ARE_MOVING].size || !vm->fields[OBJECTS_COLLECTIONS].size ||
        !hotspot_object_read(&state, vm, hotspot_read(vm, 0, VM_OBJECTS)) ||
        hotspot_object_get(&state, OBJECTS_ARE_MOVING))
        return 0;
    return hotspot_object_get(&state, OBJECTS_COLLECTIONS) + 1;
}
