/* The frames of V8's code: JavaScript, WebAssembly, regular expressions and its own builtins. */
#pragma once

#include "unwind/sites.h"

/* Leaves the rule alone if the instructions do not say. */
void v8_frame_rule(const struct code_reader *code, site_key key, struct rule *rule);

/* For code that is known to have its frame. */
struct rule v8_rule_with_frame(void);
