/* Which of Ruby's instructions a place in YJIT's code was made from. */
#pragma once

#include <glib.h>

#include "base/range.h"
#include "process/process.h"
#include "unwind/sites.h"

/* What has been worked out so far. */
static inline GHashTable *ruby_positions_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

/* The addresses of a run of instructions that holds it. Empty if that cannot be told. */
struct range ruby_position_at(GHashTable *positions, const struct process *process, site_key key);
