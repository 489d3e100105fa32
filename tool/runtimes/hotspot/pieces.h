/* Some blobs hold many pieces of code: the interpreter's codelets, and shared routines. */
#pragma once

#include "runtimes/hotspot/vm.h"

struct piece {
    struct range code;
    char *name;
};

struct pieces {
    const struct hotspot_vm *vm;
    GArray *known;         /* of struct piece, sorted */
    uint64_t last_codelet; /* the end of those that are known */
    uint64_t last_routine; /* the newest of those that are known */
};

void pieces_init(struct pieces *pieces, const struct hotspot_vm *vm);
void pieces_clear(struct pieces *pieces);

/* The piece at an address, or NULL. It is valid until the next call. */
const struct piece *pieces_find(struct pieces *pieces, uint64_t address);
