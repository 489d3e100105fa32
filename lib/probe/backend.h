/* What makes probes visible to a system's tracers: SDT notes on Linux, DOF on Darwin.
 *
 * The core keeps names, signatures and states. A back end gives each probe a site to call and a
 * gate, with usp_probe_connect(). Where there are no semaphores, it gives a gate that is never zero
 * and asks the site in usp_backend_is_traced().
 *
 * Threads may be at a probe's site or gate at any time until usp_backend_release().
 * Functions are called with the registry's lock held, unless they say otherwise.
 */
#pragma once

#include "probe/registry.h"

/* The longest names that this system's tracers accept. */
extern const size_t usp_backend_provider_name_max;
extern const size_t usp_backend_probe_name_max;

/* The gate of every probe that waits to be published. See publish.c. */
extern union usp_gate usp_doorbell;

/* Tells whoever raised the doorbell's semaphore that it has been answered. Takes no lock. */
void usp_backend_fire_doorbell(void);

/* Connects `first` and the probes after it, some of which may be connected already.
 * Returns 0 or a negative errno.
 *
 * With `in_check` the caller may be a signal handler. Without it, the back end may release the lock
 * for a while, and must if it calls the dynamic loader: constructors define probes while they hold
 * the loader's lock. */
int usp_backend_publish(struct usp_provider *provider, struct usp_probe *first, bool in_check);

/* Hides a provider's probes from tracers. The core has disconnected them. */
void usp_backend_withdraw(struct usp_provider *provider);

/* Frees what a withdrawn provider had. It has left the registry. May release the lock meanwhile. */
void usp_backend_release(struct usp_provider *provider);

/* Runs after fork(), on both sides. */
void usp_backend_forked(bool in_child);

/*
 * These two run without the lock, perhaps in a signal handler. `values` has room for
 * USP_ARGUMENTS_MAX, and holds integers extended to 64 bits and the bits of floats and doubles.
 */
bool usp_backend_is_traced(void *site, const union usp_gate *gate);
void usp_backend_fire(void *site, const uint64_t *values, unsigned count);
