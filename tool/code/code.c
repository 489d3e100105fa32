#include "code/code.h"

#include <sys/uio.h>

#include "base/clock.h"

enum {
    FIRST_INSTRUCTIONS = 64,
};

struct code *code_new(struct module *module, enum lifetime lifetime)
{
    struct code *code = g_new(struct code, 1);
    *code = (struct code){
        .module = module,
        .ranges = g_array_new(FALSE, FALSE, sizeof(struct range)),
        .lifetime = lifetime,
        .fingerprint_parts = g_array_new(FALSE, FALSE, sizeof(struct iovec)),
        .fingerprint = g_byte_array_new(),
    };
    g_ref_count_init(&code->references);
    code->first_seen = code->last_seen = clock_now();
    return code;
}

struct code *code_ref(struct code *code)
{
    g_ref_count_inc(&code->references);
    return code;
}

void code_unref(struct code *code)
{
    if (!g_ref_count_dec(&code->references))
        return;
    module_unref(code->module);
    g_array_unref(code->ranges);
    g_array_unref(code->fingerprint_parts);
    g_byte_array_unref(code->fingerprint);
    g_clear_pointer(&code->inferred, g_hash_table_unref);
    g_free(code);
}

void code_add_range(struct code *code, uint64_t start, uint64_t end)
{
    if (start < end)
        g_array_append_val(code->ranges, ((struct range){start, end}));
}

static void add_part(struct code *code, uint64_t address, const void *bytes, size_t size)
{
    if (size == 0 || code->fingerprint->len + size > MAX_FINGERPRINT)
        return;
    g_array_append_val(code->fingerprint_parts, ((struct iovec){(void *)address, size}));
    g_byte_array_append(code->fingerprint, bytes, size);
}

void code_add_fingerprint(struct code *code, uint64_t address, const void *bytes, size_t size)
{
    size_t head = size <= MAX_FINGERPRINT_PART ? size : MAX_FINGERPRINT_PART / 2,
           tail = size - head ? head : 0;
    add_part(code, address, bytes, head);
    add_part(code, address + size - tail, (const uint8_t *)bytes + size - tail, tail);
}

void code_read_fingerprint(struct code *code, const struct process *process, uint64_t address,
                           size_t size)
{
    uint8_t bytes[MAX_FINGERPRINT_PART];
    add_part(code, address, bytes, process_read(process, address, bytes, MIN(size, sizeof bytes)));
}

void code_fingerprint_start(struct code *code, const struct process *process)
{
    if (code->ranges->len == 0)
        return;
    struct range first = g_array_index(code->ranges, struct range, 0);
    code_read_fingerprint(code, process, first.start,
                          MIN(first.end - first.start, FIRST_INSTRUCTIONS));
}

void code_drop_fingerprint(struct code *code)
{
    g_array_set_size(code->fingerprint_parts, 0);
    g_byte_array_set_size(code->fingerprint, 0);
    code->is_broken = false;
}

bool code_is_unchanged(struct code *code, const struct process *process)
{
    uint8_t bytes[MAX_FINGERPRINT];
    size_t size = code->fingerprint->len;
    uint64_t now = clock_now();
    if (size > 0 && !code->is_broken)
        code->is_broken = !process_gather(process, (struct iovec *)code->fingerprint_parts->data,
                                          code->fingerprint_parts->len, bytes, size) ||
                          memcmp(bytes, code->fingerprint->data, size) != 0;
    if (!code->is_broken)
        code->last_seen = now;
    return !code->is_broken;
}
