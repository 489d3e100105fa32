/* What frames.c and functions.c read, for an engine that copies it at the sample. */
#include "runtimes/php/recipe.h"

enum step {
    GLOBALS,
    FRAME,
    OPLINE,
    GENERATOR,
    DELEGATOR,
    FUNCTION,
    INTERNAL_FUNCTION,
    USER_FUNCTION,
    CLASS,
    STRING,
    STEP_COUNT
};

static struct recipe_link pointer(uint16_t offset, enum step step)
{
    return (struct recipe_link){LINK_POINTER, step, offset};
}

static struct recipe_link by_type(enum link_test test, enum step step)
{
    return (struct recipe_link){LINK_WITHIN,   step,          0,        test,
                                TYPE_INTERNAL, FUNCTION_TYPE, UINT8_MAX};
}

void php_recipe_add(struct recipe *recipe, const struct php_layout *layout, uint64_t current)
{
    struct recipe_link function = pointer(FRAME_FUNCTION, FUNCTION);
    struct recipe_link if_placeholder = {LINK_POINTER,   GENERATOR, FRAME_THIS, TEST_BITS_ARE, 0,
                                         FRAME_FUNCTION, UINT32_MAX};
    struct recipe_link text = {LINK_WITHIN, RECIPE_RUN, STRING_TEXT, .length = STRING_LENGTH,
                               .unit = 1};
    const struct recipe_step steps[STEP_COUNT] = {
        [GLOBALS] = {.mark = MARK_GLOBALS, .links = {pointer(0, FRAME)}},
        [FRAME] = {.to = FRAME_SIZE,
                   .links = {pointer(FRAME_PREVIOUS, FRAME), function,
                             pointer(FRAME_OPLINE, OPLINE), if_placeholder}},
        [OPLINE] = {OPLINE_LINE, OPLINE_LINE + sizeof(uint32_t)},
        [GENERATOR] = {.links = {pointer(layout->generator_delegate, GENERATOR),
                                 pointer(layout->generator_frame, DELEGATOR)}},
        [DELEGATOR] = {.to = FRAME_SIZE, .links = {function}},
        [FUNCTION] = {.to = FUNCTION_HEAD,
                      .links = {pointer(FUNCTION_NAME, STRING), pointer(FUNCTION_CLASS, CLASS),
                                by_type(TEST_BITS_ARE, INTERNAL_FUNCTION),
                                by_type(TEST_BITS_ARE_NOT, USER_FUNCTION)}},
        [INTERNAL_FUNCTION] = {layout->handler, layout->handler + WORD_SIZE},
        [USER_FUNCTION] = {.to = php_function_size(layout),
                           .links = {pointer(layout->file, STRING)}},
        [CLASS] = {.links = {pointer(CLASS_NAME, STRING)}},
        [STRING] = {.to = STRING_TEXT, .links = {text}},
    };
    recipe_add(recipe, &(struct recipe_start){current, GLOBALS}, 1, steps, STEP_COUNT);
}
