/* USDT probes that are defined at run time.
 *
 *     usp_provider *shop = usp_provider_new("shop", USP_LAZY);
 *     usp_probe *sold = usp_probe_new(shop, "sold", "char *item, int count, double price");
 *     usp_provider_load(shop);
 *     if (usp_probe_enabled(sold))
 *         usp_probe_fire(sold, "tea", 2, 3.50);
 *     usp_provider_free(shop);
 *
 * Any thread may call any function, and none is a cancellation point. Checking and firing never
 * wait, and are safe in a signal handler. The other functions return 0 or a negative errno, or NULL
 * with errno set, and usp_probe_error() then explains the failure. Nothing else changes errno.
 */
#ifndef UNSPOOL_PROBE_H
#define UNSPOOL_PROBE_H

#include <stdbool.h>
#include <stdint.h>

#include <unspool/api.h>

typedef struct usp_provider usp_provider;
typedef struct usp_probe usp_probe;

/* Flags for usp_provider_new(). */
#define USP_LAZY 1u /* keep the probes from tracers, at no cost, until someone asks for them */
#define USP_FILE 2u /* Linux: publish in a temporary file, as perf needs, and not in memory */
#define USP_WIDE 4u /* allow 32 arguments, not 12; tracers on Linux see the first 12 */

/* A name is a letter or '_', followed by letters, digits, '_', '-' and '.'.
 *
 * A process has one provider of each name. Asking for it again returns the same one, which is then
 * lazy only if every caller said so, and has any other flag that a caller gave. */
USP_API usp_provider *usp_provider_new(const char *name, unsigned flags);

/*
 * Undoes one usp_provider_new(). The last call unloads the provider and frees it with its probes,
 * so by then no thread or signal handler may be using them. Accepts NULL.
 */
USP_API void usp_provider_free(usp_provider *provider);

/* Adds a probe, before or after the provider is loaded. The signature is a C parameter list, with
 * or without names, of integers, bool, float, double, strings (char *) and other pointers.
 *
 * A second definition returns the same probe if the types agree, and otherwise fails with EEXIST.
 */
USP_API usp_probe *usp_probe_new(usp_provider *provider, const char *name, const char *signature);

/*
 * Publishes the probes to tracers or, if the provider is lazy, lets tracers ask for them. After a
 * failure the probes are still safe to check and fire, and the call may be repeated.
 */
USP_API int usp_provider_load(usp_provider *provider);

/* Loads the provider and publishes it now, even if it is lazy. */
USP_API int usp_provider_publish(usp_provider *provider);

/* Turns the probes off until the next load. Other threads may go on checking and firing them. */
USP_API int usp_provider_unload(usp_provider *provider);

/* One line about this thread's last failure. */
USP_API const char *usp_probe_error(void);

/* The twin of usp_probe_enabled() for other languages. Like firing, it accepts NULL. */
USP_API bool usp_probe_is_enabled(const usp_probe *probe);

/* Whether anyone is listening to a probe, which must not be NULL.
 *
 * A probe's first word points to its 32-bit gate. While the gate is zero the probe is off, and
 * otherwise usp_probe_is_enabled() decides. Tracers write the gate from outside the process. */
__attribute__((no_sanitize("thread"))) static inline bool usp_probe_enabled(const usp_probe *probe)
{
    const uint32_t *gate = __atomic_load_n((const uint32_t *const *)probe, __ATOMIC_RELAXED);
    return __builtin_expect(__atomic_load_n(gate, __ATOMIC_RELAXED) != 0, 0) &&
           usp_probe_is_enabled(probe);
}

/*
 * Fires the probe if it is enabled. As with printf(), each argument must have the type that the
 * signature gives it: an int64_t takes (int64_t)1, not 1.
 */
USP_API void usp_probe_fire(const usp_probe *probe, ...);

typedef union usp_value {
    int64_t integer; /* any integer, or bool */
    double real;     /* float or double */
    const void *pointer;
    const char *string;
} usp_value;

/* The twin of usp_probe_fire() for other languages: one value for each argument. */
USP_API void usp_probe_fire_values(const usp_probe *probe, const usp_value *values);

#endif
