/*
 * An interpreted function is a module whose addresses are line numbers, for source_frame(). Those
 * with the same name and file are one, so compiling the same text again and again adds nothing.
 */
#pragma once

#include "code/module.h"

/* A set of them. Emptying it spares those that somebody holds a reference to. */
GHashTable *script_functions_new(void);

/* The set's own reference. Line 0 of a function is no line. */
struct module *script_function(GHashTable *functions, enum frame_kind kind, const char *name,
                               const char *file);
