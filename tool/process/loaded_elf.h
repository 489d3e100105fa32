/*
 * The ELF headers and notes that a process has loaded. They are read from its memory, since a file
 * may have been replaced or stripped of its sections. `memory` is /proc/PID/mem.
 */
#pragma once

#include <elf.h>

#include "process/mappings.h"

/* As Elf64_Phdr, for the file whose first byte is at `start`. None if it is no 64-bit ELF file. */
GArray *loaded_segments(int memory, uint64_t start);

/* A note that holds the distance, in 32 or 64 bits, from its contents to something. */
struct pointer_note {
    uint32_t type;
    uint64_t address;
};

/* Those that have that owner, in the files that are mapped for execution. */
GArray *loaded_pointer_notes(int memory, const GArray *mappings, const char *owner);
