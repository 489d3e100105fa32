#pragma once

#include "runtimes/runtime.h"

extern const struct runtime unread_pypy_runtime;
