/* The table of functions that `report` and `top` have in common. */
#pragma once

#include <stdio.h>

#include "views/amounts.h"

void print_function_heading(FILE *out, int width);

/* The shares are in percent. The module is left out if there is too little room. */
void print_function_row(FILE *out, int width, struct amount self, struct amount total,
                        const char *name, const char *module);
