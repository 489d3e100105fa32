/* The registers and sizes of the machine that is built for. */
#pragma once

#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#include "arch/aarch64/machine.h"
#else
#include "arch/x86_64/machine.h"
#endif
