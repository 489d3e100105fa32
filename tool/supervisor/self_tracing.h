/*
 * A thread can have one tracer. Leak checkers and crash reporters trace their own program, from a
 * child that they make for the purpose, and fail if we hold one of its threads just then.
 */
#pragma once

#include "process/process.h"

/* Whether the thread, or its process's main one, has just made a child that could be such. */
bool may_trace_itself(struct process thread);
