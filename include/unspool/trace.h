/*
 * Spans, instants, counters and flows on a timeline. See docs/tracing.md.
 *
 *     usp_trace_start("shop.fxt");     // not needed under `unspool record`
 *     {
 *         USP_SPAN("checkout", USP_INT("items", count), USP_STRING("user", user));
 *         USP_COUNTER("queue", length);
 *     }
 *     usp_trace_stop();
 *
 * Events never block, and are safe in signal handlers. Strings are copied. While nobody traces, a
 * macro costs a load and a branch, and evaluates none of its arguments.
 *
 * Any thread may call any function. None changes errno or is a cancellation point, and those that
 * return an int return 0 or a negative errno.
 *
 * Define USP_NO_TRACE to compile everything away, the need to link included.
 * Define USP_CATEGORY as a string literal to put the events that follow in that category.
 */
#ifndef UNSPOOL_TRACE_H
#define UNSPOOL_TRACE_H

#include <stdbool.h>

#include <unspool/fxt.h>

#ifndef USP_CATEGORY
#define USP_CATEGORY ""
#endif

/* Events. A name is any string; a literal is fastest. Up to 15 arguments may follow. */

/* A span from here to the end of the enclosing block. */
#define USP_SPAN(...) USP_SPAN_IN(USP_CATEGORY, __VA_ARGS__)
#define USP_SPAN_IN(category, ...)                          \
    const usp_span USP_JOIN_(usp_span_, __COUNTER__)        \
        __attribute__((cleanup(usp_span_leave_), unused)) = \
            USP_EMIT_(USP_FXT_BEGIN, category, 0, __VA_ARGS__, )

/* usp_span span = USP_BEGIN(name, ...); then USP_END(span, ...), innermost first, on one thread. */
#define USP_BEGIN(...) USP_EMIT_(USP_FXT_BEGIN, USP_CATEGORY, 0, __VA_ARGS__, )
#define USP_END(...) USP_END_(__VA_ARGS__, )

#define USP_INSTANT(...) USP_EVENT(USP_FXT_INSTANT, USP_CATEGORY, 0, __VA_ARGS__)
#define USP_COUNTER(name, value) \
    USP_EVENT(USP_FXT_COUNTER, USP_CATEGORY, 0, name, USP_DOUBLE("value", value))

/* USP_ASYNC_BEGIN(name, id, ...): a span that may overlap others, and end on any thread. */
#define USP_ASYNC_BEGIN(name, ...) USP_LINK_(USP_FXT_ASYNC_BEGIN, name, __VA_ARGS__, )
#define USP_ASYNC_INSTANT(name, ...) USP_LINK_(USP_FXT_ASYNC_INSTANT, name, __VA_ARGS__, )
#define USP_ASYNC_END(name, ...) USP_LINK_(USP_FXT_ASYNC_END, name, __VA_ARGS__, )

/* Arrows between the spans that enclose the events of one id. */
#define USP_FLOW_BEGIN(name, id) USP_LINK_(USP_FXT_FLOW_BEGIN, name, id, )
#define USP_FLOW_STEP(name, id) USP_LINK_(USP_FXT_FLOW_STEP, name, id, )
#define USP_FLOW_END(name, id) USP_LINK_(USP_FXT_FLOW_END, name, id, )

/* USP_EVENT(type, category, id, name, ...): any event but a span, in a category of its own. */
#define USP_EVENT(type, category, id, ...) ((void)USP_EMIT_(type, category, id, __VA_ARGS__, ))

/* Arguments: initializers of usp_fxt_arg, and the only form that the macros above take. */
#define USP_INT(name, value) USP_ARG_(name, USP_FXT_INT64, usp_bits_((uint64_t)(int64_t)(value)))
#define USP_UINT(name, value) USP_ARG_(name, USP_FXT_UINT64, usp_bits_((uint64_t)(value)))
#define USP_BOOL(name, value) USP_ARG_(name, USP_FXT_BOOL, usp_bits_((value) ? 1 : 0))
#define USP_POINTER(name, value) USP_ARG_(name, USP_FXT_POINTER, usp_bits_((uintptr_t)(value)))
#define USP_DOUBLE(name, value) USP_ARG_(name, USP_FXT_DOUBLE, usp_double_((double)(value)))
#define USP_STRING(name, value) USP_ARG_(name, USP_FXT_STRING, usp_string_(value))

/* What beginning a span returns and ending it takes. It is 0 if the span is not being recorded. */
typedef uint64_t usp_span;

/* The macros keep one of these for each place where they are used. */
typedef struct usp_trace_site {
    const char *category;
    const char *name; /* NULL if it is not a literal */
    uint64_t cache[4];
} usp_trace_site;

/* A name that ends with `_` is for the macros alone. */
typedef struct usp_args_ {
    const usp_fxt_arg *first;
    size_t count;
} usp_args_;

#ifndef USP_NO_TRACE

/*
 * Starts writing events to a file, from one new thread that has all signals blocked.
 * -EALREADY if the program has started a trace already; -EBUSY if another is writing that file.
 */
USP_API int usp_trace_start(const char *path);

/* Starts keeping about the last `size` bytes of events in memory, with no thread. */
USP_API int usp_trace_start_flight(size_t size);

/*
 * Writes what the flight recorder holds, and lets it run on. Safe in a signal handler.
 * -ESRCH if there is no flight recorder; -EBUSY during another dump. The calling thread does the
 * writing, so a pipe that has lost its reader raises SIGPIPE as usual.
 */
USP_API int usp_trace_dump(const char *path);

/* Ends the program's own trace, as exit() does. Returns the first error in writing it, if any. */
USP_API int usp_trace_stop(void);

/* Sets the size of later traces' buffers, from 256 KB to 4 GB. It starts at 32 MB. */
USP_API int usp_trace_set_buffer_size(size_t size);

/* Switches a category, or with a final `*` all that start alike. The latest match decides. */
USP_API int usp_trace_set_category(const char *pattern, bool on);

/* Names the calling thread in present and later traces. Up to 47 bytes are kept. */
USP_API void usp_trace_name_thread(const char *name);

/* The macros' plain twins, for other languages. A NULL string is an empty one. */
USP_API bool usp_trace_enabled(const char *category);
USP_API usp_span usp_trace_begin(const char *category, const char *name, const usp_fxt_arg *args,
                                 size_t arg_count);
USP_API void usp_trace_end(usp_span span, const usp_fxt_arg *args, size_t arg_count);
USP_API void usp_trace_counter(const char *category, const char *name, double value);
USP_API void usp_trace_event(usp_fxt_type type, const char *category, uint64_t id, const char *name,
                             const usp_fxt_arg *args, size_t arg_count);

/* Read-only, and 0 while nobody traces: a binding can test it to save a call. */
USP_API uint32_t usp_trace_gate;

/* The rest of this file is for the macros. At one site, arguments never change name or type. */

USP_API bool usp_trace_site_enabled(usp_trace_site *site);
USP_API usp_span usp_trace_site_begin(usp_trace_site *site);
USP_API usp_span usp_trace_site_event(usp_trace_site *site, usp_fxt_type type, uint64_t id,
                                      const char *name, const usp_fxt_arg *args, size_t arg_count);

static inline usp_span usp_event_(usp_trace_site *site, usp_fxt_type type, uint64_t id,
                                  const char *name, usp_args_ args)
{
    return usp_trace_site_event(site, type, id, name, args.first, args.count);
}

#define USP_EMIT_(type, category, id, event_name, ...)                                      \
    __extension__({                                                                         \
        usp_span usp_result_ = 0;                                                           \
        if (__builtin_expect(__atomic_load_n(&usp_trace_gate, __ATOMIC_RELAXED) != 0, 0)) { \
            static usp_trace_site usp_site_ = {"" category, USP_LITERAL_(event_name), {0}}; \
            if ((type) == USP_FXT_BEGIN && sizeof #__VA_ARGS__ == 1 && usp_site_.name) {    \
                usp_result_ = usp_trace_site_begin(&usp_site_);                             \
            } else if (usp_trace_site_enabled(&usp_site_)) {                                \
                usp_result_ =                                                               \
                    usp_event_(&usp_site_, type, id, event_name, USP_ARGS_(__VA_ARGS__));   \
            }                                                                               \
        }                                                                                   \
        usp_result_;                                                                        \
    })

#else

/* Functions in name only: their arguments are checked, and so count as used, but never run. */
static inline int usp_nothing_(size_t unused, ...)
{
    (void)unused;
    return 0;
}

#define USP_SKIP_(...) usp_nothing_(sizeof usp_nothing_(0, __VA_ARGS__))
#define usp_trace_start(path) USP_SKIP_(path)
#define usp_trace_start_flight(size) USP_SKIP_(size)
#define usp_trace_dump(path) USP_SKIP_(path)
#define usp_trace_stop() USP_SKIP_(0)
#define usp_trace_set_buffer_size(size) USP_SKIP_(size)
#define usp_trace_set_category(...) USP_SKIP_(__VA_ARGS__)
#define usp_trace_name_thread(name) USP_SKIP_(name)
#define usp_trace_enabled(category) USP_SKIP_(category)
#define usp_trace_begin(...) USP_SKIP_(__VA_ARGS__)
#define usp_trace_end(...) USP_SKIP_(__VA_ARGS__)
#define usp_trace_counter(...) USP_SKIP_(__VA_ARGS__)
#define usp_trace_event(...) USP_SKIP_(__VA_ARGS__)

#define USP_EMIT_(type, category, id, event_name, ...)               \
    __extension__({                                                  \
        if (0)                                                       \
            USP_SKIP_(id, event_name, USP_ARGS_(__VA_ARGS__).count); \
        (usp_span)0;                                                 \
    })

#endif

#define USP_END_(span, ...)                                \
    do {                                                   \
        const usp_span usp_ending_ = (span);               \
        if (__builtin_expect(usp_ending_ != 0, 0))         \
            usp_end_(usp_ending_, USP_ARGS_(__VA_ARGS__)); \
    } while (0)

#define USP_LINK_(type, name, id, ...) ((void)USP_EMIT_(type, USP_CATEGORY, id, name, __VA_ARGS__))
#define USP_LITERAL_(name) (__builtin_constant_p(name) ? (const char *)(name) : (const char *)0)
#define USP_PASTE_(a, b) a##b
#define USP_JOIN_(a, b) USP_PASTE_(a, b)

/*
 * The arguments are made in the same expression as the call that takes them, so that a C++
 * temporary which holds a string is still there. The dummy is because an array cannot be empty.
 */
/* clang-format off */
#define USP_ARG_(name, type, value) {{"" name, sizeof(name) - 1}, type, value}
#define USP_ARRAY_(...) {{{0, 0}, USP_FXT_NULL, {0}}, __VA_ARGS__}
/* clang-format on */

#ifdef __cplusplus
extern "C++" template <size_t size> inline usp_args_ usp_args_of_(const usp_fxt_arg (&array)[size])
{
    static_assert(size - 1 <= USP_FXT_MAX_ARGS, "an event takes up to 15 arguments");
    return {array + 1, size - 1};
}
#define USP_ARGS_(...) usp_args_of_(USP_ARRAY_(__VA_ARGS__))
#else
#define USP_ARGS_(...) USP_ARGS_OF_(((const usp_fxt_arg[])USP_ARRAY_(__VA_ARGS__)))
#define USP_ARGS_OF_(array) \
    ((usp_args_){(array) + 1, USP_COUNT_(sizeof(array) / sizeof(usp_fxt_arg) - 1)})
#define USP_COUNT_(n) \
    ((n) * sizeof(char[(n) <= USP_FXT_MAX_ARGS ? 1 : -1])) /* an event takes up to 15 arguments */
#endif

static inline void usp_end_(usp_span span, usp_args_ args)
{
    usp_trace_end(span, args.first, args.count);
}

static inline void usp_span_leave_(const usp_span *span)
{
    if (__builtin_expect(*span != 0, 0))
        usp_trace_end(*span, (const usp_fxt_arg *)0, 0);
}

static inline usp_fxt_value usp_bits_(uint64_t bits)
{
    usp_fxt_value value;
    value.u = bits;
    return value;
}

static inline usp_fxt_value usp_double_(double number)
{
    usp_fxt_value value;
    value.d = number;
    return value;
}

static inline usp_fxt_value usp_string_(const char *text)
{
    usp_fxt_value value;
    value.s = usp_fxt_text(text);
    return value;
}

#endif
