/* The builtins with which V8 replaces an optimised frame by slower ones. Only symbols tell them. */
#pragma once

#include "code/code.h"

/* For a site in Node or in its generated code: completes it, if it is in one of them. */
bool v8_describe_deoptimizing(struct code_site *site);
