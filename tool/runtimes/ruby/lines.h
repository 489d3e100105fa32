/* The line of each of an iseq's instructions. */
#pragma once

#include "runtimes/ruby/objects.h"

/* From the struct iseq_insn_info of so many words of instructions. Empty if it cannot be read. */
GArray *ruby_lines_read(const struct process *process, const uint8_t *info, uint32_t words);

/* 0 unless all of the words have the same. */
uint32_t ruby_line_of(GArray *lines, struct range words);
