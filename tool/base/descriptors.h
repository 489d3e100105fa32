/* Descriptors that grow with the targets must leave some for files, without which nothing has a
 * name. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Raises the limit as far as it goes. Call it after any command has been forked. */
void descriptors_raise_limit(void);

/* Fails if even that leaves too few for a recording. */
bool descriptors_check_limit(GError **error);

/* Whether one that has just been opened may stay open. */
bool descriptor_is_spare(int fd);
