/*
 * Nothing leads from a thread to its Lua state but a register that C code saves where it likes. So
 * the recipe starts from the global states that walks have met, and passes over those that are not
 * running on this thread's stack.
 *
 * Only the registers say how much of a Lua stack is in use, so all of it is copied, and with it
 * what identifies the prototype of each function on it.
 */
#include "runtimes/luajit/recipe.h"

#include "runtimes/luajit/layout.h"

enum step {
    GLOBAL,
    THREAD,
    ENTERED_THREAD,
    C_FRAME,
    RESUMING_C_FRAME,
    FUNCTION,
    PROTOTYPE,
    STRING,
    STEP_COUNT
};

static struct recipe_link pointer(size_t offset, enum step step)
{
    return (struct recipe_link){LINK_POINTER, step, offset};
}

/* The pointer has its flags in its lowest bits. */
static struct recipe_link to_c_frame(size_t offset, enum step step, uint8_t flags)
{
    return (struct recipe_link){LINK_POINTER, step,   offset,        TEST_BITS_ARE,
                                flags,        offset, C_FRAME_FLAGS, .back = flags};
}

void luajit_recipe_add(struct recipe *recipe, const struct luajit_vm *vm, const uint64_t *globals,
                       size_t count)
{
    const size_t c_frame = offsetof(struct lua_thread, c_frame);
    const struct c_frame_layout *at = &luajit_c_frame;
    const struct recipe_step steps[STEP_COUNT] = {
        [GLOBAL] = {GLOBAL_ACTIVITY, vm->running_thread + RUNNING_TRACE_BASE + SLOT_SIZE,
                    .links = {pointer(GLOBAL_MAIN_THREAD, THREAD),
                              pointer(vm->running_thread, THREAD)}},
        [THREAD] = {0, sizeof(struct lua_thread),
                    .links = {{LINK_WITHIN, ENTERED_THREAD, .test = TEST_IS_IN_STACK,
                               .tested = c_frame}}},
        [ENTERED_THREAD] = {.is_passed = true,
                            .links = {to_c_frame(c_frame, C_FRAME, 0),
                                      to_c_frame(c_frame, RESUMING_C_FRAME, C_FRAME_RESUMES),
                                      {LINK_TAGGED, FUNCTION, offsetof(struct lua_thread, stack),
                                       .mask = tag_of(TYPE_FUNCTION),
                                       .length = offsetof(struct lua_thread, stack_end),
                                       .extra = STACK_RESERVE}}},
        [C_FRAME] = {.is_passed = true,
                     .links = {to_c_frame(at->previous, C_FRAME, 0),
                               to_c_frame(at->previous, RESUMING_C_FRAME, C_FRAME_RESUMES)}},
        /* If Lua has resumed the coroutine, the C frame of that thread comes next. */
        [RESUMING_C_FRAME] = {.is_passed = true, .links = {pointer(at->size + at->thread, THREAD)}},
        [FUNCTION] = {0, sizeof(struct lua_function),
                      .links = {{LINK_POINTER, PROTOTYPE, offsetof(struct lua_function, bytecode),
                                 TEST_BITS_ARE, 0, offsetof(struct lua_function, builtin),
                                 UINT8_MAX, .back = sizeof(struct lua_prototype)}}},
        [PROTOTYPE] = {0, sizeof(struct lua_prototype),
                       .links = {pointer(offsetof(struct lua_prototype, chunk_name), STRING)}},
        [STRING] = {0, sizeof(struct lua_string)},
    };
    struct recipe_start starts[MAX_GLOBAL_STATES];
    for (size_t i = 0; i < count; i++)
        starts[i] = (struct recipe_start){globals[i], GLOBAL};
    recipe_add(recipe, starts, count, steps, STEP_COUNT);
}
