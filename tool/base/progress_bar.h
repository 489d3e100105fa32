/* A progress bar on standard error, for work that takes long enough to be seen on a terminal. */
#pragma once

#include <stdint.h>

/* Cheap enough to call for every record. For one thread alone. */
void progress_bar_show(const char *what, uint64_t done, uint64_t all);

/* Call before printing anything else. */
void progress_bar_clear(void);
