#include "code/fingerprint_batch.h"

#include "base/clock.h"

enum {
    MAX_BATCH_SIZE = 2 * MAX_FINGERPRINT
};

void fingerprint_batch_begin(struct fingerprint_batch *batch, const struct process *process)
{
    batch->process = process;
    batch->code_count = batch->part_count = batch->size = 0;
}

/* Where its bytes are among all that are read; at their end if it is not in the batch. */
static size_t place_of(const struct fingerprint_batch *batch, struct iovec part)
{
    size_t place = 0;
    for (const struct iovec *other = batch->fingerprint_parts;
         other < batch->fingerprint_parts + batch->part_count; place += other++->iov_len)
        if (other->iov_base == part.iov_base && other->iov_len == part.iov_len)
            break;
    return place;
}

static bool has_room(const struct fingerprint_batch *batch, const struct code *code)
{
    return batch->code_count < BATCH_CODES &&
           batch->part_count + code->fingerprint_parts->len <= BATCH_PARTS &&
           batch->size + code->fingerprint->len <= MAX_BATCH_SIZE;
}

void fingerprint_batch_add(struct fingerprint_batch *batch, struct code *code)
{
    for (size_t i = batch->code_count; i-- > 0;)
        if (batch->codes[i] == code)
            return;
    if (!has_room(batch, code))
        fingerprint_batch_check(batch);
    if (code->is_broken || !has_room(batch, code)) {
        code_is_unchanged(code, batch->process);
        return;
    }
    batch->codes[batch->code_count++] = code;
    for (guint i = 0; i < code->fingerprint_parts->len; i++) {
        struct iovec part = g_array_index(code->fingerprint_parts, struct iovec, i);
        if (place_of(batch, part) < batch->size) /* as when functions share a file name */
            continue;
        batch->fingerprint_parts[batch->part_count++] = part;
        batch->size += part.iov_len;
    }
}

static bool agrees(const struct fingerprint_batch *batch, const uint8_t *bytes,
                   const struct code *code)
{
    const uint8_t *expected = code->fingerprint->data;
    for (guint i = 0; i < code->fingerprint_parts->len; i++) {
        struct iovec part = g_array_index(code->fingerprint_parts, struct iovec, i);
        if (memcmp(bytes + place_of(batch, part), expected, part.iov_len) != 0)
            return false;
        expected += part.iov_len;
    }
    return true;
}

void fingerprint_batch_check(struct fingerprint_batch *batch)
{
    uint8_t bytes[MAX_BATCH_SIZE];
    uint64_t now = clock_now();
    bool is_read = batch->size == 0 || process_gather(batch->process, batch->fingerprint_parts,
                                                      batch->part_count, bytes, batch->size);
    for (size_t i = 0; i < batch->code_count; i++) {
        struct code *code = batch->codes[i];
        if (!is_read) /* one has been unmapped, and the others may be sound */
            code_is_unchanged(code, batch->process);
        else if (agrees(batch, bytes, code))
            code->last_seen = now;
        else
            code->is_broken = true;
    }
    fingerprint_batch_begin(batch, batch->process);
}
