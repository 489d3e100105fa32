/* What a blocked thread is waiting for, from its system call and the descriptors that it names. */
#pragma once

#include "process/system_call.h"

/* The answer holds only if the thread has not run since the call was read. */
enum wait_kind wait_cause(struct process thread, const struct system_call *call);
