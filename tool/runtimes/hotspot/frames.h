/*
 * Modules that hold what Java frames show. The JVM may have freed a method by the time that it is
 * written out, so its names are copied here at once. An address in one of these modules is only a
 * number for a list of source lines, which is given once however often the method is compiled.
 */
#pragma once

#include "code/module.h"

struct module *hotspot_frames_new(enum frame_tier tier);

/* The address that shows these lines, of which the first is the outermost. Copies the strings. */
uint64_t hotspot_frames_add(struct module *module, const struct source_line *lines, size_t count);
