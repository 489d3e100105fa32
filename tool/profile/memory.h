/* The recorder's counters of each process's memory, as a profile keeps them. */
#pragma once

#include <unspool/fxt.h>

#include "profile/profile.h"

/* Ignores any other counter. */
void profile_add_memory(Profile *profile, const usp_fxt_record *counter);

/* `process_names` are by id. */
void profile_finish_memory(Profile *profile, GHashTable *process_names);

/* Keeps what holds in a range of time, for the processes of some threads or, with NULL, for all. */
void profile_filter_memory(Profile *profile, const bool *threads, uint64_t start, uint64_t end);
