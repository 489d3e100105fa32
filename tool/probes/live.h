/* The probes of a running process. */
#pragma once

#include <sys/types.h>

#include "probes/listing.h"

/* Says on standard error what it could not see. */
bool probes_of_process(pid_t pid, GPtrArray *listing, GError **error);

/* Asks the process to publish its lazy and hidden probes, and waits until it has tried. */
bool probes_publish(pid_t pid, double seconds, GError **error);
