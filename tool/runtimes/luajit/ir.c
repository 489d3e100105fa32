/*
 * The IR does not say where a call begins or ends. But a trace is specialised to every function
 * that it calls, so each is among its constants, and most have a guard that shows where they are
 * loaded from. Only a constant upvalue and a metamethod of C data need none.
 */
#include "runtimes/luajit/ir.h"

#include "runtimes/luajit/frame.h"

struct ir_instruction {
    uint16_t left, right;
    uint8_t type, op, reg, spill;
};

enum ir_op {
    IR_GT = 3, /* the last of the signed comparisons */
    IR_EQ = 8,
    IR_RETF = 11,
    IR_KGC = 24,
    IR_KPTR,
    IR_KKPTR,
    IR_KNUM = 28,
    IR_KINT64,
    IR_KSLOT,
    IR_ADD = 41,
    IR_FPMATH = 52,
    IR_AREF = 56,
    IR_HREFK,
    IR_HREF,
    IR_UREFO = 60,
    IR_UREFC,
    IR_TMPREF = 63,
    IR_ALOAD = 66,
    IR_HLOAD,
    IR_ULOAD,
    IR_FLOAD,
    IR_XLOAD,
    IR_SLOAD,
    IR_ASTORE = 74,
    IR_HSTORE,
    IR_USTORE,
    IR_CONV = 91,
    IR_TOBIT,
    IR_STRTO = 94,
    IR_CALLN,
    IR_CALLS = 98,
    IR_CALLXS,
};

enum {
    IR_TYPE_MASK = 31,
    IR_POINTER = 9,
    IR_CDATA,
    IR_NUMBER = 14,
    IR_INT = 19,
    IR_U64 = 22,
    NO_REGISTER = 0x80,
    MATH_TRUNCATE = 2,
    MATH_LOG2 = 5,

    /* pcall and xpcall are two of these, depending on whether the build has rawlen. */
    FIRST_PCALL = 20,
    LAST_PCALL = 22,
    NO_SLOT = -1,
};

struct guard {
    callee_set callees;
    uint64_t key, upvalue;
    char metamethod[sizeof "__newindex"];
    int slot;
};

static struct ir_instruction at(const struct trace_ir *self, uint32_t ref)
{
    return ref >= self->first && ref < self->end ? self->code[ref - self->first]
                                                 : (struct ir_instruction){.op = UINT8_MAX};
}

static unsigned type_of(struct ir_instruction instruction)
{
    return instruction.type & IR_TYPE_MASK;
}

/* A constant of 64 bits follows its instruction. */
static bool is_wide(struct ir_instruction instruction)
{
    return (instruction.op >= IR_KGC && instruction.op <= IR_KKPTR) || instruction.op == IR_KNUM ||
           instruction.op == IR_KINT64;
}

static uint64_t constant(const struct trace_ir *self, uint32_t ref)
{
    uint64_t value = 0;
    if (ref + 1 < FIRST_VARIABLE && is_wide(at(self, ref)))
        memcpy(&value, &self->code[ref + 1 - self->first], sizeof value);
    return value;
}

bool trace_ir_has_object(const struct trace_ir *self, uint64_t object)
{
    return g_hash_table_contains(self->objects, GSIZE_TO_POINTER(object));
}

bool trace_ir_loads_slot(const struct trace_ir *self, unsigned slot)
{
    for (uint32_t ref = FIRST_VARIABLE; ref < self->end && at(self, ref).op != IR_RETF; ref++)
        if (at(self, ref).op == IR_SLOAD && at(self, ref).left == slot + FIRST_BASE)
            return true;
    return false;
}

static callee_set with_function(const struct trace_ir *self, uint64_t function)
{
    for (unsigned i = 0; i < self->callee_count; i++)
        if (self->callees[i].function == function)
            return (callee_set)1 << i;
    return trace_ir_has_object(self, function) ? ANY_BUILTIN : 0;
}

callee_set trace_ir_every_callee(const struct trace_ir *self)
{
    return ANY_BUILTIN | self->callable;
}

static callee_set with_bytecode(const struct trace_ir *self, uint64_t bytecode)
{
    for (unsigned i = 0; i < self->callee_count; i++)
        if (!self->callees[i].function &&
            prototype_bytecode(self->callees[i].prototype) == bytecode)
            return (callee_set)1 << i;
    return 0;
}

static bool add_callee(struct trace_ir *self, struct prototypes *prototypes, unsigned type,
                       uint64_t object)
{
    struct lua_function header = {.bytecode = object + sizeof(struct lua_prototype)};
    struct callee callee = {.function = type == TYPE_FUNCTION ? object : 0};
    if (callee.function &&
        (!PROCESS_READ(source_process(prototypes->memory->source), object, &header) ||
         header.type != TYPE_FUNCTION))
        return false;
    if (header.builtin && (header.builtin < FIRST_PCALL || header.builtin > LAST_PCALL))
        return true;
    if (self->callee_count == MAX_CALLEES)
        return false;
    if (header.builtin)
        callee.native = native_identity(&header);
    else if ((callee.prototype = prototype_present(prototypes, header.bytecode)))
        prototype_ref(callee.prototype);
    else
        return false;
    self->callable |= (callee_set)(callee.function != 0) << self->callee_count;
    self->callees[self->callee_count++] = callee;
    return true;
}

static bool read_constants(struct trace_ir *self, struct prototypes *prototypes)
{
    for (uint32_t ref = self->first; ref < FIRST_VARIABLE; ref += 1 + is_wide(at(self, ref))) {
        unsigned type = type_of(at(self, ref));
        uint64_t object = constant(self, ref);
        if (at(self, ref).op != IR_KGC || !object)
            continue;
        g_hash_table_add(self->objects, GSIZE_TO_POINTER(object));
        self->has_cdata |= type == IR_CDATA;
        if ((type == TYPE_FUNCTION || type == TYPE_PROTOTYPE) &&
            !add_callee(self, prototypes, type, object))
            return false;
    }
    return true;
}

/* Of the field that an instruction loads, if that is a constant string. */
static uint64_t key_of(const struct trace_ir *self, struct ir_instruction load)
{
    struct ir_instruction place = at(self, load.left);
    if (load.op != IR_HLOAD || (place.op != IR_HREFK && place.op != IR_HREF))
        return 0;
    uint32_t key = place.op == IR_HREFK ? at(self, place.right).left : place.right;
    return type_of(at(self, key)) == TYPE_STRING ? constant(self, key) : 0;
}

/* A function that has many closures is known by its bytecode. */
static struct guard guard_of(const struct trace_ir *self, struct ir_instruction check)
{
    struct ir_instruction load = at(self, check.left);
    uint64_t expected = check.op == IR_EQ ? constant(self, check.right) : 0;
    callee_set callees = 0;
    if (expected && type_of(check) == TYPE_FUNCTION) {
        callees = with_function(self, expected);
    } else if (expected && type_of(check) == IR_POINTER && load.op == IR_FLOAD) {
        callees = with_bytecode(self, expected);
        load = at(self, load.left);
    }
    return (struct guard){callees, key_of(self, load),
                          .slot = load.op == IR_SLOAD ? load.left - FIRST_BASE : NO_SLOT};
}

static uint64_t upvalue_of(const struct process *process, uint64_t closure, unsigned number)
{
    uint64_t list = closure + offsetof(struct lua_function, native), upvalue;
    return closure && PROCESS_READ(process, list + (uint64_t)number * SLOT_SIZE, &upvalue) ? upvalue
                                                                                           : 0;
}

static void read_variables(struct trace_ir *self, const struct process *process)
{
    for (uint32_t ref = FIRST_VARIABLE; ref < self->end; ref++) {
        struct ir_instruction one = at(self, ref);
        self->has_cdata |= type_of(one) == IR_CDATA;
        self->has_returns |= one.op == IR_RETF;
        self->stores_functions |=
            one.op >= IR_ASTORE && one.op <= IR_USTORE && type_of(one) == TYPE_FUNCTION;
        self->builtins_multiply |= (one.op == IR_CALLS && type_of(one) == IR_NUMBER) ||
                                   (one.op == IR_FPMATH && one.right == MATH_LOG2);
        self->builtins_add |=
            one.op == IR_TOBIT || (one.op == IR_FPMATH && one.right == MATH_TRUNCATE);
        struct guard guard = guard_of(self, one);
        if (!guard.callees)
            continue;
        g_autofree char *name = guard.key ? lua_string_text(process, guard.key) : NULL;
        if (name && g_str_has_prefix(name, "__"))
            g_strlcpy(guard.metamethod, name, sizeof guard.metamethod);
        struct ir_instruction load = at(self, one.left), place = at(self, load.left);
        if (load.op == IR_ULOAD)
            guard.upvalue =
                upvalue_of(process, constant(self, place.left), place.right >> CHAR_BIT);
        self->callable |= guard.callees;
        g_array_append_val(self->guards, guard);
    }
}

/* A trace checks a function's closure before it takes one of its upvalues for a constant. */
static callee_set closures_of(const struct trace_ir *self, const struct prototype *prototype)
{
    callee_set found = 0;
    for (unsigned i = 0; i < self->callee_count; i++)
        if (self->callees[i].prototype &&
            self->callees[i].prototype->range.start == prototype->range.start)
            found |= (callee_set)1 << i;
    return found & self->callable;
}

/* Its address, or 0 if the closure has been freed. `value` is 0 unless it is constant. */
static uint64_t read_upvalue(const struct process *process, const struct callee *closure,
                             unsigned number, uint64_t *value)
{
    struct lua_function header;
    struct lua_upvalue upvalue;
    uint64_t address = upvalue_of(process, closure->function, number);
    *value = 0;
    if (!PROCESS_READ(process, closure->function, &header) || header.type != TYPE_FUNCTION ||
        header.bytecode != prototype_bytecode(closure->prototype) ||
        number >= header.upvalue_count || !PROCESS_READ(process, address, &upvalue) ||
        (upvalue.is_constant && !PROCESS_READ(process, upvalue.place, value)))
        return 0;
    return address;
}

callee_set trace_ir_callable_objects(const struct trace_ir *self)
{
    return ANY_BUILTIN | self->unexplained | trace_ir_in_metamethod(self, "__call");
}

static callee_set with_value(const struct trace_ir *self, const struct process *process,
                             uint64_t value)
{
    uint64_t function = object_of(TYPE_FUNCTION, value);
    struct lua_function header;
    if (!function)
        return trace_ir_callable_objects(self);
    if (!PROCESS_READ(process, function, &header))
        return trace_ir_every_callee(self);
    return (with_function(self, function) | with_bytecode(self, header.bytecode)) &
           trace_ir_every_callee(self);
}

/* `address` is 0 if the upvalue is not known. */
static callee_set loaded_from_upvalue(const struct trace_ir *self, uint64_t address)
{
    callee_set found = 0;
    for (guint i = 0; address && i < self->guards->len; i++)
        if (g_array_index(self->guards, struct guard, i).upvalue == address)
            found |= g_array_index(self->guards, struct guard, i).callees;
    if (self->stores_functions)
        return trace_ir_every_callee(self);
    return found ?: trace_ir_outside_fields(self) | trace_ir_callable_objects(self);
}

callee_set trace_ir_in_upvalue(const struct trace_ir *self, const struct process *process,
                               const struct prototype *prototype, unsigned number)
{
    callee_set closures = closures_of(self, prototype), found = 0;
    if (!closures)
        return loaded_from_upvalue(self, 0);
    for (; closures; closures &= closures - 1) {
        const struct callee *closure = &self->callees[__builtin_ctzll(closures)];
        uint64_t value = 0;
        uint64_t address = closure->function ? read_upvalue(process, closure, number, &value) : 0;
        if (closure->function && !address)
            return trace_ir_every_callee(self);
        found |= value ? with_value(self, process, value) : loaded_from_upvalue(self, address);
    }
    return found;
}

static callee_set find_unexplained(const struct trace_ir *self, const struct process *process)
{
    callee_set rest = trace_ir_every_callee(self) & ~ANY_BUILTIN;
    for (guint i = 0; i < self->guards->len; i++)
        rest &= ~g_array_index(self->guards, struct guard, i).callees;
    for (unsigned i = 0; i < self->callee_count; i++) {
        const struct callee *closure = &self->callees[i];
        unsigned count =
            closure->prototype && closure->function ? closure->prototype->header.upvalue_count : 0;
        for (unsigned number = 0; rest && number < count; number++) {
            uint64_t value;
            if (read_upvalue(process, closure, number, &value) && object_of(TYPE_FUNCTION, value))
                rest &= ~with_function(self, object_of(TYPE_FUNCTION, value));
        }
    }
    return rest;
}

/* Before July 2021 there was no TMPREF, and so a slot was loaded by what is now XLOAD. */
static void renumber(struct trace_ir *self)
{
    bool is_old = false;
    for (uint32_t ref = FIRST_VARIABLE; ref < self->end; ref++)
        is_old |= at(self, ref).op == IR_XLOAD && at(self, ref).left <= UINT8_MAX;
    for (uint32_t ref = FIRST_VARIABLE; is_old && ref < self->end; ref++)
        self->code[ref - self->first].op += at(self, ref).op >= IR_TMPREF;
}

struct trace_ir *trace_ir_read(struct prototypes *prototypes, const struct lua_trace *header)
{
    const struct process *process = source_process(prototypes->memory->source);
    uint32_t first = header->first_constant, end = header->end_of_ir;
    if (first >= FIRST_VARIABLE || end < FIRST_VARIABLE || end > UINT16_MAX)
        return NULL;
    struct trace_ir *self = g_new(struct trace_ir, 1);
    *self = (struct trace_ir){process_copy(process, header->ir + (uint64_t)first * SLOT_SIZE,
                                           (uint64_t)(end - first) * SLOT_SIZE),
                              first, end, g_hash_table_new(NULL, NULL),
                              g_array_new(FALSE, FALSE, sizeof(struct guard))};
    if (!self->code || !read_constants(self, prototypes)) {
        trace_ir_free(self);
        return NULL;
    }
    renumber(self);
    read_variables(self, process);
    self->unexplained = self->has_cdata ? find_unexplained(self, process) : 0;
    return self;
}

void trace_ir_free(struct trace_ir *self)
{
    for (unsigned i = 0; i < self->callee_count; i++)
        g_clear_pointer(&self->callees[i].prototype, prototype_unref);
    g_array_unref(self->guards);
    g_hash_table_unref(self->objects);
    g_free(self->code);
    g_free(self);
}

static void note_return(const struct trace_ir *self, struct ir_instruction one,
                        struct ir_part *part)
{
    callee_set callee =
        with_bytecode(self, constant(self, one.left) + sizeof(struct lua_prototype));
    part->returns++;
    part->returns_to = callee ? self->callees[__builtin_ctzll(callee)].prototype : NULL;
    part->returns_after =
        part->returns_to
            ? prototype_position(part->returns_to, constant(self, one.right) - INSTRUCTION_SIZE)
            : NO_POSITION;
}

struct ir_part trace_ir_part(const struct trace_ir *self, uint32_t from, uint32_t to)
{
    struct ir_instruction test = at(self, to), last = at(self, to - 1);
    struct ir_part part = {.counts_integer = test.op <= IR_GT && test.left == to - 1 &&
                                             last.op == IR_ADD && type_of(last) == IR_INT};
    struct ir_part earlier = {0};
    for (uint32_t ref = FIRST_VARIABLE; ref < MIN(from, self->end); ref++)
        if (at(self, ref).op == IR_RETF)
            note_return(self, at(self, ref), &earlier);
    part.follows_return = earlier.returns > 0;
    part.returned_after = earlier.returns_after;
    for (uint32_t ref = MAX(from, FIRST_VARIABLE); ref < MIN(to, self->end); ref++) {
        struct ir_instruction one = at(self, ref);
        bool is_upvalue = one.op == IR_UREFO || one.op == IR_UREFC || one.op == IR_ULOAD;
        bool is_used = !(one.reg & NO_REGISTER) || one.spill;
        part.loads_slots |= one.op == IR_SLOAD;
        part.uses_upvalues |= is_upvalue;
        part.uses_tables |=
            one.op >= IR_AREF && one.op < IR_CONV && one.op != IR_SLOAD && !is_upvalue;
        part.checks_functions |= guard_of(self, one).callees != 0;
        part.compares_strings |= one.op == IR_CALLN && type_of(one) == IR_INT;
        part.parses_numbers |= one.op == IR_STRTO;
        part.converts_unsigned |=
            one.op == IR_CONV && (type_of(one) == IR_U64 || (one.right & IR_TYPE_MASK) == IR_U64);
        part.plain_calls +=
            one.op == IR_CALLXS || (one.op == IR_CALLN && type_of(one) == IR_NUMBER && is_used);
        if (one.op == IR_RETF)
            note_return(self, one, &part);
    }
    return part;
}

callee_set trace_ir_in_field(const struct trace_ir *self, uint64_t key)
{
    callee_set found = 0;
    for (guint i = 0; i < self->guards->len; i++)
        if (g_array_index(self->guards, struct guard, i).key == key)
            found |= g_array_index(self->guards, struct guard, i).callees;
    return found;
}

callee_set trace_ir_outside_fields(const struct trace_ir *self)
{
    return trace_ir_in_field(self, 0);
}

callee_set trace_ir_in_metamethod(const struct trace_ir *self, const char *name)
{
    callee_set found = 0;
    for (guint i = 0; i < self->guards->len; i++)
        if (strcmp(g_array_index(self->guards, struct guard, i).metamethod, name) == 0)
            found |= g_array_index(self->guards, struct guard, i).callees;
    return found;
}

/* After a return, slots count from another base. */
callee_set trace_ir_in_slot(const struct trace_ir *self, unsigned slot)
{
    callee_set found = 0;
    for (guint i = 0; !self->has_returns && i < self->guards->len; i++)
        if (g_array_index(self->guards, struct guard, i).slot == (int)slot)
            found |= g_array_index(self->guards, struct guard, i).callees;
    return found;
}
