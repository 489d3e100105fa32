/* The layout of one JVM's own structures, from the tables that it exports for debuggers. */
#pragma once

#include "base/cursor.h"
#include "code/source.h"

/* Those that are used: our name, then HotSpot's. Where versions differ, it has several. */
#define HOTSPOT_FIELDS(FIELD)                                                                      \
    FIELD(VM_MAJOR_VERSION, "Abstract_VM_Version::_vm_major_version")                              \
    FIELD(VM_CODE_HEAPS, "CodeCache::_heaps", "CodeCache::_heap")                                  \
    FIELD(VM_INTERPRETER, "AbstractInterpreter::_code")                                            \
    FIELD(VM_CALL_STUB_RETURN, "StubRoutines::_call_stub_return_address")                          \
    FIELD(ARRAY_LENGTH, "GrowableArrayBase::_len", "GenericGrowableArray::_len")                   \
    FIELD(ARRAY_DATA, "GrowableArray<int>::_data")                                                 \
    FIELD(SPACE_LOW, "VirtualSpace::_low")                                                         \
    FIELD(SPACE_START, "VirtualSpace::_low_boundary")                                              \
    FIELD(SPACE_END, "VirtualSpace::_high_boundary")                                               \
    FIELD(HEAP_MEMORY, "CodeHeap::_memory")                                                        \
    FIELD(HEAP_SEGMENT_MAP, "CodeHeap::_segmap")                                                   \
    FIELD(HEAP_SEGMENT_BITS, "CodeHeap::_log2_segment_size")                                       \
    FIELD(BLOCK_IS_USED, "HeapBlock::Header::_used")                                               \
    FIELD(SIZE_OF_BLOCK, "HeapBlock")                                                              \
    FIELD(BLOB_NAME, "CodeBlob::_name")                                                            \
    FIELD(BLOB_SIZE, "CodeBlob::_size")                                                            \
    FIELD(BLOB_CODE, "CodeBlob::_code_begin", "CodeBlob::_code_offset")                            \
    FIELD(BLOB_DATA, "CodeBlob::_data_offset")                                                     \
    FIELD(BLOB_FRAME_WORDS, "CodeBlob::_frame_size")                                               \
    FIELD(NMETHOD_METHOD, "CompiledMethod::_method", "nmethod::_method")                           \
    FIELD(NMETHOD_ID, "nmethod::_compile_id")                                                      \
    FIELD(NMETHOD_LEVEL, "nmethod::_comp_level")                                                   \
    FIELD(NMETHOD_STUBS, "nmethod::_stub_offset")                                                  \
    FIELD(NMETHOD_HANDLERS, "nmethod::_exception_offset")                                          \
    FIELD(NMETHOD_DEOPT, "CompiledMethod::_deopt_handler_begin", "nmethod::_deopt_handler_offset", \
          "nmethod::_deopt_handler_entry_offset", "nmethod::_deoptimize_offset")                   \
    FIELD(NMETHOD_ORIGINAL_PC, "nmethod::_orig_pc_offset")                                         \
    FIELD(NMETHOD_POINTS, "nmethod::_scopes_pcs_offset")                                           \
    FIELD(NMETHOD_POINTS_END, "nmethod::_dependencies_offset", "nmethod::_scopes_data_offset")     \
    FIELD(NMETHOD_SCOPES, "CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_offset")    \
    FIELD(NMETHOD_METADATA, "nmethod::_metadata_offset", "CodeBlob::_relocation_size")             \
    FIELD(POINT_PC, "PcDesc::_pc_offset")                                                          \
    FIELD(POINT_SCOPE, "PcDesc::_scope_decode_offset")                                             \
    FIELD(SIZE_OF_POINT, "PcDesc")                                                                 \
    FIELD(QUEUE_BUFFER, "StubQueue::_stub_buffer")                                                 \
    FIELD(QUEUE_END, "StubQueue::_queue_end")                                                      \
    FIELD(CODELET_SIZE, "InterpreterCodelet::_size")                                               \
    FIELD(CODELET_NAME, "InterpreterCodelet::_description")                                        \
    FIELD(SIZE_OF_CODELET, "InterpreterCodelet")                                                   \
    FIELD(METHOD_BODY, "Method::_constMethod")                                                     \
    FIELD(BODY_POOL, "ConstMethod::_constants")                                                    \
    FIELD(BODY_WORDS, "ConstMethod::_constMethod_size")                                            \
    FIELD(BODY_FLAGS, "ConstMethod::_flags", "ConstMethod::_flags._flags")                         \
    FIELD(BODY_CODE_SIZE, "ConstMethod::_code_size")                                               \
    FIELD(BODY_NAME, "ConstMethod::_name_index")                                                   \
    FIELD(SIZE_OF_BODY, "ConstMethod")                                                             \
    FIELD(POOL_CLASS, "ConstantPool::_pool_holder")                                                \
    FIELD(POOL_LENGTH, "ConstantPool::_length")                                                    \
    FIELD(SIZE_OF_POOL, "ConstantPool")                                                            \
    FIELD(CLASS_NAME, "Klass::_name")                                                              \
    FIELD(SYMBOL_LENGTH, "Symbol::_length")                                                        \
    FIELD(SYMBOL_TEXT, "Symbol::_body")                                                            \
    /* From here on, only some versions have them. */                                              \
    FIELD(NMETHOD_CONSTANT_DATA, "nmethod::_immutable_data")                                       \
    FIELD(NMETHOD_HANDLE_DEOPT, "CompiledMethod::_deopt_mh_handler_begin",                         \
          "nmethod::_deopt_mh_handler_offset", "nmethod::_deoptimize_mh_offset")                   \
    FIELD(VM_CODE_LOW, "CodeCache::_low_bound")                                                    \
    FIELD(VM_CODE_HIGH, "CodeCache::_high_bound")                                                  \
    FIELD(POOL_FILE, "ConstantPool::_source_file_name_index")                                      \
    FIELD(CLASS_FILE, "InstanceKlass::_source_file_name_index")                                    \
    FIELD(POOL_CACHE, "ConstantPool::_cache")                                                      \
    FIELD(POOL_CLASSES, "ConstantPool::_resolved_klasses")                                         \
    FIELD(SIZE_OF_CACHE, "ConstantPoolCache")                                                      \
    FIELD(CACHE_CALLS, "ConstantPoolCache::_resolved_method_entries")                              \
    FIELD(CALLS_DATA, "Array<ResolvedMethodEntry>::_data")                                         \
    FIELD(SIZE_OF_CALL, "ResolvedMethodEntry", "ConstantPoolCacheEntry")                           \
    FIELD(CALL_POOL_INDEX, "ResolvedMethodEntry::_cpool_index",                                    \
          "ConstantPoolCacheEntry::_indices")                                                      \
    FIELD(POINTERS_LENGTH, "Array<Klass*>::_length")                                               \
    FIELD(POINTERS_DATA, "Array<Klass*>::_data")                                                   \
    FIELD(CLASS_METHODS, "InstanceKlass::_methods")                                                \
    FIELD(CLASS_SUPER, "Klass::_super")                                                            \
    FIELD(CLASS_SUBCLASS, "Klass::_subklass")                                                      \
    FIELD(BODY_SIGNATURE, "ConstMethod::_signature_index")                                         \
    FIELD(VM_SECURITY_VERSION, "Abstract_VM_Version::_vm_security_version")                        \
    FIELD(BLOB_MUTABLE_DATA, "CodeBlob::_mutable_data")                                            \
    FIELD(VM_REFERENCE_BASE, "CompressedOops::_base", "CompressedOops::_narrow_oop._base",         \
          "Universe::_narrow_oop._base")                                                           \
    FIELD(VM_REFERENCE_SHIFT, "CompressedOops::_shift", "CompressedOops::_narrow_oop._shift",      \
          "Universe::_narrow_oop._shift")                                                          \
    FIELD(VM_COUNTERS, "PerfMemory::_prologue")                                                    \
    FIELD(VM_THREADS, "ThreadsSMRSupport::_java_thread_list")                                      \
    FIELD(LIST_LENGTH, "ThreadsList::_length")                                                     \
    FIELD(LIST_THREADS, "ThreadsList::_threads")                                                   \
    FIELD(VM_OBJECTS, "Universe::_collectedHeap")                                                  \
    FIELD(OBJECTS_ARE_MOVING, "CollectedHeap::_is_stw_gc_active", "CollectedHeap::_is_gc_active")  \
    FIELD(OBJECTS_COLLECTIONS, "CollectedHeap::_total_collections")                                \
    FIELD(VM_LOADERS, "ClassLoaderDataGraph::_head")                                               \
    FIELD(LOADER_NEXT, "ClassLoaderData::_next")                                                   \
    FIELD(LOADER_CLASSES, "ClassLoaderData::_klasses")                                             \
    FIELD(CLASS_NEXT, "Klass::_next_link")                                                         \
    FIELD(CLASS_MIRROR, "Klass::_java_mirror")                                                     \
    FIELD(CLASS_POOL, "InstanceKlass::_constants")                                                 \
    FIELD(CLASS_FIELDS, "InstanceKlass::_fieldinfo_stream")                                        \
    FIELD(VM_CLASS_BASE, "CompressedKlassPointers::_base",                                         \
          "CompressedKlassPointers::_narrow_klass._base")                                          \
    FIELD(VM_CLASS_SHIFT, "CompressedKlassPointers::_shift",                                       \
          "CompressedKlassPointers::_narrow_klass._shift")                                         \
    FIELD(Z_HEAP, "ZCollectedHeap::_heap")                                                         \
    FIELD(Z_PAGES, "ZHeap::_page_table")                                                           \
    FIELD(Z_TABLE_DATA, "ZGranuleMapForForwarding::_map")                                          \
    FIELD(Z_FORWARDING_START, "ZForwarding::_virtual")                                             \
    FIELD(Z_FORWARDING_SHIFT, "ZForwarding::_object_alignment_shift")                              \
    FIELD(Z_FORWARDING_LENGTH, "ZForwarding::_entries")                                            \
    FIELD(Z_FORWARDING_USERS, "ZForwarding::_ref_count")                                           \
    FIELD(SIZE_OF_Z_FORWARDING, "ZForwarding")                                                     \
    /* The ZGC without generations went by X while there were both. */                             \
    FIELD(X_HEAP, "XCollectedHeap::_heap", "ZCollectedHeap::_heap")                                \
    FIELD(X_TABLE, "XHeap::_forwarding_table", "ZHeap::_forwarding_table")                         \
    FIELD(X_FORWARDING_USERS, "XForwarding::_ref_count", "ZForwarding::_ref_count")                \
    FIELD(SIZE_OF_X_FORWARDING, "XForwarding", "ZForwarding")                                      \
    FIELD(VM_FIRST_THREAD, "Threads::_thread_list")                                                \
    FIELD(THREAD_NEXT, "JavaThread::_next")                                                        \
    FIELD(THREAD_OBJECT, "JavaThread::_threadObj")                                                 \
    FIELD(THREAD_STACK_BASE, "JavaThread::_stack_base")                                            \
    FIELD(THREAD_STACK_SIZE, "JavaThread::_stack_size")

enum hotspot_field {
#define OUR_NAME(name, ...) name,
    HOTSPOT_FIELDS(OUR_NAME)
#undef OUR_NAME
    HOTSPOT_FIELD_COUNT,
    FIRST_OPTIONAL_FIELD = NMETHOD_CONSTANT_DATA,
};

enum {
    NEWEST_TESTED_JAVA = 27,
    MAX_JAVA_VERSION = 999,
};

struct hotspot_vm {
    struct source *source;
    int version;
    struct hotspot_member {
        uint64_t offset; /* or the address of a static member, or the size of a type */
        uint8_t size;    /* 0 unless it is a number or a pointer */
        bool is_signed, exists;
        uint8_t choice; /* which of its names it has here */
    } fields[HOTSPOT_FIELD_COUNT];
};

/* Leaves the version 0 if the tables are empty, as they are until the library is initialised. */
void hotspot_vm_read(struct hotspot_vm *vm);

/* False, after a notice, unless this is a version that is understood. */
bool hotspot_vm_check(const struct hotspot_vm *vm);

/* Tells the user why this JVM is left to the general sources. */
void hotspot_vm_refuse(const struct hotspot_vm *vm, const char *fault);

static inline const struct process *hotspot_process(const struct hotspot_vm *vm)
{
    return source_process(vm->source);
}

static inline uint64_t hotspot_offset(const struct hotspot_vm *vm, enum hotspot_field field)
{
    return vm->fields[field].offset;
}

/* A field of the object at an address, which is 0 for a static one. 0 if it cannot be read. */
int64_t hotspot_read(const struct hotspot_vm *vm, uint64_t object, enum hotspot_field field);

/* A word, or 0. */
uint64_t hotspot_word(const struct hotspot_vm *vm, uint64_t address);

/* One of its Boolean options. False if libjvm.so has no symbol for it. */
bool hotspot_flag(const struct hotspot_vm *vm, const char *name);

/* A short C string, or NULL. */
char *hotspot_string(const struct hotspot_vm *vm, uint64_t address);

/* The start of an object, copied so that several of its fields cost one read. */
struct hotspot_object {
    const struct hotspot_vm *vm;
    uint64_t address;
    size_t size;
    uint8_t bytes[512];
};

bool hotspot_object_read(struct hotspot_object *object, const struct hotspot_vm *vm,
                         uint64_t address);
int64_t hotspot_object_get(const struct hotspot_object *object, enum hotspot_field field);

/* Where a field points, whether this version keeps it as an address or as an offset from `base`. */
uint64_t hotspot_object_locate(const struct hotspot_object *object, enum hotspot_field field,
                               uint64_t base);

/* A number in one of HotSpot's compressed tables. */
uint32_t hotspot_number(const struct hotspot_vm *vm, struct cursor *table);
