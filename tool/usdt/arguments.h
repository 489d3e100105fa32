/* The arguments of a static probe's hit, as a recording holds them. */
#pragma once

#include <unspool/fxt.h>

#include "unwind/walk.h"
#include "usdt/sites.h"

/* Fills in the site's count of them. Their texts stay in `copy`, or are put in `storage`. */
void hit_arguments(struct probe_site *site, const struct hit_record *hit,
                   const struct stack_window *copy, GStringChunk *storage, usp_fxt_arg *arguments);
