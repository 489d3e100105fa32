/*
 * Code is a module at a place in one process, for a time.
 *
 * Nothing tells an outside reader when a library or a JIT's function is replaced, and the new one
 * often has the same address, size and list entry as the old. So each piece of code keeps
 * fingerprints: a few stretches of the process's memory, with what they held when the code was
 * read.
 */
#pragma once

#include "code/module.h"
#include "process/process.h"
#include "unwind/sites.h"

enum lifetime {
    LIFETIME_MAPPED,      /* a mapping: the kernel reports its changes, if asked */
    LIFETIME_PERMANENT,   /* its runtime never frees code */
    LIFETIME_REGISTERED,  /* until its JIT takes it back */
    LIFETIME_ANNOUNCED,   /* from `first_seen` until its source hears of a successor */
    LIFETIME_UNANNOUNCED, /* one instruction that nobody has told us about */
};

enum {
    MAX_FINGERPRINT_PART = 2048,
    MAX_FINGERPRINT = 16384,
};

struct range_map;

struct code {
    grefcount references;
    struct module *module;
    uint64_t bias;  /* an address in the process, less the same in the module */
    GArray *ranges; /* of struct range, in the process */
    enum lifetime lifetime;

    struct range_map *map; /* NULL once other code has taken its place */
    bool is_broken;        /* its fingerprints have changed */
    bool is_back;          /* code with the same fingerprints was here before, briefly */
    uint64_t first_seen, last_seen;
    uint64_t first_poll;
    GArray *fingerprint_parts;
    GByteArray *fingerprint;

    GHashTable *inferred; /* a function's start to its struct function_rules */
};

struct code_site {
    struct site site;
    struct code *named;     /* gives its name and lines; NULL in an interpreter's frame */
    struct code *described; /* gave its rule; often the same */
    struct module *module;  /* with `address`, what the frame shows */
    uint64_t address;
};

/* Takes the reference to the module. */
struct code *code_new(struct module *module, enum lifetime lifetime);
struct code *code_ref(struct code *code);
void code_unref(struct code *code);
typedef struct code Code;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Code, code_unref)

/* Whether both are the same module at the same place, though perhaps different ranges of it. */
static inline bool code_is_same(const struct code *one, const struct code *other)
{
    return one->module == other->module && one->bias == other->bias;
}

void code_add_range(struct code *code, uint64_t start, uint64_t end);

/* Adds a fingerprint from bytes that were read already, or by reading them now. Long ones are cut.
 */
void code_add_fingerprint(struct code *code, uint64_t address, const void *bytes, size_t size);
void code_read_fingerprint(struct code *code, const struct process *process, uint64_t address,
                           size_t size);

/* Adds the first instructions as a fingerprint. */
void code_fingerprint_start(struct code *code, const struct process *process);

void code_drop_fingerprint(struct code *code);

/* Asks the fingerprints, and updates `last_seen` or `is_broken`. */
bool code_is_unchanged(struct code *code, const struct process *process);
