/* For BPF programs: how the kernel keeps the registers of the machine that is built for. */
#pragma once

#include "arch/x86_64/bpf.h"
