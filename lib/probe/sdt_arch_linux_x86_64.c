#include <elf.h>

#include "probe/sdt_arch.h"
#include "sys/image_linux.h"

const struct usp_sdt_arch usp_sdt_arch = {
    .machine = EM_X86_64,
    .operands = {"%rdi", "%rsi", "%rdx", "%rcx", "%r8", "%r9", "8(%rsp)", "16(%rsp)", "24(%rsp)",
                 "32(%rsp)", "40(%rsp)", "48(%rsp)"},
    /* Column 16; the frame is at rsp + 8, with the return address just below it. */
    .unwind = {16, /* augmentation */ 1, 0x1b, /* def_cfa */ 0x0c, 7, 8, /* offset */ 0x90, 1},
};

/*
 * Recent kernels turn one form of nop into a call, which is cheaper than a trap. It is not the same
 * form in all of them, and older ones step slowly through a long nop, or refuse its prefix.
 */
const uint8_t *usp_sdt_site_code(bool shortest)
{
    static const uint8_t nop1[USP_SITE_SIZE] = {0x90, 0xc3};
    static const uint8_t nop5[USP_SITE_SIZE] = {0x0f, 0x1f, 0x44, 0, 0, 0xc3};
    static const uint8_t nop10[USP_SITE_SIZE] = {0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0, 0xc3};
    unsigned kernel = shortest ? 0 : usp_sys_kernel_version();
    return kernel >= USP_KERNEL(7, 3) ? nop10 : kernel >= USP_KERNEL(6, 18) ? nop5 : nop1;
}
