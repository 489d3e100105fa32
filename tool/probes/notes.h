/* Probes that the SDT notes of an ELF file describe. */
#pragma once

#include "probes/listing.h"

/*
 * Adds them under the name `path`. Semaphores get the addresses that the file's own headers would
 * give them.
 */
bool probes_read_notes(int fd, const char *path, GPtrArray *listing, GError **error);
