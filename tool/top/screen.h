/* The board on a terminal. */
#pragma once

#include "top/function_table.h"

/* False if there is no terminal that can show it. */
bool screen_open(void);
void screen_close(void);

void screen_draw(const struct function_table *table);

/* Acts on the keys that have been pressed, and on a resize. False if one asks to quit. */
bool screen_read_keys(struct function_table *table, bool *has_changed);
