/* Probes that a file describes. */
#pragma once

#include "probes/listing.h"

/* Adds the SDT notes of an ELF file, under the name `path`. Semaphores get the addresses that the
 * file's own headers would give them. */
bool probes_read_notes(int fd, const char *path, GPtrArray *listing, GError **error);

bool probes_of_file(const char *path, GPtrArray *listing, GError **error);
