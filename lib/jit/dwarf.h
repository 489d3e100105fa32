/* The DWARF sections that describe one function. Each starts at a multiple of 8 in `out`. */
#pragma once

#include <unspool/jit.h>

#include "jit/bytes.h"

/* The function's own table, or one made from its steps. Its addresses are relative to this. */
uint64_t usp_jit_frame_address(const usp_jit_function *function);
void usp_jit_put_frame(struct usp_bytes *out, const usp_jit_function *function);

/* For a function that has lines. */
void usp_jit_put_abbreviations(struct usp_bytes *out, const usp_jit_function *function);
void usp_jit_put_info(struct usp_bytes *out, const usp_jit_function *function);
void usp_jit_put_lines(struct usp_bytes *out, const usp_jit_function *function);
