/*
 * Code, bytecode and functions stay where they are for a whole epoch (code/epoch.h). Closures do
 * not: most are young, and are gone by the time that a copy is unwound. Yet bytecode does not say
 * whose it is, and only a closure or a feedback vector leads there. So those are hints, and count
 * if the function that they lead to has that very bytecode.
 *
 * What is dead keeps its contents until it is overwritten, so an address that was remembered proves
 * nothing. Each look starts from the frame, and compares numbers that V8 never gives out twice.
 */
#include "runtimes/v8/cache.h"

#include "base/ranges.h"
#include "process/read_cache.h"
#include "runtimes/v8/optimized.h"

enum {
    MAX_BYTES = 64 << 20,
    MAX_CODE = 16 << 20,
    LARGE_PAGE_TRIES = MAX_CODE / 4 / V8_PAGE_BYTES,
    STREAM_ALIGNMENT = 16,
    STREAM_CODE = 8,
    KIND_MASK = 15,
    FEEDBACK_FUNCTION = 24,
    REGEXP_DATA = 24,
    CODE_WRAPPER = 24,
    /* In a regular expression's data, which was an array at first. */
    ARRAY_PATTERN = 24,
    DATA_PATTERN = 16,
};

/* What a look has found, for reading the rest. */
struct look {
    struct v8_identity is;
    struct v8_object code, bytecode, function;
    uint64_t pattern;
    struct v8_wasm_find wasm;
};

static void free_code(void *element)
{
    struct v8_code *code = element;
    v8_heap_unref(code->is.heap);
    g_clear_pointer(&code->module, module_unref);
    g_clear_pointer(&code->positions, g_array_unref);
    g_clear_pointer(&code->leaf_positions, g_array_unref);
    g_clear_pointer(&code->places, g_hash_table_unref);
    g_free(code->instructions);
    g_free(code);
}

void v8_cache_init(struct v8_cache *cache, struct v8_heaps *heaps)
{
    *cache = (struct v8_cache){heaps, .codes = range_tree_new(free_code)};
    v8_wasm_init(&cache->wasm, heaps);
}

void v8_cache_clear(struct v8_cache *cache)
{
    g_tree_unref(cache->codes);
    v8_wasm_clear(&cache->wasm);
}

void v8_cache_trim(struct v8_cache *cache)
{
    if (cache->bytes <= MAX_BYTES)
        return;
    g_tree_remove_all(cache->codes);
    memset(cache->recent, 0, sizeof cache->recent);
    for (guint i = 0; i < cache->heaps->all->len; i++)
        g_hash_table_remove_all(((struct v8_heap *)cache->heaps->all->pdata[i])->scripts);
    cache->bytes = 0;
}

static struct v8_code *code_at(struct v8_cache *cache, uint64_t address)
{
    struct v8_code **recent = &cache->recent[address % G_N_ELEMENTS(cache->recent)];
    if (!*recent || !range_holds((*recent)->is.extent, address))
        *recent = range_tree_first(cache->codes, (struct range){address, address + 1});
    return *recent;
}

struct v8_code *v8_cache_recall(struct v8_cache *cache, uint64_t address, struct moment moment)
{
    struct v8_code *code = code_at(cache, address);
    return code && code->is.number && v8_heap_confirms(code->is.heap, code->seen, moment) ? code
                                                                                          : NULL;
}

static bool owns_bytecode(struct v8_reader *reader, uint64_t hint, int32_t offset,
                          struct look *look)
{
    if (!v8_is_reference(hint))
        return false;
    look->function = v8_object(reader, v8_word(reader, v8_address(hint) + offset));
    return look->function.type == reader->layout.function_type &&
           v8_bytecode_of(reader, &look->function).address == look->bytecode.address;
}

static bool find_function(struct v8_reader *reader, const struct v8_hints *hints, struct look *look)
{
    for (size_t i = 0; i < G_N_ELEMENTS(hints->closures) && look->bytecode.address; i++)
        if (owns_bytecode(reader, hints->closures[i], reader->layout.closure_function, look) ||
            owns_bytecode(reader, hints->feedback_vectors[i], FEEDBACK_FUNCTION, look))
            return (look->is.number = v8_function_id(reader, &look->function));
    return false;
}

/* Nor does a regular expression's code lead to its pattern. It is given what does as an argument.
 */
static void find_pattern(struct v8_reader *reader, const struct v8_hints *hints, struct look *look)
{
    for (size_t i = 0; i < G_N_ELEMENTS(hints->arguments) && !look->is.number; i++) {
        struct v8_object data = v8_object(reader, hints->arguments[i]);
        if (data.type == reader->layout.regexp_type)
            data = v8_follow(reader, &data, REGEXP_DATA);
        bool has_code = false;
        for (int32_t at = V8_ARRAY_START; at < V8_OBJECT_BYTES / 2; at += WORD_SIZE)
            has_code |= v8_field(&data, at) == look->code.address + 1 ||
                        v8_field(&data, at) == v8_field(&look->code, CODE_WRAPPER);
        look->pattern = v8_field(
            &data, data.type == reader->layout.regexp_data_type ? DATA_PATTERN : ARRAY_PATTERN);
        g_autofree char *text = has_code ? v8_text(reader, look->pattern) : NULL;
        look->is.number = text ? (uint64_t)g_str_hash(text) << 1 | 1 : 0;
    }
}

/* Until V8 11, the instructions were in the Code itself. */
static bool holds_pc(struct v8_reader *reader, uint64_t stream, uint64_t pc, struct look *look)
{
    const struct v8_layout *layout = &reader->layout;
    bool is_apart = layout->stream_type != layout->code_type;
    look->code = v8_object(reader, is_apart ? v8_word(reader, stream + STREAM_CODE) : stream + 1);
    uint64_t start = stream + layout->instructions_start;
    uint32_t size = v8_field(&look->code, layout->release->code_size);
    look->is.extent = (struct range){start, start + size};
    return look->code.type == layout->code_type && range_holds(look->is.extent, pc);
}

/* The last object with instructions to start before `end`, in its page; or 0. */
static uint64_t find_stream(struct v8_reader *reader, struct v8_heap *heap, uint64_t end)
{
    uint64_t words[PAGE_BYTES / WORD_SIZE], first_page = (end - 1) - (end - 1) % V8_PAGE_BYTES;
    for (end -= end % STREAM_ALIGNMENT; end > first_page;) {
        uint64_t page = (end - 1) - (end - 1) % PAGE_BYTES;
        if (!process_read_all(reader->process, page, words, end - page))
            break;
        for (; end > page; end -= STREAM_ALIGNMENT) {
            uint64_t map = words[(end - STREAM_ALIGNMENT - page) / WORD_SIZE];
            if (!heap->stream_map && v8_type(reader, map) == reader->layout.stream_type)
                heap->stream_map = map;
            if (map && map == heap->stream_map)
                return end - STREAM_ALIGNMENT;
        }
    }
    return 0;
}

static bool identify(struct v8_reader *reader, const struct v8_hints *hints, struct look *look)
{
    static const enum v8_code_kind tiers[] = {V8_BASELINE, V8_MAGLEV, V8_TURBOFAN};
    const struct v8_layout *layout = &reader->layout;
    uint32_t kind = v8_field(&look->code, layout->release->code_flags) & KIND_MASK;
    uint32_t tier = kind - layout->baseline_kind;
    look->is.kind = tier < G_N_ELEMENTS(tiers)              ? tiers[tier]
                    : kind == (uint32_t)layout->regexp_kind ? V8_REGEXP
                                                            : V8_STUB;
    switch (look->is.kind) {
    case V8_BASELINE:
        look->bytecode = v8_bytecode_of(reader, &look->code);
        return find_function(reader, hints, look);
    case V8_REGEXP:
        find_pattern(reader, hints, look);
        return true;
    case V8_STUB:
        look->is.number = kind + 1; /* so for a builtin, the next kind: a regular expression */
        return true;
    default:
        return (look->is.number = v8_optimized_id(reader, &look->code));
    }
}

static char *name_stub(struct v8_reader *reader, const struct look *look)
{
    g_autofree char *pattern =
        look->is.kind == V8_REGEXP && look->is.number ? v8_text(reader, look->pattern) : NULL;
    if (look->is.kind == V8_REGEXP)
        return g_strjoin(": ", "RegExp", pattern, NULL);
    return g_strdup(v8_is_interpreter_copy(&reader->layout, &look->is)
                        ? "InterpreterEntryTrampoline"
                        : "wasm-stub");
}

static bool read_parts(struct v8_cache *cache, struct v8_reading *reading, const struct look *look,
                       struct v8_code *code)
{
    struct v8_reader *reader = reading->reader;
    enum v8_code_kind kind = code->is.kind;
    if (kind != V8_BYTECODE &&
        !(code->instructions = process_copy(reader->process, code->is.extent.start, code->exits)))
        return false;
    if (kind == V8_WASM)
        return v8_wasm_read(&cache->wasm, &look->wasm, code);
    if (kind == V8_MAGLEV || kind == V8_TURBOFAN)
        return v8_optimized_read(reading, &look->code, code);
    if (kind == V8_REGEXP || kind == V8_STUB) {
        code->module = v8_module_new((struct v8_function){name_stub(reader, look)}, TIER_UNKNOWN);
        return true;
    }
    struct v8_function function;
    if (!v8_function_read(reading, &look->function, &function))
        return false;
    code->module = v8_module_new(function, kind == V8_BYTECODE ? TIER_INTERPRETED : TIER_BASELINE);
    code->positions = kind == V8_BYTECODE ? v8_positions_of_bytecode(reader, &look->bytecode)
                                          : v8_positions_of_baseline(reader, &cache->sizes,
                                                                     &look->code, &look->bytecode);
    return true;
}

static struct v8_code *read_code(struct v8_cache *cache, const struct look *look)
{
    uint64_t size = look->is.extent.end - look->is.extent.start;
    struct v8_code *code = g_new(struct v8_code, 1);
    *code = (struct v8_code){look->is, NEVER_SEEN, .exits = size};
    struct v8_reading reading = {cache->heaps->reader, v8_heap_ref(look->is.heap)};
    bool has_read = size <= MAX_CODE && read_parts(cache, &reading, look, code);
    cache->bytes += reading.bytes;
    if (!has_read)
        g_clear_pointer(&code, free_code);
    return code;
}

static void remove_code(struct v8_cache *cache, struct range range)
{
    for (struct v8_code *old; (old = range_tree_first(cache->codes, range));) {
        cache->bytes -= old->bytes;
        range_tree_remove(cache->codes, old->is.extent);
        memset(cache->recent, 0, sizeof cache->recent);
    }
}

static void add_code(struct v8_cache *cache, struct v8_code *code)
{
    enum {
        OVERHEAD = 1024
    };
    remove_code(cache, code->is.extent);
    code->bytes = OVERHEAD + 2 * (code->is.extent.end - code->is.extent.start);
    cache->bytes += code->bytes;
    range_tree_insert(cache->codes, code);
}

static bool is_same(const struct v8_identity *one, const struct v8_identity *other)
{
    return one->extent.start == other->extent.start && one->extent.end == other->extent.end &&
           one->kind == other->kind && one->heap == other->heap && one->number == other->number;
}

/* What was read across the start or end of a collection may be half of one thing. */
static enum outcome conclude(struct v8_cache *cache, const struct look *look, struct moment moment,
                             struct v8_code **result)
{
    struct v8_code *known = code_at(cache, look->is.extent.start);
    struct v8_code *code = known && is_same(&known->is, &look->is) ? known : read_code(cache, look);
    bool is_steady = v8_heap_is_steady(look->is.heap, cache->heaps->reader);
    if (code && code != known && is_steady)
        add_code(cache, code);
    else if (code != known)
        g_clear_pointer(&code, free_code);
    *result = code;
    return code && seen_again(&code->seen, look->is.heap->since, moment) ? OUTCOME_OK
                                                                         : OUTCOME_CODE_CHANGED;
}

static bool find_large_code(struct v8_cache *cache, uint64_t pc, struct look *look)
{
    struct v8_reader *reader = cache->heaps->reader;
    uint64_t page = pc - pc % V8_PAGE_BYTES;
    for (int tries = 0; tries < LARGE_PAGE_TRIES && !look->is.heap; tries++)
        look->is.heap = v8_heaps_find(cache->heaps, page -= V8_PAGE_BYTES);
    return look->is.heap &&
           holds_pc(reader, find_stream(reader, look->is.heap, page + V8_PAGE_BYTES / 2), pc, look);
}

enum outcome v8_cache_read_code(struct v8_cache *cache, uint64_t pc, const struct v8_hints *hints,
                                struct moment moment, struct v8_code **code)
{
    CACHE_READS();
    struct v8_reader *reader = cache->heaps->reader;
    struct look look = {.is.heap = v8_heaps_find(cache->heaps, pc)};
    *code = NULL;
    if (look.is.heap) {
        if (!holds_pc(reader, find_stream(reader, look.is.heap, pc), pc, &look))
            return OUTCOME_CODE_CHANGED;
    } else if (v8_wasm_find(&cache->wasm, pc, hints, &look.is, &look.wasm)) {
        return conclude(cache, &look, moment, code);
    } else {
        look.is = (struct v8_identity){0};
        if (!find_large_code(cache, pc, &look)) {
            bool was_known = code_at(cache, pc);
            remove_code(cache, (struct range){pc, pc + 1});
            return was_known ? OUTCOME_CODE_CHANGED : OUTCOME_OK;
        }
    }
    return identify(reader, hints, &look) ? conclude(cache, &look, moment, code)
                                          : OUTCOME_CODE_CHANGED;
}

enum outcome v8_cache_read_bytecode(struct v8_cache *cache, uint64_t reference,
                                    const struct v8_hints *hints, struct moment moment,
                                    struct v8_code **code)
{
    CACHE_READS();
    struct v8_reader *reader = cache->heaps->reader;
    struct look look = {.bytecode = v8_object(reader, reference)};
    uint64_t start = v8_address(reference);
    look.is = (struct v8_identity){
        {start, start + reader->layout.bytecode_start + v8_length(&look.bytecode)},
        V8_BYTECODE,
        v8_heaps_find(cache->heaps, look.bytecode.address)};
    return look.bytecode.type == reader->layout.bytecode_type && look.is.heap &&
                   find_function(reader, hints, &look)
               ? conclude(cache, &look, moment, code)
               : OUTCOME_CODE_CHANGED;
}
