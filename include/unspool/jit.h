/* Tells unspool, gdb and perf about code that a JIT has generated.
 *
 *     usp_jit_announce(&(usp_jit_function){sizeof(usp_jit_function), "fib", code, size});
 *     ...
 *     usp_jit_retire(code);
 *
 * Any thread may call these, but not a signal handler. They return 0 or a negative errno, leave
 * errno alone, and are no cancellation points.
 */
#ifndef UNSPOOL_JIT_H
#define UNSPOOL_JIT_H

#include <stddef.h>
#include <stdint.h>

#include <unspool/api.h>

/* The instructions from `offset` up to the next entry come from this line. */
typedef struct usp_jit_line {
    uint32_t offset; /* from the start of the function; never less than the entry before */
    uint32_t line;
    const char *file; /* after the first entry, NULL means the same file */
} usp_jit_line;

/* What an instruction did to the frame. The base is the caller's stack pointer before its call. */
#define USP_JIT_BASE 1u     /* the base is now `reg` + `bytes` */
#define USP_JIT_SAVED 2u    /* the caller's `reg` is now stored `bytes` below the base */
#define USP_JIT_RESTORED 3u /* `reg` is again as it was on entry */

/* Registers have their DWARF numbers. */
#if defined(__x86_64__)
#define USP_JIT_FP 6u
#define USP_JIT_SP 7u
#elif defined(__aarch64__)
#define USP_JIT_FP 29u
#define USP_JIT_LR 30u
#define USP_JIT_SP 31u
#endif

typedef struct usp_jit_step {
    uint32_t offset; /* of the end of the instruction; never less than the step before */
    uint16_t what;
    uint16_t reg;
    uint32_t bytes;
} usp_jit_step;

typedef struct usp_jit_function {
    size_t struct_size; /* sizeof(usp_jit_function), so that fields can be added */
    const char *name;
    const void *code; /* where it runs, which need not be where it was written */
    size_t code_size;

    /* The rest are optional. */
    const usp_jit_line *lines;
    size_t line_count;

    /* Either steps, which start from the state just after the call... */
    const usp_jit_step *steps;
    size_t step_count;
    /* ...or an .eh_frame table, a CIE first, at the address that it was encoded for. */
    const void *eh_frame;
    size_t eh_frame_size;
} usp_jit_function;

/* Call this once the code is in place, and before it runs. The description is copied, and any
 * function that it overlaps is retired.
 *
 * Fails with -EINVAL, -ENOMEM, or -E2BIG if it sets a field that this library does not have. */
USP_API int usp_jit_announce(const usp_jit_function *function);

/*
 * Call this after the function that starts at `code` has last run, and before its memory is used
 * again. Fails with -ENOENT if there is none.
 */
USP_API int usp_jit_retire(const void *code);

#endif
