/* The DWARF expressions that unwind tables use for PLT stubs, realigned stacks and the like. */
#pragma once

#include "unwind/frame.h"
#include "unwind/rule.h"

struct expression_result {
    uint64_t value;
    bool is_address; /* of the answer, rather than the answer itself */
};

enum outcome expression_evaluate(const struct expression *expression,
                                 const struct frame_state *frame, uint64_t cfa,
                                 struct expression_result *result);
