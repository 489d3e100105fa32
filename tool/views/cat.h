/* Prints the records of an FXT file, one to a line. */
#pragma once

#include <stdio.h>

#include "profile/fxt_file.h"

enum cat_format {
    CAT_TEXT,
    CAT_JSON
};

/* Stops early if `out` fails. */
void cat_print(FxtFile *file, enum cat_format format, FILE *out);
