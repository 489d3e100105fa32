/* Says what will work here, why the rest will not, and what would mend it. It changes nothing. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* For a command that is launched if `pid` is 0. Returns whether anything can be recorded. */
bool doctor_engines(pid_t pid, FILE *out);

/* The runtimes on PATH. */
void doctor_runtimes(FILE *out);

/* How a running process's stacks come out. */
void doctor_process(pid_t pid, FILE *out);
