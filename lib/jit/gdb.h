/* The GDB JIT interface. The caller keeps these two from running at once. */
#pragma once

#include "jit/index.h"

void usp_gdb_add(struct usp_gdb_entry *entry);
void usp_gdb_remove(struct usp_gdb_entry *entry);
