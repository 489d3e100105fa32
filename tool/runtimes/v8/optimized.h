/* The functions of optimised code, and where in it each is. */
#pragma once

#include "runtimes/v8/code.h"

/* No other compilation in its heap has the same, ever. 0 if it cannot be read. */
uint64_t v8_optimized_id(struct v8_reader *reader, const struct v8_object *object);

/* Sets the module, positions and exits of code that has its instructions. `object` is its Code. */
bool v8_optimized_read(struct v8_reading *reading, const struct v8_object *object,
                       struct v8_code *code);
