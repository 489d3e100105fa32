/* YJIT's code is not decoded here, so it gives no line. */
#include "runtimes/ruby/positions.h"

struct range ruby_position_at(GHashTable *positions G_GNUC_UNUSED,
                              const struct process *process G_GNUC_UNUSED,
                              site_key key G_GNUC_UNUSED)
{
    return (struct range){0};
}
