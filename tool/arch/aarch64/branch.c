#include "arch/branch.h"

#include "arch/aarch64/decoder.h"

struct branch arch_branch_at(struct cursor code, uint32_t offset)
{
    struct cursor rest = cursor_after(code, offset);
    struct instruction one = instruction_decode(cursor_u32(&rest), offset);
    bool jumps = one.operation == OP_BRANCH || (one.operation == OP_JUMP && one.target);
    return (struct branch){INSTRUCTION_SIZE, jumps ? one.target : 0, jumps,
                           instruction_ends_run(&one)};
}
