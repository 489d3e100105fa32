/*
 * Each function passes its call on to the next that has its name, so any allocator keeps working.
 * Between samples that is a jump, and what else it takes is out of line, so that it needs no frame.
 */
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "alloc/recorder.h"
#include "alloc/sampler.h"
#include "sys/manners.h"

typedef void *allocator(size_t size);
typedef void *paired_allocator(size_t first, size_t second);

/* Set by the first call, which finds the countdown at 0; but free() may be first too. */
static void first_free(void *address);
static struct {
    allocator *malloc, *valloc, *pvalloc;
    paired_allocator *calloc, *aligned_alloc, *memalign;
    __typeof__(realloc) *realloc;
    __typeof__(posix_memalign) *posix_memalign;
    __typeof__(free) *free;
} next = {.free = first_free};

/* False while it is under way: before glibc 2.34 dlsym() allocates, and copes if that fails. */
static bool find_next(void)
{
    static THREAD_LOCAL volatile bool is_finding;
    static _Atomic bool has_found;
    if (has_found || is_finding)
        return has_found;
    USP_KEEP_ERRNO;
    is_finding = true;
    next.malloc = FIND_NEXT(malloc);
    next.valloc = FIND_NEXT(valloc);
    next.pvalloc = FIND_NEXT(pvalloc);
    next.calloc = FIND_NEXT(calloc);
    next.aligned_alloc = FIND_NEXT(aligned_alloc);
    next.memalign = FIND_NEXT(memalign);
    next.realloc = FIND_NEXT(realloc);
    next.posix_memalign = FIND_NEXT(posix_memalign);
    next.free = FIND_NEXT(free);
    is_finding = false;
    has_found = true;
    return true;
}

static void first_free(void *address)
{
    if (find_next())
        next.free(address);
}

OUT_OF_LINE void *sample_single(size_t size, allocator *const *function, enum entry entry)
{
    return find_next() ? usp_sample_allocation((*function)(size), size, entry, CALLER) : NULL;
}

OUT_OF_LINE void *sample_paired(size_t first, size_t second, size_t size,
                                paired_allocator *const *function, enum entry entry)
{
    return find_next() ? usp_sample_allocation((*function)(first, second), size, entry, CALLER)
                       : NULL;
}

EXPORTED void *malloc(size_t size)
{
    return sampler_passes(size) ? next.malloc(size)
                                : sample_single(size, &next.malloc, ENTRY_MALLOC);
}

EXPORTED void *valloc(size_t size)
{
    return sampler_passes(size) ? next.valloc(size)
                                : sample_single(size, &next.valloc, ENTRY_VALLOC);
}

EXPORTED void *pvalloc(size_t size)
{
    return sampler_passes(size) ? next.pvalloc(size)
                                : sample_single(size, &next.pvalloc, ENTRY_PVALLOC);
}

EXPORTED void *calloc(size_t nmemb, size_t size)
{
    size_t total = product_of(nmemb, size);
    return sampler_passes(total) ? next.calloc(nmemb, size)
                                 : sample_paired(nmemb, size, total, &next.calloc, ENTRY_CALLOC);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return sampler_passes(size)
               ? next.aligned_alloc(alignment, size)
               : sample_paired(alignment, size, size, &next.aligned_alloc, ENTRY_ALIGNED_ALLOC);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return sampler_passes(size)
               ? next.memalign(alignment, size)
               : sample_paired(alignment, size, size, &next.memalign, ENTRY_MEMALIGN);
}

EXPORTED int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    if (sampler_passes(size))
        return next.posix_memalign(memptr, alignment, size);
    int error = find_next() ? next.posix_memalign(memptr, alignment, size) : ENOMEM;
    usp_sample_allocation(error ? NULL : *memptr, size, ENTRY_POSIX_MEMALIGN, CALLER);
    return error;
}

OUT_OF_LINE void *sample_realloc(void *old, size_t size)
{
    if (!find_next())
        return NULL;
    uint32_t detached = usp_sample_detach(old);
    void *address = next.realloc(old, size);
    usp_sample_settle(detached, old, address || size == 0);
    return sampler_passes(size) ? address
                                : usp_sample_allocation(address, size, ENTRY_REALLOC, CALLER);
}

EXPORTED void *realloc(void *ptr, size_t size)
{
    return !sampler_may_watch(ptr) && sampler_passes(size) ? next.realloc(ptr, size)
                                                           : sample_realloc(ptr, size);
}

/* As glibc's, which calls whichever realloc() the program has. Another allocator's may not. */
EXPORTED void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
    return realloc(ptr, product_of(nmemb, size));
}

OUT_OF_LINE void sample_free(void *address)
{
    usp_sample_release(address);
    next.free(address);
}

EXPORTED void free(void *ptr)
{
    if (sampler_may_watch(ptr))
        sample_free(ptr);
    else
        next.free(ptr);
}

/* The file that defines a function, or NULL if the address is only a program's stub for it. */
static const void *definer_of(const void *function)
{
    Dl_info place;
    const Elf64_Sym *symbol = NULL;
    bool is_known = function && dladdr1(function, &place, (void **)&symbol, RTLD_DL_SYMENT);
    return is_known && symbol && symbol->st_shndx != SHN_UNDEF ? place.dli_fbase : NULL;
}

extern void *operator_new(size_t size) __asm__("_Znwm") __attribute__((weak));
extern void *our_malloc(size_t size) INTERNAL
    __attribute__((alias("malloc"), malloc, leaf, nothrow, alloc_size(1)));

void usp_malloc_start(const char *program)
{
    find_next();
    const void *first = dlsym(RTLD_DEFAULT, "malloc"), *new = definer_of(operator_new);
    if (first != our_malloc && definer_of(first))
        usp_recorder_omit(usp_session.channel, OMITS_OWN_MALLOC, program);
    else if (new &&new == definer_of(next.malloc))
        usp_recorder_omit(usp_session.channel, OMITS_OWN_NEW, program);
}
