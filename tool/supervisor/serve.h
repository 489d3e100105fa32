/* The supervisor's own side. */
#pragma once

#include "supervisor/shared.h"

/* For the new process. `words` may be NULL. */
_Noreturn void serve(pid_t recorder, int socket, struct shared *shared, const int gate[2],
                     char **words, char **environment);
