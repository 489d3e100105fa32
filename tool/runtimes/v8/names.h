/* The names that V8 writes in a perf map or a jitdump. */
#pragma once

#include "jit/announced.h"

dialect_reader v8_read_name;
