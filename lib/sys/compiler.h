/* Short names for what GCC and Clang spell at length. */
#pragma once

#define USP_ALWAYS_INLINE inline __attribute__((always_inline))
#define USP_UNUSED __attribute__((unused))

#define USP_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define USP_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* A macro's value as a string, for the assembler. */
#define USP_TEXT_OF(macro) USP_QUOTE(macro)
#define USP_QUOTE(text) #text
