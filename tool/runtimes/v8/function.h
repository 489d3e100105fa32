/* A function of JavaScript, which V8 calls a SharedFunctionInfo. */
#pragma once

#include "runtimes/v8/script.h"

/* What a frame shows. It need not be JavaScript, and then it has a name alone. */
struct v8_function {
    char *name; /* empty if it is anonymous */
    struct v8_script *script;
    uint32_t start; /* in the script */
};

/* What reading a function needs, and the bytes of scripts that were new to the heap. */
struct v8_reading {
    struct v8_reader *reader;
    struct v8_heap *heap;
    size_t bytes;
};

/* No other function of its heap has the same, ever. 0 if it cannot be read. */
uint64_t v8_function_id(struct v8_reader *reader, const struct v8_object *function);

/* Its bytecode, from the function or from its baseline Code. */
struct v8_object v8_bytecode_of(struct v8_reader *reader, const struct v8_object *holder);

bool v8_function_read(struct v8_reading *reading, const struct v8_object *function,
                      struct v8_function *result);

void v8_function_clear(struct v8_function *function);
