#include "code/code_batch.h"

#include "base/clock.h"

enum {
    MAX_BATCH_SIZE = 2 * MAX_TESTIMONY
};

void code_batch_begin(struct code_batch *batch, const struct process *process)
{
    batch->process = process;
    batch->code_count = batch->witness_count = batch->size = 0;
}

/* Where its bytes are among all that are read; at their end if it is not in the batch. */
static size_t place_of(const struct code_batch *batch, struct iovec witness)
{
    size_t place = 0;
    for (const struct iovec *other = batch->witnesses;
         other < batch->witnesses + batch->witness_count; place += other++->iov_len)
        if (other->iov_base == witness.iov_base && other->iov_len == witness.iov_len)
            break;
    return place;
}

static bool has_room(const struct code_batch *batch, const struct code *code)
{
    return batch->code_count < BATCH_CODES &&
           batch->witness_count + code->witnesses->len <= BATCH_WITNESSES &&
           batch->size + code->testimony->len <= MAX_BATCH_SIZE;
}

void code_batch_add(struct code_batch *batch, struct code *code)
{
    for (size_t i = batch->code_count; i-- > 0;)
        if (batch->codes[i] == code)
            return;
    if (!has_room(batch, code))
        code_batch_check(batch);
    if (code->is_broken || !has_room(batch, code)) {
        code_is_unchanged(code, batch->process);
        return;
    }
    batch->codes[batch->code_count++] = code;
    for (guint i = 0; i < code->witnesses->len; i++) {
        struct iovec witness = g_array_index(code->witnesses, struct iovec, i);
        if (place_of(batch, witness) < batch->size) /* as when functions share a file name */
            continue;
        batch->witnesses[batch->witness_count++] = witness;
        batch->size += witness.iov_len;
    }
}

static bool agrees(const struct code_batch *batch, const uint8_t *bytes, const struct code *code)
{
    const uint8_t *expected = code->testimony->data;
    for (guint i = 0; i < code->witnesses->len; i++) {
        struct iovec witness = g_array_index(code->witnesses, struct iovec, i);
        if (memcmp(bytes + place_of(batch, witness), expected, witness.iov_len) != 0)
            return false;
        expected += witness.iov_len;
    }
    return true;
}

void code_batch_check(struct code_batch *batch)
{
    uint8_t bytes[MAX_BATCH_SIZE];
    uint64_t now = clock_now();
    bool is_read = batch->size == 0 || process_gather(batch->process, batch->witnesses,
                                                      batch->witness_count, bytes, batch->size);
    for (size_t i = 0; i < batch->code_count; i++) {
        struct code *code = batch->codes[i];
        if (!is_read) /* one has been unmapped, and the others may be sound */
            code_is_unchanged(code, batch->process);
        else if (agrees(batch, bytes, code))
            code->last_seen = now;
        else
            code->is_broken = true;
    }
    code_batch_begin(batch, batch->process);
}
