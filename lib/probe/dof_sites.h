/*
 * The instructions that DTrace patches. Each probe needs its own: a function that returns whether
 * it is enabled, and one that is called with its arguments and does nothing.
 *
 * They are made by the assembler and lie in the library's text, like any static probe's, so they
 * need no writable code and no entitlement. A page of them is read in only when it is used.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Chosen here and not by the build, which may be making a universal library. Each gives a site's
 * code, with the is-enabled function first, and the offsets that the kernel expects to be told.
 */
#ifdef __x86_64__
#include "probe/dof_site_x86_64.h"
#else
#include "probe/dof_site_aarch64.h"
#endif

#define USP_DOF_SITES 32768
#define USP_DOF_SITE_SIZE 16

/* Site 0 is never given to the kernel, so it shows what an unpatched site looks like. */
enum {
    USP_DOF_NO_SITE,
    USP_DOF_ANCHOR_SITE,
    USP_DOF_FIRST_SITE,
};

extern const uint8_t usp_dof_sites[USP_DOF_SITES][USP_DOF_SITE_SIZE] __asm__("usp_dof_sites")
    __attribute__((visibility("hidden")));

/* Returns USP_DOF_NO_SITE if none is left. */
uint32_t usp_dof_site_take(void);
void usp_dof_site_give_back(uint32_t site);
bool usp_dof_site_is_patched(uint32_t site);
