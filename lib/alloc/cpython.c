/*
 * CPython's small objects come from pymalloc's arenas, and so never reach malloc(). Its allocators
 * are wrapped through the hooks that tracemalloc uses, before it starts. What pymalloc passes on
 * is left for malloc() to count.
 */
#include "alloc/sampler.h"

#define OPTIONAL __attribute__((weak))

enum {
    DOMAIN_RAW,
    DOMAIN_MEM,
    DOMAIN_OBJECT,
    LARGEST_SMALL = 512,
    FIRST_VERSION = 0x030b,
    LAST_VERSION = 0x030d,
};

/* PyMemAllocatorEx. */
struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *address, size_t size);
    void (*free)(void *context, void *address);
};

extern OPTIONAL const unsigned long Py_Version;
OPTIONAL void PyMem_GetAllocator(int domain, struct allocator *allocator);
OPTIONAL void PyMem_SetAllocator(int domain, struct allocator *allocator);

static struct allocator pymalloc;

static bool is_small(size_t size)
{
    return size - 1 < LARGEST_SMALL;
}

OUT_OF_LINE void *sample_object_malloc(void *context, size_t size)
{
    return usp_sample_allocation(pymalloc.malloc(context, size), size, ENTRY_OBJECT_MALLOC, CALLER);
}

static void *object_malloc(void *context, size_t size)
{
    return USP_UNLIKELY(!is_small(size)) || sampler_passes(size)
               ? pymalloc.malloc(context, size)
               : sample_object_malloc(context, size);
}

static void *object_calloc(void *context, size_t count, size_t size)
{
    size_t total = product_of(count, size);
    if (!is_small(total) || sampler_passes(total))
        return pymalloc.calloc(context, count, size);
    return usp_sample_allocation(pymalloc.calloc(context, count, size), total, ENTRY_OBJECT_CALLOC,
                                 CALLER);
}

/* A block that was ever large stays with realloc(), which then moves the countdown. */
static void *object_realloc(void *context, void *old, size_t size)
{
    uint32_t detached = sampler_may_watch(old) ? usp_sample_detach(old) : 0;
    size_t before = usp_countdown;
    void *address = pymalloc.realloc(context, old, size);
    if (detached)
        usp_sample_settle(detached, old, address);
    if (!is_small(size) || usp_countdown != before || sampler_passes(size))
        return address;
    return usp_sample_allocation(address, size, ENTRY_OBJECT_REALLOC, CALLER);
}

OUT_OF_LINE void sample_object_free(void *context, void *address)
{
    usp_sample_release(address);
    pymalloc.free(context, address);
}

static void object_free(void *context, void *address)
{
    if (sampler_may_watch(address))
        sample_object_free(context, address);
    else
        pymalloc.free(context, address);
}

void usp_cpython_start(void)
{
    if (!&Py_Version || Py_Version >> 16 < FIRST_VERSION || Py_Version >> 16 > LAST_VERSION ||
        !PyMem_GetAllocator || !PyMem_SetAllocator)
        return;
    struct allocator raw, mem;
    PyMem_GetAllocator(DOMAIN_RAW, &raw);
    PyMem_GetAllocator(DOMAIN_MEM, &mem);
    PyMem_GetAllocator(DOMAIN_OBJECT, &pymalloc);
    /* A build without pymalloc, one for debugging or a free-threaded one. */
    if (pymalloc.malloc == raw.malloc || pymalloc.malloc != mem.malloc || pymalloc.context)
        return;
    struct allocator ours = {NULL, object_malloc, object_calloc, object_realloc, object_free};
    PyMem_SetAllocator(DOMAIN_MEM, &ours);
    PyMem_SetAllocator(DOMAIN_OBJECT, &ours);
}
