#pragma once

#include "cli/verb.h"

/*
 * Stores the options in their variables, and moves the operands to the end of argv, whose first
 * word is the verb. Returns the index of the first operand, or -1. Stops at --help, setting `help`.
 */
int parse_options(const struct verb *verb, int argc, char **argv, bool *help, GError **error);
