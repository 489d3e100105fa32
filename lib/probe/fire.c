/* Checking and firing. All of this may run in a signal handler. */
#include <stdarg.h>
#include <string.h>

#include "probe/backend.h"
#include "probe/publish.h"

/* The site to call if a tracer is attached, or NULL. */
static void *traced_site(const struct usp_probe *probe)
{
    if (!probe)
        return NULL;
    union usp_gate *gate = USP_LOAD(probe->gate);
    if (!USP_LOAD(gate->word))
        return NULL;
    if (gate == &usp_doorbell || USP_LOAD(gate->request)) {
        usp_doorbell_answer(gate);
        gate = USP_LOAD(probe->gate);
    }
    void *site = USP_LOAD(probe->site);
    return site && gate != &usp_doorbell && usp_backend_is_traced(site, gate) ? site : NULL;
}

bool usp_probe_is_enabled(const usp_probe *probe)
{
    return traced_site(probe) != NULL;
}

/* Tracers cannot read floating-point registers, so those values travel as their bits. */
static uint64_t bits_of(usp_value value, enum usp_type type)
{
    if (type == USP_TYPE_BOOL)
        return value.integer != 0;
    if (type == USP_TYPE_FLOAT) {
        float real = value.real;
        uint32_t bits;
        memcpy(&bits, &real, sizeof bits);
        return bits;
    }
    unsigned unused = 64 - 8 * usp_types[type].size;
    uint64_t high = (uint64_t)value.integer << unused;
    return usp_types[type].is_signed ? (uint64_t)((int64_t)high >> unused) : high >> unused;
}

__attribute__((always_inline)) static inline void
fire(void *site, const struct usp_signature *signature, const usp_value *values)
{
    uint64_t bits[USP_ARGUMENTS_MAX];
    for (unsigned i = 0; i < signature->count; i++)
        bits[i] = bits_of(values[i], signature->types[i]);
    usp_backend_fire(site, bits, signature->count);
}

void usp_probe_fire_values(const usp_probe *probe, const usp_value *values)
{
    void *site = traced_site(probe);
    if (site)
        fire(site, probe->signature, values);
}

void usp_probe_fire(const usp_probe *probe, ...)
{
    void *site = traced_site(probe);
    if (!site)
        return;
    usp_value values[USP_ARGUMENTS_MAX];
    va_list args;
    va_start(args, probe);
    for (unsigned i = 0; i < probe->signature->count; i++) {
        enum usp_type type = probe->signature->types[i];
        if (type == USP_TYPE_FLOAT || type == USP_TYPE_DOUBLE)
            values[i].real = va_arg(args, double);
        else if (type == USP_TYPE_STRING || type == USP_TYPE_POINTER)
            values[i].pointer = va_arg(args, const void *);
        else
            values[i].integer =
                usp_types[type].size == 8 ? va_arg(args, int64_t) : (int64_t)va_arg(args, int);
    }
    va_end(args);
    fire(site, probe->signature, values);
}
