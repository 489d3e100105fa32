/* Probes as `unspool record --probe` takes them. All of this is safe in a signal handler. */
#pragma once

#include "probe/registry.h"
#include "sys/compiler.h"
#include "trace/emit.h"

enum {
    USP_REGISTER_WORDS = 5 /* that Linux passes in registers after a pointer, on any processor */
};

/* Turns on those that a recorder wants, of `first` and the later probes. They are connected. */
void usp_recording_offer(struct usp_probe *first);

enum usp_passage usp_recording_passage(const struct usp_parameters *parameters);
bool usp_recording_decide(struct usp_probe *probe, union usp_gate *gate, uint32_t serial);
void usp_recording_fire_slowly(struct usp_probe *probe, union usp_gate *gate, const uint64_t *bits);

/* These are for a probe whose gate has its `recorder` byte set. */

/* Makes no call. If false, it may be wanted all the same. */
static USP_ALWAYS_INLINE bool usp_recording_surely_wants(const struct usp_probe *probe)
{
    uint32_t verdict = USP_LOAD(probe->verdict);
    return verdict & 1 && emitter_is_recording(verdict >> 1);
}

static inline bool usp_recording_wants(struct usp_probe *probe, union usp_gate *gate)
{
    uint32_t serial = emitter_recorder_serial();
    return USP_LIKELY(USP_LOAD(probe->verdict) == (serial << 1 | true)) ||
           usp_recording_decide(probe, gate, serial);
}

/* Takes the values as usp_backend_fire() does. Only a probe that is wanted ever gets a shape. */
static inline void usp_recording_fire(struct usp_probe *probe, union usp_gate *gate,
                                      const uint64_t *bits)
{
    const struct usp_signature *signature = probe->signature;
    size_t count = signature->count;
    uint64_t *values = signature->passage == USP_CONVERTED
                           ? NULL
                           : begin_hit(USP_LOAD(probe->shape), count, false);
    if (!values) {
        usp_recording_fire_slowly(probe, gate, bits);
        return;
    }
    for (size_t i = 0; i < count; i++)
        __atomic_store_n(&values[i], bits[i], __ATOMIC_RELAXED); /* or it becomes a memcpy */
    end_hit(values, count, false);
}
