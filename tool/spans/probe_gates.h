/* The recorder's part in turning on a running program's probes. See lib/probe/recording.c. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Marks the gates of the probes that match, and adds the patterns that did to `matched`. */
bool probe_gates_raise(pid_t pid, const char *patterns, uint64_t *matched, GError **error);
