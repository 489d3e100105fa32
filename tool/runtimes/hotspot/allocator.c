/*
 * A thread allocates from a buffer of its own, its TLAB. When an object does not fit, the JVM tells
 * AllocTracer, whether or not anyone listens, and then either takes a new buffer or puts that one
 * object outside.
 */
#include "code/allocator.h"

#include "runtimes/hotspot/hotspot.h"

#define TRACER "_ZN11AllocTracer"
#define NEW_BUFFER TRACER "27send_allocation_in_new_tlabEP5KlassPP12HeapWordImplmmP10JavaThread"
#define OUTSIDE TRACER "28send_allocation_outside_tlabEP5KlassPP12HeapWordImplmP10JavaThread"

/* A buffer counts once it is full, so that a thread which hardly uses one is not charged for it. */
static uint64_t new_buffer_bytes(const struct slow_call *call)
{
    uint64_t filled = *call->carried;
    *call->carried = ARGUMENT(call->snapshot, 3);
    return filled;
}

/*
 * The first object that does not fit stands for the buffer so far, as its chance to be that one
 * goes by its size. It leaves room, on average half of itself, for smaller ones.
 */
static uint64_t outside_bytes(const struct slow_call *call)
{
    uint64_t size = ARGUMENT(call->snapshot, 3);
    uint64_t filled = size < *call->carried ? *call->carried - size / 2 : 0;
    *call->carried -= filled;
    return size + filled;
}

static int find_paths(struct source *source, struct slow_path *paths)
{
    paths[0] = (struct slow_path){source_symbol(source, NEW_BUFFER), .bytes = new_buffer_bytes};
    paths[1] = (struct slow_path){source_symbol(source, OUTSIDE), .bytes = outside_bytes};
    return paths[0].address && paths[1].address ? 2 : 0;
}

static bool read_call(struct source *source, const struct snapshot *snapshot,
                      const struct stack *stack G_GNUC_UNUSED, struct allocated_object *object)
{
    const struct hotspot *jvm = (struct hotspot *)source;
    bool is_outside = snapshot->registers.value[REGISTER_PC] == source_symbol(source, OUTSIDE);
    object->size = is_outside ? ARGUMENT(snapshot, 3) : ARGUMENT(snapshot, 4);
    if (jvm->state == JVM_UNDERSTOOD)
        object->type = java_class_name(&jvm->vm, ARGUMENT(snapshot, 1));
    return true;
}

const struct allocator hotspot_allocator = {"Java's heap", find_paths, read_call};
