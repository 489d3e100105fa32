/* The JIT's calls are not decoded here, so they give no line. */
#include "runtimes/php/oplines.h"

bool php_takes_opline(struct module *module G_GNUC_UNUSED, uint64_t function G_GNUC_UNUSED)
{
    return false;
}

bool php_jit_saves_opline(const struct process *process G_GNUC_UNUSED,
                          uint64_t return_address G_GNUC_UNUSED)
{
    return false;
}
