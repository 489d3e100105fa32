/* Where a walk of the calling function can start, for as long as that has not returned. */
#pragma once

#include "alloc/channel.h"
#include "sys/compiler.h"

static USP_ALWAYS_INLINE struct position position_here(void)
{
    struct position here;
    __builtin_unwind_init(); /* the function saves every register that its callers may need */
#if defined(__x86_64__)
    __asm__ volatile("lea 0(%%rip), %0; mov %%rsp, %1; mov %%rbp, %2"
                     : "=a"(here.pc), "=c"(here.sp), "=d"(here.fp)
                     :
                     : "memory");
#elif defined(__aarch64__)
    __asm__ volatile("adr %0, .; mov %1, sp; mov %2, x29"
                     : "=&r"(here.pc), "=&r"(here.sp), "=&r"(here.fp)
                     :
                     : "x30", "memory");
#else
#error "position_here() is not written for this architecture"
#endif
    return here;
}
