#include <elf.h>

#include "probe/sdt_arch.h"
#include "sys/compiler.h"

const struct usp_sdt_arch usp_sdt_arch = {
    .machine = EM_AARCH64,
    .operands = {"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "[sp]", "[sp, 8]", "[sp, 16]",
                 "[sp, 24]"},
    /* Column 30, the link register; the frame is at sp. */
    .unwind = {30, /* augmentation */ 1, 0x1b, /* def_cfa */ 0x0c, 31, 0},
};

const uint8_t *usp_sdt_site_code(USP_UNUSED bool shortest)
{
    static const uint8_t nop_ret[USP_SITE_SIZE] = {0x1f, 0x20, 0x03, 0xd5, 0xc0, 0x03, 0x5f, 0xd6};
    return nop_ret;
}
