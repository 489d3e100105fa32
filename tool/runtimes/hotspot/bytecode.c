/*
 * HotSpot rewrites bytecodes as it runs them: some opcodes become quick ones of its own, and a
 * call's operand becomes an index, in the machine's byte order, into the constant pool's cache.
 */
#include "runtimes/hotspot/bytecode.h"

enum {
    IINC = 132,
    IFEQ = 153,
    GOTO = 167,
    TABLESWITCH = 170,
    LOOKUPSWITCH = 171,
    INVOKEVIRTUAL = 182,
    INVOKESTATIC = 184,
    INVOKEDYNAMIC = 186,
    ATHROW = 191,
    WIDE = 196,
    IFNULL = 198,
    IFNONNULL = 199,
    GOTO_W = 200,
    FAST_INVOKEVFINAL = 227,
    FAST_LINEARSWITCH = 228,
    FAST_BINARYSWITCH = 229,
    INVOKEHANDLE = 233,
    MAX_SUPERCLASSES = 32,
};

/* By opcode, twenty to a line; 0 where it varies. A quick pair counts as its first half. */
static const char lengths[] = "11111111111111112323"
                              "32222211111111111111"
                              "11111111111111222221"
                              "11111111111111111111"
                              "11111111111111111111"
                              "11111111111111111111"
                              "11111111111131111111"
                              "11111111111113333333"
                              "33333333320011111133"
                              "33333553231133110433"
                              "55033333333333333333"
                              "111122230023133312";

static int32_t big_endian(const uint8_t *bytes, size_t size)
{
    uint32_t value = bytes[0] < 0x80 ? 0 : UINT32_MAX;
    for (size_t i = 0; i < size; i++)
        value = value << CHAR_BIT | bytes[i];
    return (int32_t)value;
}

/* Not positive if it is no instruction. */
static int64_t length_at(const uint8_t *code, int32_t size, int32_t at)
{
    uint8_t opcode = code[at];
    int32_t table = (at + 4) & ~3;
    bool is_lookup =
        opcode == LOOKUPSWITCH || opcode == FAST_LINEARSWITCH || opcode == FAST_BINARYSWITCH;
    if (is_lookup && table + 8 <= size)
        return table - at + 8 + INT64_C(8) * big_endian(code + table + 4, 4);
    if (opcode == TABLESWITCH && table + 12 <= size)
        return table - at + 16 +
               4 * ((int64_t)big_endian(code + table + 8, 4) - big_endian(code + table + 4, 4));
    if (opcode == WIDE && at + 1 < size)
        return code[at + 1] == IINC ? 6 : 4;
    return opcode < strlen(lengths) ? lengths[opcode] - '0' : 0;
}

static void add_back_edge(GArray *loops, struct bytecode_loop edge)
{
    guint place = loops->len;
    while (place > 0 && g_array_index(loops, struct bytecode_loop, place - 1).head > edge.head)
        place--;
    if (place > 0 && g_array_index(loops, struct bytecode_loop, place - 1).head == edge.head)
        g_array_index(loops, struct bytecode_loop, place - 1).last = edge.last;
    else
        g_array_insert_val(loops, place, edge);
}

static void add_call(GArray *calls, const uint8_t *code, int32_t at)
{
    struct bytecode_call call = {at, .kind = CALL_DYNAMIC};
    memcpy(&call.operand, code + at + 1, sizeof call.operand);
    if (code[at] <= INVOKESTATIC || code[at] == FAST_INVOKEVFINAL)
        call.kind = code[at] == INVOKEVIRTUAL ? CALL_VIRTUAL : CALL_FIXED;
    g_array_append_val(calls, call);
}

static bool scan(const uint8_t *code, struct outline *outline)
{
    guint calls_before_run = 0;
    for (int32_t at = 0; at < outline->size;) {
        int64_t length = length_at(code, outline->size, at);
        if (length <= 0 || length > outline->size - at)
            return false;
        uint8_t opcode = code[at];
        if ((opcode >= IFEQ && opcode <= GOTO) || (opcode >= IFNULL && opcode <= GOTO_W)) {
            int32_t distance = big_endian(code + at + 1, length - 1);
            if (distance <= 0 && distance >= -at)
                add_back_edge(outline->loops, (struct bytecode_loop){at + distance, at});
            calls_before_run = outline->calls->len;
        } else if ((opcode >= INVOKEVIRTUAL && opcode <= INVOKEDYNAMIC) ||
                   opcode == FAST_INVOKEVFINAL || opcode == INVOKEHANDLE) {
            add_call(outline->calls, code, at);
        } else if (opcode == ATHROW) {
            g_array_set_size(outline->calls, calls_before_run);
        }
        at += (int32_t)length;
    }
    return true;
}

bool outline_read(const struct hotspot_vm *vm, uint64_t method, struct outline *outline)
{
    *outline = (struct outline){.loops = g_array_new(FALSE, FALSE, sizeof(struct bytecode_loop)),
                                g_array_new(FALSE, FALSE, sizeof(struct bytecode_call))};
    struct hotspot_object body;
    if (!hotspot_object_read(&body, vm, hotspot_read(vm, method, METHOD_BODY)))
        return false;
    outline->pool = hotspot_object_get(&body, BODY_POOL);
    outline->size = (uint16_t)hotspot_object_get(&body, BODY_CODE_SIZE);
    g_autofree uint8_t *code = process_copy(
        hotspot_process(vm), body.address + hotspot_offset(vm, SIZE_OF_BODY), outline->size);
    return outline->size == 0 || (code && scan(code, outline));
}

void outline_clear(struct outline *outline)
{
    g_array_unref(outline->loops);
    g_array_unref(outline->calls);
}

static uint64_t pool_entry(const struct hotspot_vm *vm, uint64_t pool, uint16_t index)
{
    return hotspot_word(vm, pool + hotspot_offset(vm, SIZE_OF_POOL) + (uint64_t)index * WORD_SIZE);
}

static uint64_t element(const struct hotspot_vm *vm, uint64_t array, uint64_t index)
{
    return hotspot_word(vm, array + hotspot_offset(vm, POINTERS_DATA) + index * WORD_SIZE);
}

static uint16_t pool_index(const struct hotspot_vm *vm, uint64_t pool, uint16_t operand)
{
    uint64_t cache = hotspot_read(vm, pool, POOL_CACHE);
    uint64_t entries = vm->fields[CACHE_CALLS].exists
                           ? hotspot_read(vm, cache, CACHE_CALLS) + hotspot_offset(vm, CALLS_DATA)
                           : cache + hotspot_offset(vm, SIZE_OF_CACHE);
    return hotspot_read(vm, entries + operand * hotspot_offset(vm, SIZE_OF_CALL), CALL_POOL_INDEX);
}

static uint64_t symbol_of(const struct hotspot_vm *vm, uint64_t method, enum hotspot_field which)
{
    struct hotspot_object body;
    return hotspot_object_read(&body, vm, hotspot_read(vm, method, METHOD_BODY))
               ? pool_entry(vm, hotspot_object_get(&body, BODY_POOL),
                            hotspot_object_get(&body, which))
               : 0;
}

/* A class's methods are sorted by the addresses of their names. */
static uint64_t find_method(const struct hotspot_vm *vm, uint64_t class, uint64_t name,
                            uint64_t signature)
{
    uint64_t methods = hotspot_read(vm, class, CLASS_METHODS);
    unsigned count = (uint16_t)hotspot_read(vm, methods, POINTERS_LENGTH), first = 0;
    for (unsigned end = count; first < end;) {
        unsigned middle = (first + end) / 2;
        if (symbol_of(vm, element(vm, methods, middle), BODY_NAME) < name)
            first = middle + 1;
        else
            end = middle;
    }
    for (; first < count; first++) {
        uint64_t method = element(vm, methods, first);
        if (symbol_of(vm, method, BODY_NAME) != name)
            break;
        if (symbol_of(vm, method, BODY_SIGNATURE) == signature)
            return method;
    }
    return 0;
}

/* The pool's entries for a method, a class, and a name with a type are each two indexes. */
bool outline_callee(const struct hotspot_vm *vm, const struct outline *outline,
                    const struct bytecode_call *call, uint64_t *callee)
{
    uint64_t pool = outline->pool;
    uint16_t index = call->kind == CALL_DYNAMIC ? 0 : pool_index(vm, pool, call->operand);
    if (index == 0)
        return false;
    uint32_t reference = pool_entry(vm, pool, index), names = pool_entry(vm, pool, reference >> 16);
    uint64_t class = element(vm, hotspot_read(vm, pool, POOL_CLASSES),
                             (uint16_t)pool_entry(vm, pool, reference));
    *callee = 0;
    if (!class)
        return true;
    if (call->kind == CALL_VIRTUAL && hotspot_read(vm, class, CLASS_SUBCLASS))
        return false;
    uint64_t name = pool_entry(vm, pool, names), signature = pool_entry(vm, pool, names >> 16);
    for (int i = 0; i < MAX_SUPERCLASSES && class && !*callee; i++) {
        *callee = find_method(vm, class, name, signature);
        class = hotspot_read(vm, class, CLASS_SUPER);
    }
    return *callee;
}
