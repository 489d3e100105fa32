/* Unwind rules for .NET's methods, from the tables that the runtime keeps for itself. */
#pragma once

#include "code/code.h"

struct dotnet_frames {
    const struct process *process;
    GArray *regions; /* the executable mappings that have been looked at, sorted */
};

void dotnet_frames_init(struct dotnet_frames *frames, const struct process *process);
void dotnet_frames_clear(struct dotnet_frames *frames);

/* False if no method is there. */
bool dotnet_frames_rule(struct dotnet_frames *frames, const struct code *code,
                        const struct code_reader *reader, site_key key, struct rule *rule);

/* Whether the code there was made at run time, and is not part of an assembly. */
bool dotnet_frames_is_compiled(struct dotnet_frames *frames, uint64_t address);
