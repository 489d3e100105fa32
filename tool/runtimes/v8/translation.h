/* A frame translation tells the deoptimiser which interpreted frames one point stands for. */
#pragma once

#include "runtimes/v8/objects.h"

struct v8_translated_frame {
    uint32_t literal; /* the index of its function */
    uint32_t bytecode_offset;
};

/* Replaces `frames` with those of the translation at `start`, outermost first. */
bool v8_translate(const struct v8_release *release, struct cursor translations, uint32_t start,
                  GArray *frames);
