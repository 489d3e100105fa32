/* The jmp_buf in which a task that is suspended keeps its registers. One file per architecture. */
#pragma once

#include "process/steady_reader.h"

/* glibc scrambles some with `guard`. False unless they lead into the stack, with or without that.
 */
bool julia_read_context(struct steady_reader *reader, uint64_t address, uint64_t guard,
                        struct range stack, struct registers *registers);
