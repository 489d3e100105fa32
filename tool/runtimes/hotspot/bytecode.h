/* The loops and calls in a method's bytecodes. */
#pragma once

#include "runtimes/hotspot/vm.h"

struct bytecode_loop {
    int32_t head, last;
};

struct bytecode_call {
    int32_t at;
    uint16_t operand;
    enum {
        CALL_FIXED,
        CALL_VIRTUAL,
        CALL_DYNAMIC, /* through an interface or a method handle */
    } kind;
};

struct outline {
    uint64_t pool;
    int32_t size;
    GArray *loops, *calls; /* in order; without the calls that only prepare an exception */
};

/* False if it cannot be read, and it must be cleared either way. */
bool outline_read(const struct hotspot_vm *vm, uint64_t method, struct outline *outline);
void outline_clear(struct outline *outline);
typedef struct outline Outline;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outline, outline_clear)

/* False if that depends on the receiver. `callee` is 0 if the call has never been made. */
bool outline_callee(const struct hotspot_vm *vm, const struct outline *outline,
                    const struct bytecode_call *call, uint64_t *callee);
