/* The bytes are those that Apple's linker writes over a call, and it records the address of that
 * call's operand. The kernel takes a probe to be in the middle of a function, and reads its seventh
 * argument from the top of the stack, so the return address is kept out of the way meanwhile. */
#pragma once

#define USP_DOF_SITE_CODE                                             \
    ".byte 0x33, 0xc0, 0x90, 0x90, 0x90\n" /* xor %eax, %eax; nops */ \
    "ret\n"                                                           \
    "pop %r11\n"                                                      \
    ".byte 0x90, 0x0f, 0x1f, 0x40, 0x00\n" /* nops */                 \
    "push %r11\n"                                                     \
    "ret\n"

enum {
    USP_DOF_RECORDED_ENABLED = 0 + 1,
    USP_DOF_FIRE_FUNCTION = 6,
    USP_DOF_RECORDED_FIRE = 8 + 1,
};
