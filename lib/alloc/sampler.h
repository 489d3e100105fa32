/* What an allocator's wrappers call. All of it keeps errno, and is safe in a signal handler. */
#pragma once

#include <stddef.h>

#include "alloc/session.h"
#include "sys/compiler.h"

#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define OUT_OF_LINE __attribute__((noinline)) static
#define CALLER ((uintptr_t)__builtin_return_address(0))

/* This thread may allocate fewer bytes than these before we must look again. */
extern INTERNAL THREAD_LOCAL size_t usp_countdown;

/* If false, the allocation must go to usp_sample_allocation(). */
static USP_ALWAYS_INLINE bool sampler_passes(size_t size)
{
    if (USP_UNLIKELY(size >= usp_countdown))
        return false;
    usp_countdown -= size;
    return true;
}

/* Returns `address`, which is NULL if the allocation has failed. */
void *usp_sample_allocation(void *address, size_t size, enum entry entry, uintptr_t caller);

/* Its two steps. The first returns the bytes that the allocation stands for, or 0 if none. */
uint64_t usp_sample_weigh(const void *address, size_t size);
void usp_sample_take(const void *address, size_t size, uint64_t bytes, enum entry entry,
                     uintptr_t caller);

/* If true, the block must go to usp_sample_release() before it is freed. */
static USP_ALWAYS_INLINE bool sampler_may_watch(const void *address)
{
    return USP_UNLIKELY(blocks_may_hold(&usp_session.blocks, address));
}

void usp_sample_release(const void *address);

/* Around a reallocation, during which the old address may become another thread's. */
uint32_t usp_sample_detach(const void *address);
void usp_sample_settle(uint32_t detached, const void *address, bool is_released);

void usp_sampler_restart_thread(void);

/* For calloc(). A product that overflows is more than any countdown. */
static USP_ALWAYS_INLINE size_t product_of(size_t count, size_t size)
{
    size_t product;
    return USP_UNLIKELY(__builtin_mul_overflow(count, size, &product)) ? SIZE_MAX : product;
}
