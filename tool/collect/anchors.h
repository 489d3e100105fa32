/* Finds the copies of libunspool in a process, from the ELF notes in its memory. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* The addresses, as uint64_t, at which notes say that anchors are. `memory` is /proc/PID/mem. */
GArray *anchors_find(pid_t pid, int memory);
