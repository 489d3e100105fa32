/*
 * Where compiled code is in the source. For the points at which a frame may be inspected, an
 * nmethod records a scope: a method and bytecode, with the scope that it was inlined into.
 */
#pragma once

#include "runtimes/hotspot/blob.h"
#include "runtimes/hotspot/method.h"

enum {
    MAX_SCOPES = 256
};

struct scopes {
    size_t count;
    struct scope {
        uint64_t method;
        int32_t bytecode;
    } at[MAX_SCOPES]; /* outermost first */
};

/* To be called before the rest. False if the nmethod's table makes no sense. */
bool scopes_prepare(const struct hotspot_vm *vm, struct blob *blob);

/* Whether there is a point at exactly this pc. For a call, that is its return address. */
bool scopes_has_point(const struct blob *blob, uint64_t pc);

/* The scopes of the point at a pc, or just the nmethod's own method if there is none there. */
bool scopes_read(const struct hotspot_vm *vm, const struct blob *blob, uint64_t pc,
                 struct scopes *scopes);

/* Keeps only the methods that both are in, by the same calls. */
void scopes_keep_common(struct scopes *scopes, const struct scopes *other);

/* Keeps only the methods that are also inlined at the last point before a pc. */
bool scopes_keep_since(const struct hotspot_vm *vm, const struct blob *blob, uint64_t pc,
                       struct scopes *scopes);
