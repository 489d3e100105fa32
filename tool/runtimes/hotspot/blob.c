/*
 * The cache has a few heaps, each cut into segments. A map with a byte for each segment says how
 * far to hop back towards the start of its block, and a block holds one blob. Blobs are looked up
 * when a stack first holds them, so the cost does not depend on how many there are.
 */
#include "runtimes/hotspot/blob.h"

#include "base/ranges.h"
#include "runtimes/hotspot/flow.h"
#include "runtimes/hotspot/link.h"

#define COLLECTIONS "_ZN9CodeCache9_gc_epochE"
#define SWEEPS "_ZN14NMethodSweeper11_traversalsE"

enum {
    FIRST_GC_EPOCH = 2,
    MAX_SEGMENT_BITS = 16,
    FREE_SEGMENT = 0xff,
    MAP_WINDOW = 1024,
    MAX_FRAME_WORDS = 1 << 20,
};

static void free_blob(void *value)
{
    struct blob *blob = value;
    g_free(blob->name);
    g_clear_pointer(&blob->places, g_hash_table_unref);
    g_clear_pointer(&blob->nmethod.points, g_array_unref);
    g_clear_pointer(&blob->nmethod.flow, flow_free);
    g_free(blob);
}

void code_cache_init(struct code_cache *cache, const struct hotspot_vm *vm)
{
    /* Since JDK 20 the collector frees code. Before that, a thread of its own did. */
    struct epoch epoch = {source_symbol(vm->source, COLLECTIONS), FIRST_GC_EPOCH};
    if (!epoch.counter)
        epoch = (struct epoch){source_symbol(vm->source, SWEEPS)};
    *cache = (struct code_cache){vm, epoch, .blobs = range_tree_new(free_blob)};
}

bool code_cache_is_collected(const struct code_cache *cache)
{
    return source_symbol(cache->vm->source, COLLECTIONS);
}

void code_cache_watch_classes(struct code_cache *cache, const struct epoch *classes)
{
    if (source_symbol(cache->vm->source, SWEEPS))
        cache->epoch.other_counter = classes->counter;
}

void code_cache_clear(struct code_cache *cache)
{
    g_tree_unref(cache->blobs);
}

static bool find_first_segment(const struct hotspot_vm *vm, uint64_t map, uint64_t *segment)
{
    uint8_t window[MAP_WINDOW] = {0};
    for (uint64_t first = UINT64_MAX;;) {
        if (*segment < first) {
            first = *segment - MIN(*segment, sizeof window - 1);
            if (!process_read_all(hotspot_process(vm), map + first, window, *segment - first + 1))
                return false;
        }
        uint8_t hop = window[*segment - first];
        if (hop == 0 || hop == FREE_SEGMENT || hop > *segment)
            return hop == 0;
        *segment -= hop;
    }
}

/* Java 8 has one heap, and so no list of them and no bounds for all. */
static bool has_one_heap(const struct hotspot_vm *vm)
{
    return !vm->fields[VM_CODE_LOW].exists;
}

struct range code_cache_bounds(const struct hotspot_vm *vm)
{
    if (!has_one_heap(vm))
        return (struct range){hotspot_read(vm, 0, VM_CODE_LOW), hotspot_read(vm, 0, VM_CODE_HIGH)};
    uint64_t memory = hotspot_read(vm, 0, VM_CODE_HEAPS) + hotspot_offset(vm, HEAP_MEMORY);
    return (struct range){hotspot_read(vm, memory, SPACE_START),
                          hotspot_read(vm, memory, SPACE_END)};
}

static struct code_heap read_heap(const struct hotspot_vm *vm, uint64_t heap)
{
    uint64_t memory = heap + hotspot_offset(vm, HEAP_MEMORY);
    struct code_heap found = {
        {hotspot_read(vm, memory, SPACE_LOW), hotspot_read(vm, memory, SPACE_END)},
        hotspot_read(vm, heap, HEAP_SEGMENT_BITS),
        hotspot_read(vm, heap + hotspot_offset(vm, HEAP_SEGMENT_MAP), SPACE_LOW)};
    bool is_made = found.reserved.start && found.segment_bits && found.segment_map;
    return is_made && found.segment_bits <= MAX_SEGMENT_BITS ? found : (struct code_heap){0};
}

static void read_heaps(struct code_cache *cache)
{
    const struct hotspot_vm *vm = cache->vm;
    uint64_t heaps = hotspot_read(vm, 0, VM_CODE_HEAPS);
    if (has_one_heap(vm)) {
        cache->heaps[0] = read_heap(vm, heaps);
        return;
    }
    uint64_t list = hotspot_read(vm, heaps, ARRAY_DATA);
    uint64_t count = hotspot_read(vm, heaps, ARRAY_LENGTH);
    for (size_t i = 0; i < MIN(count, G_N_ELEMENTS(cache->heaps)); i++)
        cache->heaps[i] = read_heap(vm, hotspot_word(vm, list + i * WORD_SIZE));
}

static const struct code_heap *find_heap(const struct code_cache *cache, uint64_t address)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cache->heaps); i++)
        if (range_holds(cache->heaps[i].reserved, address))
            return &cache->heaps[i];
    return NULL;
}

/* The part of a heap that is only reserved cannot be read, so no block is found there. */
static uint64_t find_header(struct code_cache *cache, uint64_t address)
{
    const struct hotspot_vm *vm = cache->vm;
    if (!find_heap(cache, address))
        read_heaps(cache);
    const struct code_heap *heap = find_heap(cache, address);
    if (!heap)
        return 0;
    uint64_t segment = (address - heap->reserved.start) >> heap->segment_bits;
    if (!find_first_segment(vm, heap->segment_map, &segment))
        return 0;
    uint64_t block = heap->reserved.start + (segment << heap->segment_bits);
    return hotspot_read(vm, block, BLOCK_IS_USED) ? block + hotspot_offset(vm, SIZE_OF_BLOCK) : 0;
}

static enum blob_kind kind_of(const char *name)
{
    static const struct {
        const char *prefix;
        enum blob_kind kind;
    } kinds[] = {
        {"nmethod", BLOB_COMPILED},
        {"native nmethod", BLOB_NATIVE},
        {"Interpreter", BLOB_INTERPRETER},
        {"StubRoutines", BLOB_ROUTINES},
        {"native signature handlers", BLOB_ROUTINES},
        {"jni_fast_Get", BLOB_ROUTINES},
        {"upcall_stub", BLOB_ROUTINES},
        {"vtable chunks", BLOB_DISPATCH},
        {"InlineCacheBuffer", BLOB_DISPATCH},
        {"SafepointBlob", BLOB_TRAP},
        {"ExceptionBlob", BLOB_TRAP},
        {"DeoptimizationBlob", BLOB_DEOPTIMIZER},
        {"UncommonTrapBlob", BLOB_DEOPTIMIZER},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_str_has_prefix(name, kinds[i].prefix))
            return kinds[i].kind;
    return BLOB_STUB;
}

static struct nmethod read_nmethod(const struct hotspot_object *header)
{
    /* Newer versions keep an nmethod's tables outside the cache. */
    const struct hotspot_member *fields = header->vm->fields;
    uint64_t start = header->address, tables = start, variables = start;
    if (fields[NMETHOD_CONSTANT_DATA].exists)
        tables = hotspot_object_get(header, NMETHOD_CONSTANT_DATA);
    if (fields[BLOB_MUTABLE_DATA].exists)
        variables = hotspot_object_get(header, BLOB_MUTABLE_DATA);
    else if (fields[NMETHOD_CONSTANT_DATA].exists)
        variables = hotspot_object_locate(header, BLOB_DATA, start);
    uint64_t deopt = hotspot_object_locate(header, NMETHOD_DEOPT, start);
    /* Since 26, C2's code has no exception handler, and the other starts before its entry. */
    uint64_t handlers = hotspot_object_get(header, NMETHOD_HANDLERS) < 0
                            ? deopt - direct_call_size
                            : hotspot_object_locate(header, NMETHOD_HANDLERS, start);
    return (struct nmethod){
        .id = hotspot_object_get(header, NMETHOD_ID),
        .method = hotspot_object_get(header, NMETHOD_METHOD),
        .level = (int)hotspot_object_get(header, NMETHOD_LEVEL),
        .call_stubs = {hotspot_object_locate(header, NMETHOD_STUBS, start), handlers},
        .deopt_handlers = {deopt, hotspot_object_locate(header, NMETHOD_HANDLE_DEOPT, start)},
        .original_pc = (int32_t)hotspot_object_get(header, NMETHOD_ORIGINAL_PC),
        .point_table = {hotspot_object_locate(header, NMETHOD_POINTS, tables),
                        hotspot_object_locate(header, NMETHOD_POINTS_END, tables)},
        .scopes = hotspot_object_locate(header, NMETHOD_SCOPES, tables),
        .metadata = hotspot_object_locate(header, NMETHOD_METADATA, variables),
    };
}

static bool has_code_at(const struct blob *blob, uint64_t address)
{
    return blob && range_holds(blob->code, address);
}

static struct blob *read_blob(struct code_cache *cache, uint64_t address)
{
    CACHE_READS();
    const struct hotspot_vm *vm = cache->vm;
    struct hotspot_object header;
    uint64_t start = find_header(cache, address);
    if (!start || !hotspot_object_read(&header, vm, start))
        return NULL;
    int64_t frame_words = hotspot_object_get(&header, BLOB_FRAME_WORDS);
    struct blob blob = {
        .extent = {start, hotspot_object_locate(&header, BLOB_SIZE, start)},
        .code = {hotspot_object_locate(&header, BLOB_CODE, start),
                 hotspot_object_locate(&header, BLOB_DATA, start)},
        .frame_size = (int32_t)CLAMP(frame_words, 0, MAX_FRAME_WORDS) * WORD_SIZE,
        .seen = NEVER_SEEN,
    };
    bool is_sound =
        start < blob.code.start && has_code_at(&blob, address) && blob.code.end <= blob.extent.end;
    if (!is_sound || !(blob.name = hotspot_string(vm, hotspot_object_get(&header, BLOB_NAME))))
        return NULL;
    blob.kind = kind_of(blob.name);
    if (blob.kind == BLOB_COMPILED || blob.kind == BLOB_NATIVE)
        blob.nmethod = read_nmethod(&header);
    else
        blob.seen.first = 0; /* a stub never takes another's place in so short a time */
    return g_memdup2(&blob, sizeof blob);
}

/* No two compilations have the same id. */
static bool is_same_blob(const struct blob *one, const struct blob *other)
{
    return one->extent.start == other->extent.start && one->extent.end == other->extent.end &&
           one->nmethod.id == other->nmethod.id && strcmp(one->name, other->name) == 0;
}

static void add_blob(struct code_cache *cache, struct blob *blob)
{
    for (const struct blob *old; (old = range_tree_first(cache->blobs, blob->extent));) {
        range_tree_remove(cache->blobs, old->extent);
        memset(cache->recent, 0, sizeof cache->recent);
    }
    range_tree_insert(cache->blobs, blob);
}

bool blob_has_lost_method(const struct hotspot_vm *vm, const struct blob *blob)
{
    return (blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE) &&
           (!blob->nmethod.method ||
            (uint64_t)hotspot_read(vm, blob->extent.start, NMETHOD_METHOD) != blob->nmethod.method);
}

enum blob_kind code_cache_kind_at(struct code_cache *cache, uint64_t address)
{
    struct blob *blob = range_tree_first(cache->blobs, (struct range){address, address + 1});
    if (blob)
        return blob->kind;
    if (!(blob = read_blob(cache, address)))
        return BLOB_STUB;
    enum blob_kind kind = blob->kind;
    if (range_tree_first(cache->blobs, blob->extent))
        free_blob(blob);
    else
        range_tree_insert(cache->blobs, blob);
    return kind;
}

enum outcome code_cache_find(struct code_cache *cache, uint64_t address, struct moment moment,
                             struct blob **blob)
{
    *blob = range_tree_first(cache->blobs, (struct range){address, address + 1});
    if (has_code_at(*blob, address) && seen_in_epoch((*blob)->seen, cache->epoch.since, moment))
        return OUTCOME_OK;

    struct blob *current = read_blob(cache, address);
    if (!current)
        return moment.is_held || cache->epoch.since <= moment.time ? OUTCOME_UNKNOWN_CODE
                                                                   : OUTCOME_CODE_CHANGED;
    if (*blob && is_same_blob(*blob, current))
        free_blob(current);
    else
        add_blob(cache, *blob = current);
    return epoch_allows(&cache->epoch, cache->vm, &(*blob)->seen, moment) ? OUTCOME_OK
                                                                          : OUTCOME_CODE_CHANGED;
}
