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

static int32_t big_endian(struct cursor *code, size_t size)
{
    uint32_t value = cursor_peek(code) < 0x80 ? 0 : UINT32_MAX;
    for (size_t i = 0; i < size; i++)
        value = value << CHAR_BIT | cursor_u8(code);
    return (int32_t)value;
}

/* Of the operands that follow an opcode at an index; absurd if that is no instruction. */
static uint64_t operand_size(uint8_t opcode, int32_t at, struct cursor rest)
{
    uint64_t padding = 3 - at % 4;
    struct cursor table = cursor_after(rest, padding + 4);
    int64_t first = big_endian(&table, 4), second = big_endian(&table, 4);
    if (opcode == LOOKUPSWITCH || opcode == FAST_LINEARSWITCH || opcode == FAST_BINARYSWITCH)
        return padding + 8 + 8 * first;
    if (opcode == TABLESWITCH)
        return padding + 16 + 4 * (second - first);
    if (opcode == WIDE)
        return cursor_peek(&rest) == IINC ? 5 : 3;
    return opcode < strlen(lengths) ? (uint64_t)(lengths[opcode] - '1') : UINT64_MAX;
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

static void add_call(GArray *calls, uint8_t opcode, int32_t at, struct cursor operands)
{
    struct bytecode_call call = {at, cursor_u16(&operands), CALL_DYNAMIC};
    if (opcode <= INVOKESTATIC || opcode == FAST_INVOKEVFINAL)
        call.kind = opcode == INVOKEVIRTUAL ? CALL_VIRTUAL : CALL_FIXED;
    g_array_append_val(calls, call);
}

static bool scan(struct cursor code, struct outline *outline)
{
    guint calls_before_run = 0;
    while (code.left) {
        int32_t at = outline->size - (int32_t)code.left;
        uint8_t opcode = cursor_u8(&code);
        struct cursor operands = cursor_split(&code, operand_size(opcode, at, code));
        if ((opcode >= IFEQ && opcode <= GOTO) || (opcode >= IFNULL && opcode <= GOTO_W)) {
            int32_t distance = big_endian(&operands, operands.left);
            if (distance <= 0 && distance >= -at)
                add_back_edge(outline->loops, (struct bytecode_loop){at + distance, at});
            calls_before_run = outline->calls->len;
        } else if ((opcode >= INVOKEVIRTUAL && opcode <= INVOKEDYNAMIC) ||
                   opcode == FAST_INVOKEVFINAL || opcode == INVOKEHANDLE) {
            add_call(outline->calls, opcode, at, operands);
        } else if (opcode == ATHROW) {
            g_array_set_size(outline->calls, calls_before_run);
        }
    }
    return !code.has_failed;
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
    return scan(cursor_of(code, outline->size), outline);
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

/* 0 if it is unresolved. Java 8 keeps it in the entry itself, and until then an odd number. */
static uint64_t resolved_class(const struct hotspot_vm *vm, uint64_t pool, uint16_t index)
{
    uint64_t entry = pool_entry(vm, pool, index);
    if (!vm->fields[POOL_CLASSES].exists)
        return entry % 2 ? 0 : entry;
    return element(vm, hotspot_read(vm, pool, POOL_CLASSES), (uint16_t)entry);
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
    uint64_t class = resolved_class(vm, pool, reference);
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
