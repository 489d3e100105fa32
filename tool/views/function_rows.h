/* The table of functions that `report` and `top` have in common. */
#pragma once

#include <stdio.h>

void print_function_heading(FILE *out, int width);

/* The shares are in percent. The module is left out if there is too little room. */
void print_function_row(FILE *out, int width, double self, double total, const char *name,
                        const char *module);
