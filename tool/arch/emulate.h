/* The symbolic machine of the architecture that is built for. */
#pragma once

#ifdef __aarch64__
#include "arch/aarch64/emulate.h"
#else
#include "arch/x86_64/emulate.h"
#endif
