/* The kernel asks for capabilities, which root may lack and an ordinary user may hold. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>

/* Whether this process holds one, such as CAP_SYS_PTRACE. */
bool has_capability(int capability);
