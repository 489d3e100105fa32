#include "code/sampled_memory.h"

#include "elf/elf_module.h"

static const uint8_t *find_in_file(const struct sampled_memory *memory, uint64_t address,
                                   size_t size)
{
    const struct code *library = memory->source->library;
    struct cursor found =
        elf_loaded_bytes(elf_module_handle(library->module), address - library->bias, size, 0);
    return cursor_take(&found, size);
}

static bool read_memory(struct sampled_memory *memory, uint64_t address, void *bytes, size_t size,
                        bool is_constant)
{
    const struct process *process = source_process(memory->source);
    if (snapshot_is_live(memory->snapshot))
        return process_read_all(process, address, bytes, size);
    size_t copied = heap_read(memory->snapshot->heap, address, bytes, size);
    if (copied == size)
        return true;
    const uint8_t *in_file = is_constant ? find_in_file(memory, address, size) : NULL;
    if (in_file) {
        memcpy(bytes, in_file, size);
        return true;
    }
    /* If the page was swapped out, this brings it back for the samples to come. */
    if (!memory->has_missed)
        PROCESS_READ(process, address + copied, &(uint8_t){0});
    memory->has_missed = true;
    return false;
}

bool sampled_read(struct sampled_memory *memory, uint64_t address, void *bytes, size_t size)
{
    return read_memory(memory, address, bytes, size, false);
}

uint64_t sampled_word(struct sampled_memory *memory, uint64_t address)
{
    uint64_t word;
    return sampled_read(memory, address, &word, sizeof word) ? word : 0;
}

bool sampled_read_constant(struct sampled_memory *memory, uint64_t address, void *bytes,
                           size_t size)
{
    return read_memory(memory, address, bytes, size, true);
}

bool sampled_is_in_file(const struct sampled_memory *memory, uint64_t address, size_t size)
{
    return find_in_file(memory, address, size);
}

bool sampled_copy_shows(const struct sampled_memory *memory, const struct code *code)
{
    const uint8_t *expected = code->fingerprint->data;
    for (guint i = 0; i < code->fingerprint_parts->len; i++) {
        struct iovec part = g_array_index(code->fingerprint_parts, struct iovec, i);
        uint8_t seen[MAX_FINGERPRINT_PART];
        if (heap_read(memory->snapshot->heap, (uint64_t)part.iov_base, seen, part.iov_len) !=
                part.iov_len ||
            memcmp(seen, expected, part.iov_len) != 0)
            return false;
        expected += part.iov_len;
    }
    return true;
}

bool sampled_has_mark(const struct sampled_memory *memory, uint32_t mark)
{
    const struct heap_copy *heap = memory->snapshot->heap;
    for (size_t i = 0; heap && i < heap->find_count; i++)
        if (heap->finds[i].mark == mark)
            return true;
    return false;
}
