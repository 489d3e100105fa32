#pragma once

#include <stdio.h>

#include "cli/verb.h"

/* What `unspool --help` prints. */
void help_print_verbs(FILE *out);

/* What `unspool VERB --help` prints. */
void help_print(const struct verb *verb);
