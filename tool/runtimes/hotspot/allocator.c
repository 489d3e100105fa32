/*
 * A thread allocates from a buffer of its own, its TLAB. When an object does not fit, the JVM tells
 * AllocTracer, whether or not anyone listens, and then either takes a new buffer or puts that one
 * object outside.
 */
#include "code/allocator.h"

#include "runtimes/hotspot/hotspot.h"

#define TRACER "_ZN11AllocTracer"

/* The two functions have had the same arguments, under other names. */
static const struct tracer {
    const char *new_buffer, *outside;
    bool needs_g1; /* under other collectors, the interpreter and C1 refill buffers themselves */
} tracers[] = {
    {TRACER "27send_allocation_in_new_tlabEP5KlassPP12HeapWordImplmmP10JavaThread",
     TRACER "28send_allocation_outside_tlabEP5KlassPP12HeapWordImplmP10JavaThread"},
    {TRACER "27send_allocation_in_new_tlabEP5KlassP8HeapWordmmP6Thread",
     TRACER "28send_allocation_outside_tlabEP5KlassP8HeapWordmP6Thread"},
    {TRACER "33send_allocation_in_new_tlab_eventE11KlassHandleP8HeapWordmmP6Thread",
     TRACER "34send_allocation_outside_tlab_eventE11KlassHandleP8HeapWordmP6Thread", true},
};

static const struct tracer *find_tracer(const struct source *source)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tracers); i++)
        if (source_symbol(source, tracers[i].outside))
            return &tracers[i];
    return NULL;
}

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
    struct hotspot *jvm = (struct hotspot *)source;
    const struct tracer *tracer = find_tracer(source);
    if (!tracer)
        return 0;
    if (tracer->needs_g1 && !hotspot_is_understood(jvm))
        return jvm->state == JVM_STARTING ? NOT_STARTED : 0;
    if (tracer->needs_g1 && !hotspot_flag(&jvm->vm, "UseG1GC")) {
        source_notice(source, "--alloc sees the heap of HotSpot %d only with -XX:+UseG1GC",
                      jvm->vm.version);
        return 0;
    }
    paths[0] =
        (struct slow_path){source_symbol(source, tracer->new_buffer), .bytes = new_buffer_bytes};
    paths[1] = (struct slow_path){source_symbol(source, tracer->outside), .bytes = outside_bytes};
    return paths[0].address ? 2 : 0;
}

static bool read_call(struct source *source, const struct snapshot *snapshot,
                      const struct stack *stack G_GNUC_UNUSED, struct allocated_object *object)
{
    const struct hotspot *jvm = (struct hotspot *)source;
    bool is_outside = snapshot->registers.value[REGISTER_PC] ==
                      source_symbol(source, find_tracer(source)->outside);
    object->size = is_outside ? ARGUMENT(snapshot, 3) : ARGUMENT(snapshot, 4);
    if (jvm->state == JVM_UNDERSTOOD)
        object->type = java_class_name(&jvm->vm, ARGUMENT(snapshot, 1));
    return true;
}

const struct allocator hotspot_allocator = {"Java's heap", find_paths, read_call};
