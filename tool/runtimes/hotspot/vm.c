/*
 * gHotSpotVMStructs lists members with their offsets, and gHotSpotVMTypes lists types with their
 * sizes. The layout of their own entries is exported too. Releases are told apart by which
 * members they have, since a change of meaning has nearly always come with a change of name.
 */
#include "runtimes/hotspot/vm.h"

#include "runtimes/runtime.h"

extern const struct runtime hotspot_runtime;

enum {
    MAX_ENTRIES = 8192,
    MAX_STRING = 128,
    MAX_NAMES = 4,
    FIRST_WITHOUT_ZERO_BYTES = 20, /* in its compressed tables */
};

static const char *const field_names[HOTSPOT_FIELD_COUNT][MAX_NAMES] = {
#define THEIR_NAMES(name, ...) [name] = {__VA_ARGS__},
    HOTSPOT_FIELDS(THEIR_NAMES)
#undef THEIR_NAMES
};

uint64_t hotspot_word(const struct hotspot_vm *vm, uint64_t address)
{
    uint64_t word;
    return PROCESS_READ(hotspot_process(vm), address, &word) ? word : 0;
}

bool hotspot_flag(const struct hotspot_vm *vm, const char *name)
{
    uint8_t value;
    return PROCESS_READ(hotspot_process(vm), source_symbol(vm->source, name), &value) && value;
}

char *hotspot_string(const struct hotspot_vm *vm, uint64_t address)
{
    char text[MAX_STRING];
    size_t size = address ? process_read(hotspot_process(vm), address, text, sizeof text) : 0;
    return size ? g_strndup(text, size) : NULL;
}

static int64_t decode(const struct hotspot_member *member, struct cursor bytes)
{
    return member->is_signed ? cursor_signed(&bytes, member->size)
                             : (int64_t)cursor_unsigned(&bytes, member->size);
}

int64_t hotspot_read(const struct hotspot_vm *vm, uint64_t object, enum hotspot_field field)
{
    const struct hotspot_member *member = &vm->fields[field];
    uint8_t bytes[WORD_SIZE];
    return process_read_all(hotspot_process(vm), object + member->offset, bytes, member->size)
               ? decode(member, cursor_of(bytes, sizeof bytes))
               : 0;
}

bool hotspot_object_read(struct hotspot_object *object, const struct hotspot_vm *vm,
                         uint64_t address)
{
    object->vm = vm;
    object->address = address;
    object->size = process_read(hotspot_process(vm), address, object->bytes, sizeof object->bytes);
    return object->size > 0;
}

int64_t hotspot_object_get(const struct hotspot_object *object, enum hotspot_field field)
{
    const struct hotspot_member *member = &object->vm->fields[field];
    return decode(member, cursor_after(cursor_of(object->bytes, object->size), member->offset));
}

uint64_t hotspot_object_locate(const struct hotspot_object *object, enum hotspot_field field,
                               uint64_t base)
{
    bool is_address = object->vm->fields[field].size == WORD_SIZE;
    return (is_address ? 0 : base) + hotspot_object_get(object, field);
}

/* UNSIGNED5: up to five digits in base 64, of which all but the last are 192 or more. */
uint32_t hotspot_number(const struct hotspot_vm *vm, struct cursor *table)
{
    enum {
        DIGITS = 5,
        DIGIT_BITS = 6,
        CONTINUES = 192
    };
    uint32_t number = 0, lowest = vm->version >= FIRST_WITHOUT_ZERO_BYTES;
    for (uint32_t digit = 0, byte = CONTINUES; digit < DIGITS && byte >= CONTINUES; digit++) {
        byte = cursor_u8(table);
        number += (byte - lowest) << (digit * DIGIT_BITS);
    }
    return number;
}

static struct hotspot_member member_of_type(const char *type)
{
    static const struct {
        const char *name;
        uint8_t size;
        bool is_signed;
    } numbers[] = {
        {"bool", 1, false},         {"CompLevel", 1, true},        {"u2", 2, false},
        {"u4", 4, false},           {"const uint", 4, false},      {"size_t", WORD_SIZE, false},
        {"int", 4, true},           {"address", WORD_SIZE, false}, {"intx", WORD_SIZE, true},
        {"unsigned int", 4, false}, {"unsigned short", 2, false},  {"oop", WORD_SIZE, false},
    };
    for (size_t i = 0; type && i < G_N_ELEMENTS(numbers); i++)
        if (strcmp(type, numbers[i].name) == 0)
            return (struct hotspot_member){0, numbers[i].size, numbers[i].is_signed, true};
    return (struct hotspot_member){.size = type && strchr(type, '*') ? WORD_SIZE : 0,
                                   .exists = true};
}

/* A field's earlier names count before its later ones, which a version may use for another. */
static void define(struct hotspot_vm *vm, const char *name, struct hotspot_member member)
{
    for (size_t i = 0; i < HOTSPOT_FIELD_COUNT; i++)
        for (member.choice = 0; member.choice < MAX_NAMES && field_names[i][member.choice];
             member.choice++)
            if (strcmp(name, field_names[i][member.choice]) == 0 &&
                (!vm->fields[i].exists || member.choice <= vm->fields[i].choice))
                vm->fields[i] = member;
}

static uint64_t exported(const struct hotspot_vm *vm, const char *symbol)
{
    return hotspot_word(vm, source_symbol(vm->source, symbol));
}

/* A table's entries, one at a time. Each table ends with one that has no type name. */
struct table {
    uint64_t next, stride, type_column;
    unsigned count;
    struct hotspot_object entry;
};

static uint64_t column(const struct table *table, uint64_t offset)
{
    struct cursor entry = cursor_after(cursor_of(table->entry.bytes, table->entry.size), offset);
    return cursor_u64(&entry);
}

static char *next_type(const struct hotspot_vm *vm, struct table *table)
{
    if (table->count++ == MAX_ENTRIES || !hotspot_object_read(&table->entry, vm, table->next))
        return NULL;
    table->next += table->stride;
    return hotspot_string(vm, column(table, table->type_column));
}

static void read_members(struct hotspot_vm *vm)
{
    struct table table = {exported(vm, "gHotSpotVMStructs"),
                          exported(vm, "gHotSpotVMStructEntryArrayStride"),
                          exported(vm, "gHotSpotVMStructEntryTypeNameOffset")};
    uint64_t name_column = exported(vm, "gHotSpotVMStructEntryFieldNameOffset"),
             type_column = exported(vm, "gHotSpotVMStructEntryTypeStringOffset"),
             offset_column = exported(vm, "gHotSpotVMStructEntryOffsetOffset"),
             address_column = exported(vm, "gHotSpotVMStructEntryAddressOffset");
    for (char *owner; (owner = next_type(vm, &table)); g_free(owner)) {
        g_autofree char *name = hotspot_string(vm, column(&table, name_column));
        g_autofree char *type = hotspot_string(vm, column(&table, type_column));
        g_autofree char *full_name = g_strconcat(owner, "::", name, NULL);
        struct hotspot_member member = member_of_type(type);
        member.offset = column(&table, offset_column) + column(&table, address_column);
        define(vm, full_name, member);
    }
}

static void read_sizes(struct hotspot_vm *vm)
{
    struct table table = {exported(vm, "gHotSpotVMTypes"),
                          exported(vm, "gHotSpotVMTypeEntryArrayStride"),
                          exported(vm, "gHotSpotVMTypeEntryTypeNameOffset")};
    uint64_t size_column = exported(vm, "gHotSpotVMTypeEntrySizeOffset");
    for (char *type; (type = next_type(vm, &table)); g_free(type))
        define(vm, type, (struct hotspot_member){column(&table, size_column), .exists = true});
}

/* Until Java 9 gave it a third number, HotSpot counted its releases apart from Java's. */
static int java_version(const struct hotspot_vm *vm)
{
    enum {
        FIRST_OF_JAVA_7 = 21,
        FIRST_OF_JAVA_8 = 25
    };
    int own = (int)hotspot_read(vm, 0, VM_MAJOR_VERSION);
    if (own == 0 || vm->fields[VM_SECURITY_VERSION].exists)
        return CLAMP(own, 0, MAX_JAVA_VERSION);
    return own >= FIRST_OF_JAVA_8 ? 8 : own >= FIRST_OF_JAVA_7 ? 7 : 6;
}

void hotspot_vm_read(struct hotspot_vm *vm)
{
    memset(vm->fields, 0, sizeof vm->fields);
    read_members(vm);
    read_sizes(vm);
    vm->version = java_version(vm);
}

void hotspot_vm_refuse(const struct hotspot_vm *vm, const char *fault)
{
    source_notice(vm->source,
                  "HotSpot %d %s, so Java methods are named only if it writes a perf map",
                  vm->version, fault);
}

bool hotspot_vm_check(const struct hotspot_vm *vm)
{
    size_t field = 0;
    while (field < FIRST_OPTIONAL_FIELD && vm->fields[field].exists)
        field++;
    if (!runtime_admits(&hotspot_runtime, VERSION(vm->version, 0), vm->source))
        return false;
    if (field < FIRST_OPTIONAL_FIELD) {
        g_autofree char *fault = g_strconcat("does not describe ", field_names[field][0], NULL);
        hotspot_vm_refuse(vm, fault);
    } else if (vm->version > NEWEST_TESTED_JAVA) {
        source_notice(vm->source,
                      "HotSpot %d is read by its own description, but the newest that unspool was "
                      "tested with is %d",
                      vm->version, NEWEST_TESTED_JAVA);
    }
    return field == FIRST_OPTIONAL_FIELD;
}
