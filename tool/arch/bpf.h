/* For BPF programs: how the kernel keeps the registers of the machine that is built for. */
#pragma once

#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#include "arch/aarch64/bpf.h"
#else
#include "arch/x86_64/bpf.h"
#endif
