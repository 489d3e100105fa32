/* The modules behind mappings. Processes that map the same file share one. */
#pragma once

#include "code/code.h"
#include "process/mappings.h"

struct files;

struct files *files_new(void);
void files_free(struct files *files);

/* The code in an executable mapping. Its kind is FRAME_JIT unless it is part of an ELF file. */
struct code *files_map(struct files *files, const struct process *process,
                       const struct mapping *mapping);

/* Another range of the same code. */
struct code *mapped_code_copy(const struct code *original, uint64_t start, uint64_t end);
