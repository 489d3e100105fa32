/* What only Linux's files ask of the system. The rules of sys.h hold here too. */
#pragma once

#include <time.h>

#include "sys/sys.h"

/* Returns a descriptor of an empty file that lives in memory and has no path. */
int usp_sys_memory_file(const char *name);

/* Stores the start of a file in /proc or /sys as a string, which is empty after a failure. */
void usp_sys_read_text(const char *path, char *text, size_t size);

/* Sleeps while the word has this value, until it is woken or the timeout, if any, has passed. */
void usp_sys_futex_wait(_Atomic uint32_t *word, uint32_t value, const struct timespec *timeout);
void usp_sys_futex_wake_one(_Atomic uint32_t *word);
