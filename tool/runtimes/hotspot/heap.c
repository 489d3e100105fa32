#include "runtimes/hotspot/heap.h"

#include "process/steady_reader.h"

enum {
    FIRST_WITH_PACKED_ARRAYS = 23,   /* whose bytes need not start at a word */
    FIRST_WITHOUT_LONG_CLASSES = 27, /* in its objects' headers */
    MAX_STRING_BYTES = 1024,
    PHASE_SHIFT = 14, /* which puts it above the count */
    CODER_LATIN1 = 0,
    CODER_UTF16 = 1,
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

bool java_heap_open(struct java_heap *heap, const struct hotspot_vm *vm)
{
    bool has_short_classes =
        vm->version >= FIRST_WITHOUT_LONG_CLASSES || hotspot_flag(vm, "UseCompressedClassPointers");
    unsigned class_size = hotspot_flag(vm, "UseCompactObjectHeaders") ? 0
                          : has_short_classes                         ? sizeof(uint32_t)
                                                                      : WORD_SIZE;
    unsigned header = WORD_SIZE + class_size + sizeof(int32_t);
    *heap = (struct java_heap){
        vm,
        .has_short_references = hotspot_flag(vm, "UseCompressedOops"),
        .reference_base = hotspot_read(vm, 0, VM_REFERENCE_BASE),
        .reference_shift = (uint32_t)hotspot_read(vm, 0, VM_REFERENCE_SHIFT) % 32,
        .string_value = java_heap_offset(vm, "_ZN16java_lang_String13_value_offsetE")
                            ?: java_heap_offset(vm, "_ZN16java_lang_String12value_offsetE"),
        .string_coder = java_heap_offset(vm, "_ZN16java_lang_String13_coder_offsetE")
                            ?: java_heap_offset(vm, "_ZN16java_lang_String12coder_offsetE"),
        .class_size = class_size,
        .length_offset = WORD_SIZE + class_size,
        .bytes_offset = header + (vm->version < FIRST_WITH_PACKED_ARRAYS ? header % WORD_SIZE : 0),
    };
    return forwarding_open(&heap->forwarding, vm);
}

int32_t java_heap_field(const struct java_heap *heap, uint64_t address)
{
    int32_t value;
    if (!heap->reader)
        return java_heap_int(heap->vm, address);
    return steady_read(heap->reader, address, &value, sizeof value) ? value : 0;
}

static uint64_t read_reference(const struct java_heap *heap, uint64_t address)
{
    if (!heap->has_short_references)
        return heap->reader ? steady_word(heap->reader, address) : hotspot_word(heap->vm, address);
    uint64_t reference = (uint32_t)java_heap_field(heap, address);
    return reference ? heap->reference_base + (reference << heap->reference_shift) : 0;
}

uint64_t java_heap_reference(const struct java_heap *heap, uint64_t address)
{
    return forwarding_follow(&heap->forwarding, read_reference(heap, address));
}

uint64_t java_heap_thread(const struct java_heap *heap, uint64_t thread)
{
    const struct hotspot_vm *vm = heap->vm;
    uint64_t word = hotspot_word(vm, thread + hotspot_offset(vm, THREAD_OBJECT));
    bool is_handle = !vm->fields[THREAD_OBJECT].size;
    return forwarding_follow(&heap->forwarding, is_handle ? hotspot_word(vm, word) : word);
}

char *java_heap_string(const struct java_heap *heap, uint64_t string)
{
    uint64_t array = java_heap_reference(heap, string + heap->string_value);
    uint8_t coder =
        heap->string_coder ? java_heap_field(heap, string + heap->string_coder) : CODER_UTF16;
    uint64_t size = (uint32_t)java_heap_field(heap, array + heap->length_offset);
    size *= heap->string_coder ? 1 : sizeof(gunichar2);
    gunichar2 units[MAX_STRING_BYTES / sizeof(gunichar2)];
    if (size == 0 || size > sizeof units ||
        !process_read_all(hotspot_process(heap->vm), array + heap->bytes_offset, units, size))
        return NULL;
    if (coder != CODER_LATIN1)
        return coder == CODER_UTF16 ? g_utf16_to_utf8(units, (glong)size / 2, NULL, NULL, NULL)
                                    : NULL;
    GString *text = g_string_sized_new(size);
    for (uint32_t i = 0; i < size; i++)
        g_string_append_unichar(text, ((const uint8_t *)units)[i]);
    return g_string_free(text, FALSE);
}

uint64_t java_heap_age(const struct java_heap *heap)
{
    const struct hotspot_vm *vm = heap->vm;
    struct hotspot_object state;
    if (!vm->fields[OBJECTS_ARE_MOVING].size || !vm->fields[OBJECTS_COLLECTIONS].size ||
        !hotspot_object_read(&state, vm, hotspot_read(vm, 0, VM_OBJECTS)) ||
        hotspot_object_get(&state, OBJECTS_ARE_MOVING))
        return 0;
    return hotspot_object_get(&state, OBJECTS_COLLECTIONS) + 1 +
           (forwarding_phase(&heap->forwarding) << PHASE_SHIFT);
}
