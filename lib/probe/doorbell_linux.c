/*
 * How the outside finds the library: the static probe unspool:doorbell, and the registry's note.
 * They are spelled out here because <sys/sdt.h> is no part of libc.
 */
#include "probe/backend.h"
#include "sys/compiler.h"

/* Tracers look for semaphores in a section of this name. */
__attribute__((used, section(".probes"))) union usp_gate usp_doorbell;

/* clang-format off */
__asm__(".pushsection .note.unspool, \"a\", %note\n"
        ".balign 4\n"
        ".4byte 8, 8, " USP_TEXT_OF(USP_REGISTRY_VERSION) "\n"
        ".asciz \"" USP_REGISTRY_NOTE "\"\n"
        ".8byte usp_registry - .\n"
        ".popsection\n");
/* clang-format on */

/* From _.stapsdt.base, which <sys/sdt.h> also defines, tracers tell if a file was prelinked. */
__attribute__((noinline)) void usp_backend_fire_doorbell(void)
{
    __asm__ volatile("1: nop\n"
                     ".pushsection .note.stapsdt, \"\", %note\n"
                     ".balign 4\n"
                     ".4byte 8, 3f - 2f, 3\n"
                     ".asciz \"stapsdt\"\n"
                     "2: .8byte 1b, _.stapsdt.base, usp_doorbell\n"
                     ".asciz \"unspool\", \"doorbell\", \"\"\n"
                     "3: .balign 4\n"
                     ".popsection\n"
                     ".ifndef _.stapsdt.base\n"
                     ".pushsection .stapsdt.base, \"aG\", %progbits, .stapsdt.base, comdat\n"
                     ".weak _.stapsdt.base\n"
                     ".hidden _.stapsdt.base\n"
                     "_.stapsdt.base: .space 1\n"
                     ".popsection\n"
                     ".endif\n");
}
