/*
 * Most objects go to the young generation, which takes a page at a time. Those from a place whose
 * objects have tended to survive go to a stretch of the old one, and a large one gets its own page.
 * V8 is told an object's type only afterwards.
 */
#include "code/allocator.h"

#include "runtimes/v8/v8.h"

#define INTERNAL "_ZN2v88internal"
#define LARGE \
    INTERNAL "15MemoryAllocator17AllocateLargePageEPNS0_16LargeObjectSpaceEmNS0_13ExecutabilityE"
#define ENSURE "16EnsureAllocationEiNS0_19AllocationAlignmentENS0_16AllocationOriginEPi"
#define COLLECTOR INTERNAL "4Heap24PerformGarbageCollectionENS0_16GarbageCollectorE"

/* Each as the versions spell it. */
static const char *const young_names[] =
    {/* callers first, since they may inline the others */
     INTERNAL "17SemiSpaceNewSpace8AllocateEiNS0_19AllocationAlignmentE",
     INTERNAL "17SemiSpaceNewSpace" ENSURE,
     INTERNAL "8NewSpace" ENSURE,
     INTERNAL "17SemiSpaceNewSpace12AddFreshPageEv",
     INTERNAL "8NewSpace12AddFreshPageEv",
     INTERNAL "9SemiSpace11AdvancePageEm",
     NULL};
static const char *const large_names[] = {LARGE, LARGE "NS0_14AllocationHintE", NULL};
static const char *const old_names[] = {INTERNAL
                                        "25PagedSpaceAllocatorPolicy23SetLinearAllocationAreaEmmm",
                                        INTERNAL "14PagedSpaceBase23SetLinearAllocationAreaEmmm",
                                        INTERNAL "10PagedSpace23SetLinearAllocationAreaEmm", NULL};
static const char *const collector_names[] = {
    COLLECTOR "NS0_23GarbageCollectionReasonEPKc",
    COLLECTOR "NS0_23GarbageCollectionReasonEPKcNS_15GCCallbackFlagsE", NULL};

static uint64_t find(const struct source *source, const char *const *names)
{
    uint64_t address = 0;
    for (; !address && *names; names++)
        address = source_symbol(source, *names);
    return address;
}

/* In the library. */
static struct range extent_of(const struct source *source, uint64_t function)
{
    struct range extent = {0};
    if (function)
        module_function(source->library->module, function - source->library->bias, &extent);
    return extent;
}

/* Where a page is added to the capacity in use. An attempt that fails, and is repeated, is not. */
static uint64_t find_page_turn(const struct source *source)
{
    struct module *library = source->library->module;
    for (const char *const *name = young_names; *name; name++) {
        struct range function = extent_of(source, source_symbol(source, *name));
        uint64_t turn = arch_find_addition(&(struct code_reader){library->ops->read, library},
                                           function.start, function.end, V8_PAGE_BYTES);
        if (turn)
            return turn + source->library->bias;
    }
    return 0;
}

static uint64_t young_bytes(const struct slow_call *call G_GNUC_UNUSED)
{
    return V8_PAGE_BYTES;
}

static uint64_t old_bytes(const struct slow_call *call)
{
    return MIN(ARGUMENT(call->snapshot, 3) - ARGUMENT(call->snapshot, 2), V8_PAGE_BYTES);
}

static int find_paths(struct source *source, struct slow_path *paths)
{
    paths[0] = (struct slow_path){find_page_turn(source), .bytes = young_bytes};
    /* The last page is followed by no other, but by a collection. */
    paths[1] = (struct slow_path){find(source, collector_names), .bytes = young_bytes};
    paths[2] =
        (struct slow_path){find(source, large_names), slow_call_operand, REGISTER_ARGUMENT_3};
    paths[3] = (struct slow_path){find(source, old_names), .bytes = old_bytes};
    return paths[0].address && paths[1].address && paths[2].address ? 3 + (paths[3].address != 0)
                                                                    : 0;
}

/* The collector takes the same paths, to move what survives. */
static bool read_call(struct source *source, const struct snapshot *snapshot,
                      const struct stack *stack, struct allocated_object *object)
{
    uint64_t pc = snapshot->registers.value[REGISTER_PC], collector = find(source, collector_names);
    struct range collecting = extent_of(source, collector);
    for (const struct location *frame = stack->frames + 1; frame < stack->frames + stack->depth;
         frame++)
        if (frame->module == source->library->module && range_holds(collecting, frame->address))
            return false;
    if (pc == find(source, large_names))
        object->size = ARGUMENT(snapshot, 3);
    return pc != collector || stack_has_language(stack); /* or else it is one in idle time */
}

const struct allocator v8_allocator = {"JavaScript's heap", find_paths, read_call,
                                       .shuns_helpers = true};
