/* The ELF object in which debuggers expect a JIT to describe its code. */
#pragma once

#include <unspool/jit.h>

#include "jit/bytes.h"

enum {
    USP_ELF_HEADER_SIZE = 64
};

/* `out` must be empty. Without a function, the object is a header alone. */
void usp_jit_put_object(struct usp_bytes *out, const usp_jit_function *function);
