/* Probes as `unspool record --probe` takes them. All of this is safe in a signal handler. */
#pragma once

#include "probe/registry.h"
#include "sys/compiler.h"
#include "trace/emit.h"

/* Turns on those that a recorder wants, of `first` and the later probes. They are connected. */
void usp_recording_offer(struct usp_probe *first);

bool usp_recording_decide(struct usp_probe *probe, union usp_gate *gate, uint32_t serial);
void usp_recording_fire_slowly(struct usp_probe *probe, union usp_gate *gate, const uint64_t *bits);

/* These two are for a probe whose gate has its `recorder` byte set. */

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
    if (!signature->is_plain || signature->count > USP_FXT_MAX_ARGS ||
        !emit_hit_quickly(USP_LOAD(probe->shape), bits, signature->count))
        usp_recording_fire_slowly(probe, gate, bits);
}
