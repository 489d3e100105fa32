/* A live table of the hottest functions: on a terminal, or else one plain table after another. */
#pragma once

#include "record/record.h"
#include "top/function_table.h"

/* False after it has said why. */
bool top(struct record_options options, enum function_table_order order, enum measure measure);
