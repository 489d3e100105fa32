/* Where .NET keeps what we read: by its data contract, and by release for what that leaves out. */
#pragma once

#include "code/source.h"

/* Offsets, each in the structure that its name starts with. */
struct dotnet_layout {
    int32_t section_flags, section_module, section_heap;
    int32_t heap_base, heap_map;
    int32_t header_method, header_part_count;
    int32_t method_chunk_index, method_flags, dynamic_name;
    int32_t chunk_size, chunk_tokens;
    int32_t type_module, type_virtual_count;
    int32_t module_file, module_precompiled, file_image, image_layout, layout_base;
    int32_t precompiled_header, precompiled_owner, precompiled_functions, precompiled_count,
        precompiled_methods;
};

struct clr {
    const struct process *process;
    int version;
    uint64_t sections; /* the address of the one that has the address of their map */
    struct dotnet_layout layout;
};

/* That of the runtime in the source's library, or NO_VERSION. */
int dotnet_version(const struct source *source);

/* For a version that is known. */
void dotnet_layout_read(const struct source *source, int version, struct dotnet_layout *layout);

/* Any word of the process, or 0. */
static inline uint64_t dotnet_word(const struct clr *clr, uint64_t address)
{
    uint64_t word;
    return PROCESS_READ(clr->process, address, &word) ? word : 0;
}
