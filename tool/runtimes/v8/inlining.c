/*
 * A perf map names only the outermost function of optimised code, into which V8 will have inlined
 * most small ones. The rest is in what it keeps in order to deoptimise:
 *
 *   instructions <- Code -> source positions: an offset in the code -> an inlining
 *                        -> deoptimisation data -> inlinings: the caller's inlining, and a literal
 *                                               -> literals: a SharedFunctionInfo for each callee
 *
 * A SharedFunctionInfo leads to the function's unoptimised code, which the perf map has named. So
 * no string need be read from the heap, and a function has one name whether it is inlined or not.
 *
 * The collector may move any of this while it is read. Each object's type is checked, and the whole
 * is believed only if the same way leads to the right name for the outermost function.
 */
#include "runtimes/v8/inlining.h"

#include "base/cursor.h"

enum {
    TAG_MASK = 3, /* an object's address has 1 added, or 3 in a weak reference */
    INTEGER_SHIFT = 32,
    ARRAY_LENGTH = 8,
    ARRAY_DATA = 16,
    FUNCTION_DATA = 8, /* in a SharedFunctionInfo */
    WRAPPED = 8,       /* in a SharedFunctionInfoWrapper */
    TRAMPOLINE = 16,   /* in an InterpreterData */
    HEADER_WORDS = 16, /* at most, before a function's instructions */
    MAX_TABLE = 16 << 20,
    MAX_EXITS = 1 << 14,
    INLINING_SHIFT = 31, /* in a source position, which counts inlinings from 1 */
    INLINING_MASK = 0xffff,
    OUTERMOST = -1,
    EXIT_SIZE = 4, /* of the call that starts a deoptimisation */
};

struct inlining {
    uint64_t position; /* of the call */
    int32_t literal, padding;
};

/* What follows the inlinings in deoptimisation data. Each field is a small integer. */
struct exits {
    uint64_t start, eager_count, lazy_count;
    struct {
        uint64_t bytecode, translation, return_offset;
    } each[];
};

struct heap {
    const struct v8_layout *layout;
    struct jit_log *jit_log;
};

static int32_t constant(const struct source *source, const char *name, int32_t absent)
{
    uint64_t address = source_symbol(source, name);
    int32_t value;
    return address && PROCESS_READ(source_process(source), address, &value) ? value : absent;
}

void v8_read_layout(const struct source *source, struct v8_layout *layout)
{
#define V8(name, absent) constant(source, "v8dbg_" name, absent)
    int32_t header_size = V8("class_Code__instruction_start__uintptr_t", 0);
    *layout = (struct v8_layout){
        .instance_type = V8("class_Map__instance_type__uint16_t", 0),
        .code_type = V8("type_Code__CODE_TYPE", 0),
        .function_type = V8("type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", 0),
        .wrapper_type = V8("type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE", 0),
        .header_size = header_size,
        /* Each of the rest is missing from some version, and then has this value there. */
        .deoptimization_data =
            V8("class_Code__deoptimization_data__FixedArray", header_size ? 16 : 8),
        .position_table = V8("class_Code__source_position_table__ByteArray", header_size ? 24 : 16),
        .start_field = V8("class_Code__instruction_start__Address", 40),
        .literals = V8("DeoptimizationDataLiteralArrayIndex", 2),
        .inlinings = V8("DeoptimizationDataInliningPositionsIndex", 7),
    };
#undef V8
    layout->function = layout->inlinings - 1;
}

static const struct process *process_of(const struct heap *heap)
{
    return source_process(&heap->jit_log->source);
}

/* These give 0 for what cannot be read, and for any field of that. */
static uint64_t field(const struct heap *heap, uint64_t object, int64_t offset)
{
    uint64_t word;
    return (object & 1) && PROCESS_READ(process_of(heap), (object & ~TAG_MASK) + offset, &word)
               ? word
               : 0;
}

static uint64_t length_of(const struct heap *heap, uint64_t array)
{
    return field(heap, array, ARRAY_LENGTH) >> INTEGER_SHIFT;
}

static uint64_t element(const struct heap *heap, uint64_t array, uint32_t index)
{
    return index < length_of(heap, array) ? field(heap, array, ARRAY_DATA + index * WORD_SIZE) : 0;
}

static bool has_type(const struct heap *heap, uint64_t object, int32_t type)
{
    return type &&
           (uint16_t)field(heap, field(heap, object, 0), heap->layout->instance_type) == type;
}

static uint64_t start_of(const struct heap *heap, uint64_t code)
{
    const struct v8_layout *layout = heap->layout;
    if (!has_type(heap, code, layout->code_type))
        return 0;
    return layout->header_size ? code - 1 + layout->header_size
                               : field(heap, code, layout->start_field);
}

static uint64_t find_code(const struct heap *heap, uint64_t start)
{
    if (heap->layout->header_size)
        return start - heap->layout->header_size + 1;
    for (int word = 1; word <= HEADER_WORDS; word++) {
        uint64_t code = field(heap, start + 1, -word * WORD_SIZE);
        if (start_of(heap, code) == start)
            return code;
    }
    return 0;
}

/* Its data is its baseline code, or else has its copy of the interpreter's entry. */
static const struct announced *name_function(const struct heap *heap, uint64_t function)
{
    if (has_type(heap, function, heap->layout->wrapper_type))
        function = field(heap, function, WRAPPED);
    if (!has_type(heap, function, heap->layout->function_type))
        return NULL;
    uint64_t data = field(heap, function, FUNCTION_DATA), start = start_of(heap, data);
    const struct announced *named = jit_log_latest(
        heap->jit_log, start ? start : start_of(heap, field(heap, data, TRAMPOLINE)));
    return named && named->file ? named : NULL;
}

static void *copy_bytes(const struct heap *heap, uint64_t array, size_t *size)
{
    *size = length_of(heap, array);
    return *size <= MAX_TABLE
               ? process_copy(process_of(heap), (array & ~TAG_MASK) + ARRAY_DATA, *size)
               : NULL;
}

static uint32_t inlining_of(uint64_t position)
{
    return position >> INLINING_SHIFT & INLINING_MASK;
}

static bool read_calls(const struct heap *heap, uint64_t data, const struct announced *outermost,
                       GArray *calls)
{
    size_t size;
    g_autofree struct inlining *inlinings =
        copy_bytes(heap, element(heap, data, heap->layout->inlinings), &size);
    uint64_t literals = element(heap, data, heap->layout->literals);
    if (size % sizeof *inlinings != 0 || (size > 0 && !inlinings))
        return false;
    for (size_t i = 0; i < size / sizeof *inlinings; i++) {
        const struct announced *callee =
            inlinings[i].literal == OUTERMOST
                ? outermost
                : name_function(heap, element(heap, literals, inlinings[i].literal));
        uint32_t caller = inlining_of(inlinings[i].position);
        if (!callee || caller > i)
            return false;
        struct inlined_call call = {caller, g_strdup(callee->name), g_strdup(callee->file),
                                    callee->line};
        g_array_append_val(calls, call);
    }
    return true;
}

/* An entry is a step in the code, complemented unless a statement starts, and one in the source. */
static bool read_stretches(const struct heap *heap, uint64_t table, uint64_t code_size,
                           guint call_count, GArray *stretches)
{
    size_t size;
    g_autofree uint8_t *bytes = copy_bytes(heap, table, &size);
    uint64_t offset = 0, position = 0;
    for (struct cursor entries = cursor_of(bytes, size); entries.left;) {
        int64_t code_step = unzigzag(cursor_varint(&entries));
        int64_t source_step = unzigzag(cursor_varint(&entries));
        offset += code_step < 0 ? ~code_step : code_step;
        position += source_step;
        if (entries.has_failed || offset > code_size || inlining_of(position) > call_count)
            return false;
        g_array_append_val(stretches, ((struct inlined_stretch){offset, inlining_of(position)}));
    }
    return bytes || size == 0;
}

/*
 * When V8 gives up on code that is on the stack, it points the return address at one of the exits
 * that end the function. Those have no positions, and would pass for whatever was inlined last.
 */
static void add_exits(const struct heap *heap, uint64_t data, uint64_t code_size, GArray *stretches)
{
    uint64_t first = heap->layout->inlinings + 1,
             size = (length_of(heap, data) - first) * WORD_SIZE;
    if (size < sizeof(struct exits) || size > MAX_TABLE || stretches->len == 0)
        return;
    g_autofree struct exits *exits =
        process_copy(process_of(heap), (data & ~TAG_MASK) + ARRAY_DATA + first * WORD_SIZE, size);
    if (!exits)
        return;
    uint64_t start = exits->start >> INTEGER_SHIFT, eager = exits->eager_count >> INTEGER_SHIFT;
    uint64_t count = eager + (exits->lazy_count >> INTEGER_SHIFT);
    if (size != sizeof *exits + count * sizeof *exits->each || count > MAX_EXITS || start == 0 ||
        start + count * EXIT_SIZE > code_size)
        return;
    g_array_append_val(stretches, ((struct inlined_stretch){start - 1}));
    /* A return address is looked up one byte early. */
    for (uint64_t i = eager; i < count; i++) {
        uint32_t call =
            inlined_call_at(stretches, (exits->each[i].return_offset >> INTEGER_SHIFT) - 1);
        g_array_append_val(stretches, ((struct inlined_stretch){start + i * EXIT_SIZE - 1, call}));
    }
}

bool v8_read_inlining(const struct v8_layout *layout, struct jit_log *jit_log, uint64_t start,
                      struct announced *function)
{
    const struct heap heap = {layout, jit_log};
    uint64_t code = find_code(&heap, start), data = field(&heap, code, layout->deoptimization_data);
    if (start_of(&heap, code) != start)
        return false;
    if (length_of(&heap, data) == 0)
        return true;
    const struct announced *outermost =
        name_function(&heap, element(&heap, data, layout->function));
    if (!outermost || outermost->line != function->line ||
        strcmp(outermost->name, function->name) != 0)
        return false;

    g_autoptr(GArray) calls = inlined_calls_new();
    g_autoptr(GArray) stretches = g_array_new(FALSE, FALSE, sizeof(struct inlined_stretch));
    if (!read_calls(&heap, data, function, calls) ||
        (calls->len > 0 && !read_stretches(&heap, field(&heap, code, layout->position_table),
                                           function->size, calls->len, stretches)))
        return false;
    add_exits(&heap, data, function->size, stretches);
    function->calls = g_steal_pointer(&calls);
    function->stretches = g_steal_pointer(&stretches);
    return true;
}
