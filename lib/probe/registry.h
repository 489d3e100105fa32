/* The providers and probes of this process, as the library and outside readers see them.
 *
 * An unpublished probe exists nowhere but here, so `unspool probes` walks these structures in the
 * memory of a running process. It finds usp_registry through an ELF note in a loaded segment,
 * which survives stripping and static linking. A process that holds several copies of the library
 * has several registries. Moving or redefining a field above a "private" line needs a new version.
 *
 * A reader takes no lock. Lists grow by storing a pointer to a finished node, and `removals` rises
 * before a provider's memory is freed, so a walk is good if that count is the same after as before.
 */
#pragma once

#include <unspool/probe.h>

#include "probe/names.h"
#include "probe/signature.h"
#include "sys/lock.h"
#include "sys/sys.h"

/* The note's type is the version, and it holds the registry's 64-bit offset from that field. */
#define USP_REGISTRY_NOTE "unspool"
#define USP_REGISTRY_VERSION 1

/*
 * What a check reads. Anything but zero sends it to usp_probe_is_enabled(). The kernel does not
 * update its half atomically, so each writer has bytes of its own.
 */
union usp_gate {
    uint32_t word;
    struct {
        uint16_t semaphore; /* the number of tracers attached */
        uint8_t recorder;   /* set while one may want a probe with this gate; see recording.c */
        uint8_t request;    /* set from outside to ask for publication; cleared by the answer */
    };
};

/*
 * The gate is a closed one while the provider is unloaded, the doorbell while the probe waits to be
 * published, and then the one that the back end gives it.
 */
struct usp_probe {
    union usp_gate *gate;
    void *site; /* what firing calls; NULL unless published */
    struct usp_probe *next;
    const struct usp_signature *signature;
    struct usp_provider *provider;
    uint64_t shape;   /* in the recorder's pool, below that pool's serial number */
    uint32_t verdict; /* a pool's serial number, above a bit for whether its recorder wants this */
    uint32_t place;   /* the back end's; starts as 0 */
    char name[];
};

/* A flag for lib/compat alone: sites are one-byte nops, which tracers can only make into traps. */
#define USP_SHORT_SITES 0x80000000u

enum usp_provider_state {
    USP_UNLOADED,
    USP_WAITING, /* lazy, or publication has failed */
    USP_PUBLISHED,
};

struct usp_provider {
    struct usp_provider *next;
    struct usp_probe *probes; /* in the order of their definition */
    const char *name;
    uint32_t state;
    int32_t error; /* the errno of the last publication, or 0 */
    /* private */
    unsigned flags;
    size_t references;
    struct usp_provider **link; /* what points to this provider in the registry's list */
    struct usp_probe **end;     /* where the next probe goes */
    struct usp_names probe_names;
    struct usp_names signatures;
    struct usp_block *memory;
    void *backend; /* the back end's; starts as NULL */
    char name_storage[];
};

struct usp_registry {
    struct usp_provider *providers;
    union usp_gate *doorbell;
    uint32_t removals;
    uint32_t answers; /* rises each time that the doorbell has been answered */
    uint32_t visited; /* set from outside while gates are being written, which must stay mapped */
    /* private */
    struct usp_lock lock; /* guards every change to the structures in this file */
};

extern struct usp_registry usp_registry;

/* Checks run without the lock, so what they or outside readers follow is stored and loaded so. */
#define USP_STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)
#define USP_LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)

static inline void usp_probe_connect(struct usp_probe *probe, void *site, union usp_gate *gate)
{
    /* A recorder must miss no hit while a probe moves from the doorbell to a gate of its own. */
    if (site && USP_LOAD(probe->gate->recorder))
        USP_STORE(gate->recorder, 1);
    USP_STORE(probe->site, site);
    USP_STORE(probe->gate, gate);
}
