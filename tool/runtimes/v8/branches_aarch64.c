#include "runtimes/v8/branches.h"

#include "arch/aarch64/decoder.h"

struct v8_branch v8_branch_at(struct cursor code, uint32_t offset)
{
    struct cursor rest = cursor_after(code, offset);
    struct instruction one = instruction_decode(cursor_u32(&rest), offset);
    bool jumps = one.operation == OP_BRANCH || (one.operation == OP_JUMP && one.target);
    return (struct v8_branch){INSTRUCTION_SIZE, jumps ? one.target : 0, jumps,
                              instruction_ends_run(&one)};
}
