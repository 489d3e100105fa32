#include "process/read_ahead.h"

#include <string.h>

enum {
    LEAST_REACH = 4096,
    MAX_REACH = 64 << 10,
};

void read_ahead_clear(struct read_ahead *ahead)
{
    g_free(ahead->bytes);
}

bool read_ahead_recall(const struct read_ahead *ahead, uint64_t address, void *bytes, size_t size)
{
    uint64_t offset = address - ahead->start;
    if (!ahead->bytes || offset >= ahead->size || size > ahead->size - offset)
        return false;
    memcpy(bytes, ahead->bytes + offset, size);
    return true;
}

/* Twice as much each time that the next lies just beyond the last, and nothing more otherwise. */
bool read_ahead(struct read_ahead *ahead, const struct process *process, uint64_t address,
                void *bytes, size_t size)
{
    if (read_ahead_recall(ahead, address, bytes, size))
        return true;
    bool is_near = address - ahead->start + LEAST_REACH < ahead->size + 2 * (size_t)LEAST_REACH;
    size_t reach = is_near ? CLAMP(2 * ahead->reach, LEAST_REACH, MAX_REACH) : 0;
    if (reach > size) {
        uint64_t start = address < ahead->start ? address + size - reach : address;
        *ahead = (struct read_ahead){start, reach, reach, ahead->bytes ?: g_malloc(MAX_REACH)};
        if (process_read_all(process, start, ahead->bytes, reach))
            return read_ahead_recall(ahead, address, bytes, size);
        reach = 0;
    }
    *ahead = (struct read_ahead){address, 0, reach, ahead->bytes};
    return process_read_all(process, address, bytes, size);
}
