#include "code/code.h"

#include <sys/uio.h>

#include "base/clock.h"

enum {
    FIRST_INSTRUCTIONS = 64,
};

struct code *code_new(struct module *module, enum tenure tenure)
{
    struct code *code = g_new(struct code, 1);
    *code = (struct code){
        .module = module,
        .ranges = g_array_new(FALSE, FALSE, sizeof(struct range)),
        .tenure = tenure,
        .witnesses = g_array_new(FALSE, FALSE, sizeof(struct iovec)),
        .testimony = g_byte_array_new(),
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
    g_array_unref(code->witnesses);
    g_byte_array_unref(code->testimony);
    g_clear_pointer(&code->inferred, g_hash_table_unref);
    g_free(code);
}

void code_add_range(struct code *code, uint64_t start, uint64_t end)
{
    if (start < end)
        g_array_append_val(code->ranges, ((struct range){start, end}));
}

static void add_witness(struct code *code, uint64_t address, const void *bytes, size_t size)
{
    if (size == 0 || code->testimony->len + size > MAX_TESTIMONY)
        return;
    g_array_append_val(code->witnesses, ((struct iovec){(void *)address, size}));
    g_byte_array_append(code->testimony, bytes, size);
}

void code_witness(struct code *code, uint64_t address, const void *bytes, size_t size)
{
    size_t head = size <= MAX_WITNESS ? size : MAX_WITNESS / 2, tail = size - head ? head : 0;
    add_witness(code, address, bytes, head);
    add_witness(code, address + size - tail, (const uint8_t *)bytes + size - tail, tail);
}

void code_witness_now(struct code *code, const struct process *process, uint64_t address,
                      size_t size)
{
    uint8_t bytes[MAX_WITNESS];
    add_witness(code, address, bytes,
                process_read(process, address, bytes, MIN(size, sizeof bytes)));
}

void code_witness_start(struct code *code, const struct process *process)
{
    if (code->ranges->len == 0)
        return;
    struct range first = g_array_index(code->ranges, struct range, 0);
    code_witness_now(code, process, first.start, MIN(first.end - first.start, FIRST_INSTRUCTIONS));
}

void code_dismiss_witnesses(struct code *code)
{
    g_array_set_size(code->witnesses, 0);
    g_byte_array_set_size(code->testimony, 0);
    code->is_broken = false;
}

bool code_is_unchanged(struct code *code, const struct process *process)
{
    uint8_t bytes[MAX_TESTIMONY];
    size_t size = code->testimony->len;
    uint64_t now = clock_now();
    if (size > 0 && !code->is_broken)
        code->is_broken = !process_gather(process, (struct iovec *)code->witnesses->data,
                                          code->witnesses->len, bytes, size) ||
                          memcmp(bytes, code->testimony->data, size) != 0;
    if (!code->is_broken)
        code->last_seen = now;
    return !code->is_broken;
}
