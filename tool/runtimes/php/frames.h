/* The engine's own list of frames, from executor_globals.current_execute_data outwards. */
#pragma once

#include "runtimes/php/functions.h"

enum {
    HOME_NONE = -1,     /* it is shown among the native frames, as every internal function is */
    HOME_DOUBTFUL = -2, /* likewise, but only if its native frame is there */
    HOME_HIDDEN = -3,
};

struct php_frame {
    uint64_t address, function_address;
    uint64_t opline; /* as it was last saved, which is before every call */
    bool is_top, is_generator;
    struct php_function *function;
    int home; /* the activation that is running it, or a HOME_ value */
};

/*
 * Fills an array of struct php_frame, innermost first, as far as the first frame of the script or
 * of the fiber. `current` is where the innermost is pointed to. False if the list is broken.
 */
bool php_read_frames(struct sampled_memory *memory, const struct php_layout *layout,
                     struct php_functions *functions, uint64_t current, GArray *frames);
