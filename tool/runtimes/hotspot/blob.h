/* The code cache. Everything that HotSpot generates is in a blob there. */
#pragma once

#include "runtimes/hotspot/epoch.h"

enum blob_kind {
    BLOB_COMPILED,    /* an nmethod: a Java method from C1, C2 or a JVMCI compiler */
    BLOB_NATIVE,      /* an nmethod too: the wrapper of a native method */
    BLOB_INTERPRETER, /* a codelet for each bytecode and each kind of method entry */
    BLOB_ROUTINES,    /* many routines that return as C functions do */
    BLOB_DISPATCH,    /* many stubs that jump on without touching the stack */
    BLOB_TRAP,        /* makes a frame that looks as if compiled code had called it */
    BLOB_DEOPTIMIZER, /* a trap that goes on to replace its caller's frame with interpreted ones */
    BLOB_STUB,        /* any other: it is called at its start, or just after a jump or return */
};

struct blob {
    struct range extent, code;
    enum blob_kind kind;
    char *name;
    int32_t frame_size; /* in bytes, with the return address. Not positive if it has none. */
    struct seen_range seen;
    GHashTable *places; /* for the walker, by site key */

    struct nmethod {
        int64_t id;
        uint64_t method;
        int level;
        struct range call_stubs; /* the exception and deoptimisation handlers follow them */
        uint64_t deopt_handlers[2];
        int32_t original_pc; /* its slot in a deoptimised frame */
        struct range point_table;
        uint64_t scopes, metadata;
        GArray *points;          /* read on demand: see scope.h */
        struct flow_graph *flow; /* likewise: see flow.h */
    } nmethod;
};

/* What does not change about one of the cache's heaps. */
struct code_heap {
    struct range reserved;
    uint64_t segment_bits, segment_map;
};

struct place;

struct code_cache {
    const struct hotspot_vm *vm;
    struct epoch epoch;
    struct code_heap heaps[8]; /* read when an address is in none */
    GTree *blobs;              /* a range tree, by their extents */
    /* For the walker, in front of the tree and the blobs' places. Emptied when a blob goes. */
    struct recent_place {
        uint64_t key;
        const struct blob *blob;
        const struct place *place;
    } recent[8191];
};

void code_cache_init(struct code_cache *cache, const struct hotspot_vm *vm);
void code_cache_clear(struct code_cache *cache);

/* Whether code is freed only by collections of the whole heap, which are rare. */
bool code_cache_is_collected(const struct code_cache *cache);

/* A sweeper may free the code of an unloaded class without another look at the stacks. */
void code_cache_watch_classes(struct code_cache *cache, const struct epoch *classes);

/* An nmethod may outlast its class, and its tables then lead to whatever has come in its place. */
bool blob_has_lost_method(const struct hotspot_vm *vm, const struct blob *blob);

/* All that is reserved for it. */
struct range code_cache_bounds(const struct hotspot_vm *vm);

/* Says what is there now, and frees no blob. */
enum blob_kind code_cache_kind_at(struct code_cache *cache, uint64_t address);

/* The blob whose code was at an address. It is valid until the next call. */
enum outcome code_cache_find(struct code_cache *cache, uint64_t address, struct moment moment,
                             struct blob **blob);
