#pragma once

#include "runtimes/terms.h"

/* Frames for what the global state says that it is doing, since stripped code cannot say. */
#define ACTIVITY_MODULE "[LuaJIT]"
#define COMPILER_FRAME "[trace compiler]"

extern const struct terms luajit_terms;
