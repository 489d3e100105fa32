#include "runtimes/hotspot/place.h"

#include "runtimes/hotspot/frames.h"
#include "runtimes/hotspot/loops.h"

#define UNIDENTIFIED_LOOP "[unidentified loop]"

enum {
    FULL_OPTIMIZATION = 4, /* the compilation levels below it are C1's */
};

/* One pc in a blob, with a way to read the instructions there and no others. */
struct inquiry {
    struct code_reader reader;
    struct hotspot *jvm;
    struct blob *blob;
    site_key key;
    uint64_t pc;
    struct moment moment;
};

static size_t read_code(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct inquiry *inquiry = context;
    struct range code = inquiry->blob->code;
    if (!range_holds(code, address))
        return 0;
    return process_read(hotspot_process(&inquiry->jvm->vm), address, bytes,
                        MIN(size, code.end - address));
}

static void show_stub(struct hotspot *jvm, const char *name, struct place *place)
{
    place->tier = TIER_UNKNOWN;
    place->frame =
        hotspot_frames_add(jvm->frames[TIER_UNKNOWN], &(struct source_line){(char *)name}, 1);
}

static enum outcome show_scopes(const struct inquiry *inquiry, const struct scopes *scopes,
                                const char *leaf, struct place *place)
{
    struct hotspot *jvm = inquiry->jvm;
    /* The nmethod was there at the sample and still is, and it keeps its methods alive. */
    struct moment moment = {inquiry->moment.time, .is_held = true};
    g_autoptr(GArray) lines = source_lines_new();
    for (size_t i = 0; i < scopes->count; i++) {
        struct java_method *method;
        if (java_methods_find(&jvm->methods, scopes->at[i].method, moment, &method) != OUTCOME_OK)
            return OUTCOME_UNKNOWN_CODE;
        struct source_line line = java_method_line(&jvm->vm, method, scopes->at[i].bytecode);
        g_array_append_val(
            lines, ((struct source_line){g_strdup(line.function), g_strdup(line.file), line.line,
                                         .parameters = g_strdup(line.parameters)}));
    }
    if (leaf)
        g_array_append_val(lines, ((struct source_line){g_strdup(leaf)}));
    place->frame =
        hotspot_frames_add(jvm->frames[place->tier], (struct source_line *)lines->data, lines->len);
    return OUTCOME_OK;
}

static enum outcome describe_compiled(const struct inquiry *inquiry, struct place *place)
{
    const struct hotspot_vm *vm = &inquiry->jvm->vm;
    struct blob *blob = inquiry->blob;
    const struct nmethod *nmethod = &blob->nmethod;
    uint64_t pc = inquiry->pc;
    struct next_point point = {pc, .is_near = true};
    if (pc == nmethod->deopt_handlers[0] || pc == nmethod->deopt_handlers[1]) {
        place->original_pc = (struct spot){true, true, REGISTER_SP, nmethod->original_pc};
        return OUTCOME_OK;
    }
    if (!scopes_prepare(vm, blob))
        return OUTCOME_UNKNOWN_CODE;

    bool is_return = key_is_return(inquiry->key);
    place->resumes_method = is_return && scopes_has_point(blob, pc);
    if (place->resumes_method || pc >= nmethod->call_stubs.end) {
        if (is_return || pc == nmethod->call_stubs.end)
            place->link = link_of_sized_frame(blob->frame_size);
    } else if (pc >= nmethod->call_stubs.start && !is_return) {
        place->link = link_of_sized_frame(0);
        show_stub(inquiry->jvm, "static call stub", place);
        return OUTCOME_OK;
    } else if (!link_of_compiled_code(&inquiry->reader, blob, pc, &place->link, &point)) {
        return OUTCOME_UNKNOWN_CODE;
    }
    place->tier = nmethod->level >= FULL_OPTIMIZATION ? TIER_OPTIMIZED : TIER_BASELINE;
    struct scopes scopes;
    bool may_loop = place->tier == TIER_OPTIMIZED && !is_return;
    enum loop_owner owner =
        may_loop ? loops_identify(&inquiry->jvm->cache, blob, pc, &scopes) : LOOP_NONE;
    if (owner == LOOP_NONE && !(scopes_read(vm, blob, point.pc, &scopes) &&
                                (point.is_near || scopes_keep_since(vm, blob, pc, &scopes))))
        return OUTCOME_UNKNOWN_CODE;
    return show_scopes(inquiry, &scopes, owner == LOOP_UNIDENTIFIED ? UNIDENTIFIED_LOOP : NULL,
                       place);
}

static void follow_from_entrance(const struct inquiry *inquiry, struct range code,
                                 enum entrance entrance, struct place *place)
{
    if (!link_from_entrance(&inquiry->reader, code, entrance, inquiry->pc, &place->link))
        place->link = (struct link){0};
}

static enum outcome describe_native(const struct inquiry *inquiry, struct place *place)
{
    const struct blob *blob = inquiry->blob;
    struct scopes scopes = {1, {{blob->nmethod.method, NO_BYTECODE}}};
    struct java_method *method;
    enum outcome outcome = java_methods_find(&inquiry->jvm->methods, blob->nmethod.method,
                                             (struct moment){inquiry->moment.time, true}, &method);
    if (outcome != OUTCOME_OK)
        return outcome;
    /* These two have no native code: they are written by hand, and the second calls Java. */
    place->is_yielding = strcmp(method->name, "jdk.internal.vm.Continuation.doYield") == 0;
    place->resumes_method = place->follows_call &&
                            strcmp(method->name, "jdk.internal.vm.Continuation.enterSpecial") == 0;
    if (place->resumes_method)
        place->link = link_of_sized_frame(blob->frame_size);
    else
        follow_from_entrance(inquiry, blob->code, ENTRANCE_CALL, place);
    place->link.inferred = place->link.sp.offset != blob->frame_size;
    return show_scopes(inquiry, &scopes, NULL, place);
}

static enum outcome describe_interpreter(const struct inquiry *inquiry, struct place *place)
{
    const struct piece *codelet = pieces_find(&inquiry->jvm->pieces, inquiry->pc);
    if (!codelet)
        return OUTCOME_UNKNOWN_CODE;
    bool builds_frame = strstr(codelet->name, "method entry point");
    place->resumes_method =
        strstr(codelet->name, "return entry") || strstr(codelet->name, "deoptimization entry");
    if (place->resumes_method)
        place->link = link_of_interpreted_frame();
    else
        follow_from_entrance(inquiry, codelet->code,
                             builds_frame ? ENTRANCE_METHOD : ENTRANCE_BYTECODE, place);
    show_stub(inquiry->jvm, inquiry->blob->name, place);
    return OUTCOME_OK;
}

static void describe_routine(const struct inquiry *inquiry, struct place *place)
{
    struct hotspot *jvm = inquiry->jvm;
    const struct piece *routine = pieces_find(&jvm->pieces, key_address(inquiry->key));
    bool is_upcall = g_str_has_prefix(inquiry->blob->name, "upcall_stub");
    show_stub(jvm, routine ? routine->name : inquiry->blob->name, place);

    place->resumes_method = is_upcall && place->follows_call;
    if (inquiry->pc == (uint64_t)hotspot_read(&jvm->vm, 0, VM_CALL_STUB_RETURN)) {
        place->resumes_method = true;
        place->link = link_of_call_stub();
    } else if (key_is_return(inquiry->key) && inquiry->pc == continuation_barrier(&jvm->vm)) {
        place->is_barrier = true;
    } else if (routine && continuation_is_thawed_by(routine->name)) {
        place->is_thawing = true;
    } else if (!infer_from_return(&inquiry->reader, inquiry->pc, key_is_return(inquiry->key),
                                  &place->rule, &(struct range){0}) &&
               routine) {
        follow_from_entrance(inquiry, routine->code, ENTRANCE_CALL, place);
    }
}

static enum outcome describe(const struct inquiry *inquiry, struct place *place)
{
    CACHE_READS();
    const struct blob *blob = inquiry->blob;
    bool is_return = key_is_return(inquiry->key);
    *place = (struct place){
        .kind = blob->kind,
        .follows_call = is_return && arch_follows_call(&inquiry->reader, inquiry->pc),
        .rewrites_stack = blob->kind == BLOB_DEOPTIMIZER || strcasestr(blob->name, "exception"),
    };
    switch (blob->kind) {
    case BLOB_COMPILED:
        return describe_compiled(inquiry, place);
    case BLOB_NATIVE:
        return describe_native(inquiry, place);
    case BLOB_INTERPRETER:
        return describe_interpreter(inquiry, place);
    case BLOB_ROUTINES:
        describe_routine(inquiry, place);
        return OUTCOME_OK;
    case BLOB_DISPATCH:
        place->link = link_of_sized_frame(0);
        break;
    case BLOB_TRAP:
    case BLOB_DEOPTIMIZER:
        if (is_return)
            place->link = link_of_sized_frame(blob->frame_size);
        break;
    case BLOB_STUB:
        follow_from_entrance(inquiry, blob->code, ENTRANCE_CALL, place);
        break;
    }
    show_stub(inquiry->jvm, blob->name, place);
    return OUTCOME_OK;
}

static enum outcome find_in_blob(struct hotspot *jvm, struct blob *blob, site_key key,
                                 struct moment moment, const struct place **place)
{
    if (!blob->places)
        blob->places = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if ((*place = g_hash_table_lookup(blob->places, GSIZE_TO_POINTER(key))))
        return OUTCOME_OK;

    struct inquiry inquiry = {{read_code, &inquiry}, jvm, blob, key, key_pc(key), moment};
    g_autofree struct place *found = g_new(struct place, 1);
    enum outcome outcome = describe(&inquiry, found);
    if (blob_has_lost_method(&jvm->vm, blob))
        return OUTCOME_CODE_CHANGED;
    if (outcome != OUTCOME_OK)
        return outcome;
    *place = found;
    g_hash_table_insert(blob->places, GSIZE_TO_POINTER(key), g_steal_pointer(&found));
    return OUTCOME_OK;
}

enum outcome hotspot_find_place(struct hotspot *jvm, site_key key, struct moment moment,
                                const struct place **place)
{
    struct code_cache *cache = &jvm->cache;
    struct recent_place *recent = &cache->recent[key % G_N_ELEMENTS(cache->recent)];
    if (recent->blob && recent->key == key &&
        seen_in_epoch(recent->blob->seen, cache->epoch.since, moment)) {
        *place = recent->place;
        return OUTCOME_OK;
    }
    struct blob *blob;
    enum outcome outcome = code_cache_find(cache, key_address(key), moment, &blob);
    if (outcome == OUTCOME_OK)
        outcome = find_in_blob(jvm, blob, key, moment, place);
    if (outcome == OUTCOME_OK)
        *recent = (struct recent_place){key, blob, *place};
    return outcome;
}

uint64_t hotspot_interpreted_frame(struct hotspot *jvm, struct java_method *method,
                                   uint64_t bytecode)
{
    int32_t index = bytecode ? (int32_t)(bytecode - method->bytecodes.start) : NO_BYTECODE;
    void *frame;
    if (!method->frames)
        method->frames = g_hash_table_new(NULL, NULL);
    if (!g_hash_table_lookup_extended(method->frames, GINT_TO_POINTER(index), NULL, &frame)) {
        struct source_line line = java_method_line(&jvm->vm, method, index);
        frame = GSIZE_TO_POINTER(hotspot_frames_add(jvm->frames[TIER_INTERPRETED], &line, 1));
        g_hash_table_insert(method->frames, GINT_TO_POINTER(index), frame);
    }
    return GPOINTER_TO_SIZE(frame);
}
