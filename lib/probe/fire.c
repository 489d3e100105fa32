/* Checking and firing. All of this may run in a signal handler. */
#include <stdarg.h>
#include <string.h>

#include "probe/backend.h"
#include "probe/publish.h"
#include "probe/recording.h"
#include "sys/compiler.h"
#include "sys/sys.h"
#include "trace/recorder.h"

/* Who may be listening to a probe. */
struct audience {
    void *site;           /* to call, if a tracer is attached */
    union usp_gate *gate; /* if its `recorder` byte is set */
};

static void *traced_site(const struct usp_probe *probe, union usp_gate *gate)
{
    if (gate == &usp_doorbell || USP_LOAD(gate->request)) {
        usp_doorbell_answer(gate);
        gate = USP_LOAD(probe->gate);
    }
    void *site = USP_LOAD(probe->site);
    return site && gate != &usp_doorbell && usp_backend_is_traced(site, gate) ? site : NULL;
}

static USP_ALWAYS_INLINE struct audience audience_of(const struct usp_probe *probe)
{
    if (!probe)
        return (struct audience){0};
    union usp_gate *gate = USP_LOAD(probe->gate), seen = {USP_LOAD(gate->word)};
    return (struct audience){seen.semaphore || seen.request ? traced_site(probe, gate) : NULL,
                             seen.recorder ? gate : NULL};
}

/* The casts in this file are sound: what a recorder caches in a probe is no part of its value. */
static __attribute__((noinline)) bool has_audience(const usp_probe *probe)
{
    struct audience audience = audience_of(probe);
    return audience.site ||
           (audience.gate && usp_recording_wants((usp_probe *)probe, audience.gate));
}

/*
 * A recorder's hit is over in about the time that the counter takes to read, if nothing on its way
 * saves a register. So that case comes first in a check and in a firing, and the rest is out of
 * line.
 */
static USP_ALWAYS_INLINE bool is_for_recorder_alone(const usp_probe *probe)
{
    return probe && USP_LOAD(USP_LOAD(probe->gate)->word) == (union usp_gate){.recorder = 1}.word;
}

bool usp_probe_is_enabled(const usp_probe *probe)
{
    if (USP_LIKELY(is_for_recorder_alone(probe) && usp_recording_surely_wants(probe)))
        return true;
    return has_audience(probe);
}

/* Tracers cannot read floating-point registers, so those values travel as their bits. */
static inline uint64_t bits_of(usp_value value, enum usp_type type)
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

/* A BPF tracer cannot take a page fault, so it would read a literal on disk as empty. */
static void page_in_strings(const usp_probe *probe, const uint64_t *bits, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (probe->signature->types[i] == USP_TYPE_STRING)
            usp_recorder_string((const char *)bits[i], USP_SMALLEST_PAGE);
}

static USP_ALWAYS_INLINE void fire(const usp_probe *probe, struct audience audience,
                                   const uint64_t *bits)
{
    unsigned count = probe->signature->count;
    if (audience.gate)
        usp_recording_fire((usp_probe *)probe, audience.gate, bits);
    if (audience.site) {
        page_in_strings(probe, bits, count);
        usp_backend_fire(audience.site, bits, count);
    }
}

void usp_probe_fire_values(const usp_probe *probe, const usp_value *values)
{
    struct audience audience = audience_of(probe);
    if (!audience.site && !audience.gate)
        return;
    uint64_t bits[USP_ARGUMENTS_MAX];
    for (unsigned i = 0; i < probe->signature->count; i++)
        bits[i] = bits_of(values[i], probe->signature->types[i]);
    fire(probe, audience, bits);
}

static __attribute__((noinline)) void fire_listed(const usp_probe *probe, va_list args)
{
    struct audience audience = audience_of(probe);
    if (!audience.site && !audience.gate)
        return;
    uint64_t bits[USP_ARGUMENTS_MAX];
    const struct usp_signature *signature = probe->signature;
    for (unsigned i = 0; i < signature->count; i++) {
        enum usp_type type = signature->types[i];
        if (type == USP_TYPE_INT64 || type == USP_TYPE_UINT64)
            bits[i] = va_arg(args, uint64_t);
        else if (type == USP_TYPE_INT32)
            bits[i] = va_arg(args, int);
        else if (type == USP_TYPE_STRING || type == USP_TYPE_POINTER)
            bits[i] = (uintptr_t)va_arg(args, const void *);
        else if (type == USP_TYPE_FLOAT || type == USP_TYPE_DOUBLE)
            bits[i] = bits_of((usp_value){.real = va_arg(args, double)}, type);
        else
            bits[i] = bits_of((usp_value){va_arg(args, int)}, type);
    }
    fire(probe, audience, bits);
}

void usp_probe_fire(const usp_probe *probe, ...)
{
    va_list args;
    if (USP_LIKELY(is_for_recorder_alone(probe) && probe->signature->passage == USP_AS_PASSED)) {
        size_t count = probe->signature->count;
        uint64_t *values = begin_hit(USP_LOAD(probe->shape), count, true);
        if (USP_LIKELY(values != NULL)) {
            /* Whatever was passed, this reads only where the registers were saved. */
            uint64_t words[USP_REGISTER_WORDS];
            va_start(args, probe);
#pragma GCC unroll USP_REGISTER_WORDS
            for (size_t i = 0; i < USP_REGISTER_WORDS; i++)
                words[i] = va_arg(args, uint64_t);
            va_end(args);
#pragma GCC unroll USP_REGISTER_WORDS
            for (size_t i = 0; i < USP_REGISTER_WORDS; i++) {
                if (i == count)
                    break;
                values[i] = words[i];
            }
            end_hit(values, count, true);
            return;
        }
    }
    va_start(args, probe);
    fire_listed(probe, args);
    va_end(args);
}
