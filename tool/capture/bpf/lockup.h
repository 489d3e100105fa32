/*
 * Some kernels must not be sampled with BPF. Under CONFIG_HARDENED_USERCOPY, which distributions
 * set, reading a program's memory takes the lock of the kernel's own mappings. If the timer has
 * interrupted that lock's holder, the CPU waits for itself, and soon all the others wait too.
 */
#pragma once

#include <sys/utsname.h>

/* NULL if that kernel is safe. Otherwise the first release after it that is, as "6.1.36". */
const char *lockup_mended_in(const struct utsname *kernel);
