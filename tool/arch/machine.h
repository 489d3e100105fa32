/* The registers and sizes of the machine that is built for. */
#pragma once

#include "arch/x86_64/machine.h"
