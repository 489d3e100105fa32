/* The modules behind mappings. Processes that map the same file share one. */
#pragma once

#include "code/code.h"
#include "process/mappings.h"

struct mapped_files;

struct mapped_files *mapped_files_new(void);
void mapped_files_free(struct mapped_files *files);

/* For whatever else their sources share, each under a key of its own. */
GData **mapped_files_common(struct mapped_files *files);

/* The code in an executable mapping. Its kind is FRAME_JIT unless it is part of an ELF file. */
struct code *mapped_files_map(struct mapped_files *files, const struct process *process,
                              const struct mapping *mapping);

/* Another range of the same code. */
struct code *mapped_code_copy(const struct code *original, uint64_t start, uint64_t end);
