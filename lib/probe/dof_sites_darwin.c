#include "probe/dof_sites.h"

#include <string.h>

#include "probe/backend.h"
#include "sys/compiler.h"

/* The tests assemble this file as ELF. */
#ifdef __MACH__
#define HIDDEN ".private_extern"
#else
#define HIDDEN ".hidden"
#endif
#define REPEAT(count, code) ".rept " USP_TEXT_OF(count) "\n" code ".endr\n"

__asm__(".text\n"
        ".p2align 4\n"
        ".globl usp_dof_sites\n" HIDDEN " usp_dof_sites\n"
        "usp_dof_sites:\n" REPEAT(USP_DOF_SITES, USP_DOF_SITE_CODE));

static bool taken[USP_DOF_SITES];

/* Goes round the sites, so that a thread still at one that was given back has long left it. */
uint32_t usp_dof_site_take(void)
{
    static uint32_t site;
    for (uint32_t tried = 0; tried < USP_DOF_SITES; tried++) {
        site = (site + 1) % USP_DOF_SITES;
        if (site >= USP_DOF_FIRST_SITE && !taken[site] && !usp_dof_site_is_patched(site)) {
            taken[site] = true;
            return site;
        }
    }
    return USP_DOF_NO_SITE;
}

void usp_dof_site_give_back(uint32_t site)
{
    taken[site] = false;
}

bool usp_dof_site_is_patched(uint32_t site)
{
    return memcmp(usp_dof_sites[site], usp_dof_sites[USP_DOF_NO_SITE], USP_DOF_SITE_SIZE) != 0;
}

bool usp_backend_is_traced(void *site, USP_UNUSED const union usp_gate *gate)
{
    return ((int (*)(void))site)();
}

#define FOUR_WORDS uint64_t, uint64_t, uint64_t, uint64_t
#define SIXTEEN_WORDS FOUR_WORDS, FOUR_WORDS, FOUR_WORDS, FOUR_WORDS
#define FOUR(v) (v)[0], (v)[1], (v)[2], (v)[3]
#define SIXTEEN(v) FOUR(v), FOUR((v) + 4), FOUR((v) + 8), FOUR((v) + 12)

void usp_backend_fire(void *site, const uint64_t *values, unsigned count)
{
    uint64_t all[32] = {0};
    _Static_assert(USP_ARGUMENTS_MAX <= sizeof all / sizeof *all, "the call passes them all");
    memcpy(all, values, count * sizeof *values);
    void *function = (char *)site + USP_DOF_FIRE_FUNCTION;
    ((void (*)(SIXTEEN_WORDS, SIXTEEN_WORDS))function)(SIXTEEN(all), SIXTEEN(all + 16));
}
