/* What an SDT image needs to know about the processor. */
#pragma once

#include <stdint.h>

#include "probe/signature.h"

enum {
    USP_SITE_SIZE = 16
};

/* A site is a function that does nothing, so its arguments are where the C ABI puts them. */
struct usp_sdt_arch {
    uint16_t machine;
    const char *operands[USP_ARGUMENTS_PORTABLE];
    /* The end of a CIE: the return address's column, then the rules at a function's entry. */
    uint8_t unwind[9];
};

extern const struct usp_sdt_arch usp_sdt_arch;

/* The USP_SITE_SIZE bytes of a site: an instruction for tracers to replace, and a return. */
const uint8_t *usp_sdt_site_code(bool shortest);
