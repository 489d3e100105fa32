/* The frames of V8's code: JavaScript, WebAssembly, regular expressions and its own builtins. */
#pragma once

#include "base/cursor.h"
#include "unwind/sites.h"

/* What is known of the function that a pc is in. */
enum v8_stage {
    V8_STAGE_UNKNOWN,
    V8_PAST_PROLOGUE,      /* it has built a frame, though it may have dropped that again */
    V8_PAST_PROLOGUE_STAYS /* and it makes no tail calls */
};

/* Leaves the rule alone if the instructions do not say. */
void v8_frame_rule(const struct code_reader *code, site_key key, enum v8_stage stage,
                   struct rule *rule);

/* The offset by which a compiled function has built its frame, or UINT32_MAX. */
uint32_t v8_prologue_end(struct cursor instructions, bool always_has_frame);

/* For code that is known to have its frame. */
struct rule v8_rule_with_frame(void);

/* Where a call passes the first two, and where the interpreter keeps the third. */
extern const struct v8_registers {
    unsigned closure, instance, bytecode_offset;
} v8_registers;
