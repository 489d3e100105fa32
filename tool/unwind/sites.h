/*
 * The rule cache. A site is a code address as a stack holds it, with all that a walk needs to know
 * about it, worked out once.
 *
 * A site's memory stays valid for the life of the cache, and its key changes when it is forgotten
 * or reused. A stale pointer is therefore harmless as long as its key is compared, which lets each
 * site point at its last caller and lets a range be forgotten without touching anything else.
 */
#pragma once

#include <glib.h>

#include "unwind/rule.h"

/*
 * A sampled pc is the instruction itself. A return address is the one after the call, which may
 * belong to another function or table row, so it is looked up one byte earlier.
 */
typedef uint64_t site_key;

#define SITE_FORGOTTEN UINT64_MAX
#define MAX_CODE_ADDRESS (UINT64_MAX >> 2)

static inline site_key key_of_pc(uint64_t pc)
{
    return MIN(pc, MAX_CODE_ADDRESS) << 1;
}

static inline site_key key_of_return(uint64_t return_address)
{
    return key_of_pc(return_address - 1) | 1;
}

static inline bool key_is_return(site_key key)
{
    return key & 1;
}

/* The address that tables and symbols are asked about. */
static inline uint64_t key_address(site_key key)
{
    return key >> 1;
}

/* The address as the thread held it. */
static inline uint64_t key_pc(site_key key)
{
    return key_address(key) + key_is_return(key);
}

/* How a thread can come to have this address as its next instruction. */
enum arrival {
    ARRIVAL_EXPECTED,       /* a pc, the end of a call, or the stub after a signal handler */
    ARRIVAL_FUNCTION_START, /* planted as a coroutine's last return, or a stray function pointer */
    ARRIVAL_DEAD_END,       /* planted likewise, in the middle of hand-written code */
    ARRIVAL_DIVERTED, /* a hook has taken the return address's place, and keeps the real one */
    ARRIVAL_UNEXPLAINED,
};

struct site {
    site_key key;
    struct site *last_caller;
    struct rule rule;
    uint8_t arrival;
    bool follows_clone; /* a new thread is born here, with no caller; its parent has one */
    bool has_second_rule;
    struct rule second_rule; /* from the instructions, for when `rule` leads nowhere */
    uint64_t known_callee;   /* a function that the call before this return address can lead to */
};

/* Who knows the code. Its sites may be larger than `struct site`, which they must start with. */
struct site_resolver {
    size_t site_size;
    /* Fills in a zeroed site whose key is set. False if there is no code at that address. */
    bool (*describe)(void *context, struct site *site);
    /* Reads the instructions around a site that has a rule from a table. */
    void (*infer)(void *context, const struct site *site, struct rule *rule);
    /* Whether the word is an address in code, just after a call. */
    bool (*is_return_address)(void *context, uint64_t word);
    /* Whether the call before a return address can lead to a function, with no other call. */
    bool (*may_call)(void *context, uint64_t return_address, uint64_t function);
    void (*release)(struct site *site);
};

struct sites;

struct sites *sites_new(const struct site_resolver *resolver, void *context);
void sites_free(struct sites *sites);

/* NULL if there is no code there. */
struct site *sites_get(struct sites *sites, site_key key);

const struct rule *sites_second_rule(struct sites *sites, struct site *site);
bool sites_is_return_address(struct sites *sites, uint64_t word);
bool sites_may_call(struct sites *sites, struct site *caller, uint64_t function);

/* Forgets the sites in a range. They keep all but their keys until sites_recycle(). */
void sites_forget(struct sites *sites, uint64_t start, uint64_t end);

/* To be called between walks. */
void sites_recycle(struct sites *sites);
