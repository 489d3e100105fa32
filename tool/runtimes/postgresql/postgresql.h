/* PostgreSQL names its JIT code only if told to, which the environment cannot do. */
#pragma once

#include <glib.h>

#define POSTGRESQL_SETTING "jit_debugging_support=on"

/* The command with that setting added, or NULL if it does not plainly start the server. */
GStrv postgresql_set_up(char **command);
