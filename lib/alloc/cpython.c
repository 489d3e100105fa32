/*
 * CPython's small objects come from pymalloc's arenas, and so never reach malloc(). Its allocators
 * are wrapped through the hooks that tracemalloc uses, before it starts. What pymalloc passes on
 * is left for malloc() to count.
 *
 * Wrapping its free() too would double our cost. Instead a sampled object is moved, before anyone
 * has seen it, to a block of malloc()'s, which pymalloc in the end passes to the real free().
 */
#include "alloc/sampler.h"
#include "sys/handover_linux.h"
#include "sys/manners.h"

#define OPTIONAL __attribute__((weak))

enum {
    DOMAIN_RAW,
    DOMAIN_MEM,
    DOMAIN_OBJECT,
    LARGEST_SMALL = 512,
    FIRST_MINOR = 9,
    LAST_MINOR = 15,
    HINTED_FRAMES = 3,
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
OPTIONAL int Py_IsNone(void *object);
OPTIONAL void *PyFrame_GetBack(void *frame);
OPTIONAL void PyMem_GetAllocator(int domain, struct allocator *allocator);
OPTIONAL void PyMem_SetAllocator(int domain, struct allocator *allocator);

OPTIONAL void *PyGILState_GetThisThreadState(void);

/* Offsets, for each version. Were one wrong, a hint would be of no use, and that is all. */
static const struct layout {
    uint8_t state_current;
    int8_t cframe_current; /* or -1 if the state points straight at the frame */
    uint8_t frame_code, frame_previous;
} layouts[LAST_MINOR - FIRST_MINOR + 1] = {{24, -1, 32, 24}, {24, -1, 32, 24}, {56, 8, 32, 48},
                                           {56, 0, 0, 8},    {72, -1, 0, 8},   {72, -1, 0, 8},
                                           {72, -1, 0, 8}},
                                     *layout;

static struct allocator pymalloc;

static uintptr_t peek(uintptr_t base, size_t offset)
{
    const uintptr_t *word = (const uintptr_t *)(base + offset);
    return base && usp_sys_is_readable(word) ? *word : 0;
}

uint64_t usp_cpython_hint(void)
{
    if (!layout)
        return 0;
    uint64_t hint = 0;
    uintptr_t frame = peek((uintptr_t)PyGILState_GetThisThreadState(), layout->state_current);
    if (layout->cframe_current >= 0)
        frame = peek(frame, layout->cframe_current);
    for (int depth = 0; frame && depth < HINTED_FRAMES; depth++) {
        hint = hash_pair(hint, peek(frame, layout->frame_code));
        frame = peek(frame, layout->frame_previous);
    }
    return hint;
}

static bool is_small(size_t size)
{
    return size - 1 < LARGEST_SMALL;
}

/* pymalloc leaves a large block with malloc(), however it shrinks. Neither step is counted. */
static void *move_out(void *context, void *object, size_t size)
{
    USP_KEEP_ERRNO;
    size_t countdown = usp_countdown;
    usp_countdown = SIZE_MAX / 2;
    void *large = pymalloc.realloc(context, object, LARGEST_SMALL + 1);
    void *moved = large ? pymalloc.realloc(context, large, size) : NULL;
    usp_countdown = countdown;
    return moved ?: large ?: object;
}

static void *sample_object(void *context, void *object, size_t size, enum entry entry)
{
    uint64_t bytes = usp_sample_weigh(object, size);
    if (bytes)
        usp_sample_take(object = move_out(context, object, size), size, bytes, entry, 0);
    return object;
}

OUT_OF_LINE void *sample_object_malloc(void *context, size_t size)
{
    return sample_object(context, pymalloc.malloc(context, size), size, ENTRY_OBJECT_MALLOC);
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
    return sample_object(context, pymalloc.calloc(context, count, size), total,
                         ENTRY_OBJECT_CALLOC);
}

/* If the block is malloc()'s, realloc() counts it, and so moves the countdown. */
static void *object_realloc(void *context, void *old, size_t size)
{
    size_t before = usp_countdown;
    void *object = pymalloc.realloc(context, old, size);
    if (!is_small(size) || usp_countdown != before || sampler_passes(size))
        return object;
    return sample_object(context, object, size, ENTRY_OBJECT_REALLOC);
}

/* Of CPython 3, or 0. Before there was Py_Version, each of these two came with a function. */
static unsigned minor_version(void)
{
    if (&Py_Version)
        return Py_Version >> 24 == 3 ? Py_Version >> 16 & 0xff : 0;
    return Py_IsNone ? 10 : PyFrame_GetBack ? 9 : 0;
}

void usp_cpython_start(void)
{
    unsigned minor = minor_version();
    if (minor < FIRST_MINOR || minor > LAST_MINOR || !PyMem_GetAllocator || !PyMem_SetAllocator ||
        !PyGILState_GetThisThreadState)
        return;
    struct allocator raw, mem;
    PyMem_GetAllocator(DOMAIN_RAW, &raw);
    PyMem_GetAllocator(DOMAIN_MEM, &mem);
    PyMem_GetAllocator(DOMAIN_OBJECT, &pymalloc);
    /* A build without pymalloc, one for debugging or a free-threaded one. */
    if (pymalloc.malloc == raw.malloc || pymalloc.malloc != mem.malloc || pymalloc.context)
        return;
    layout = &layouts[minor - FIRST_MINOR];
    struct allocator ours = {NULL, object_malloc, object_calloc, object_realloc, pymalloc.free};
    PyMem_SetAllocator(DOMAIN_MEM, &ours);
    PyMem_SetAllocator(DOMAIN_OBJECT, &ours);
}
