/*
 * It copies what says which function each frame runs. Lines, and the names of classes and of
 * methods in C, are left to be read from the process, once for each function.
 */
#include "runtimes/ruby/recipe.h"

enum step {
    THREAD,
    GLIBC_BLOCKS,
    MUSL_BLOCKS,
    BLOCK,
    CANDIDATE,
    CONTEXT,
    CONTROL,
    ENVIRONMENT,
    ENTRY,
    DEFINITION,
    ISEQ,
    BODY,
    TEXT,
    STRING,
    STEP_COUNT
};

enum {
    GLIBC_BLOCK_ENTRY = 2 * WORD_SIZE,
    LARGEST_OFFSET = UINT16_MAX - WORD_SIZE,
};

static struct recipe_link pointer(uint16_t offset, enum step step)
{
    return (struct recipe_link){LINK_POINTER, step, offset};
}

static struct recipe_link within(uint16_t offset, enum step step)
{
    return (struct recipe_link){LINK_WITHIN, step, offset};
}

static struct recipe_link to_environment(uint16_t offset, uint32_t tag)
{
    return (struct recipe_link){LINK_POINTER, ENVIRONMENT, offset, .back = ENVIRONMENT_FLAGS + tag};
}

static struct recipe_link characters(enum recipe_link_kind kind, uint16_t offset)
{
    return (struct recipe_link){kind, RECIPE_RUN, offset, .length = STRING_LENGTH, .unit = 1};
}

static struct recipe_link when(struct recipe_link link, uint16_t field, enum link_test test,
                               uint32_t mask, uint8_t bits)
{
    link.tested = field;
    link.test = test;
    link.mask = mask;
    link.bits = bits;
    return link;
}

static struct recipe_link if_kind(struct recipe_link link, uint8_t kind)
{
    return when(link, KIND_BYTE, TEST_BITS_ARE, KIND_MASK, kind);
}

static struct recipe_link if_type(struct recipe_link link, uint8_t type)
{
    return when(link, 0, TEST_BITS_ARE, TYPE_MASK, type);
}

static struct recipe_step passed(struct recipe_link link)
{
    return (struct recipe_step){.is_passed = true, .links = {link}};
}

/* Either C library's table is tried. The wrong one leads to no context with a tag on this stack. */
static void find_context(const struct ruby_thread_variable *variable, struct recipe_step *steps)
{
    steps[THREAD] = (struct recipe_step){.to = WORD_SIZE, .mark = MARK_OWN_RECIPE};
    if (variable->module) {
        steps[THREAD].links[0] = pointer(variable->blocks, GLIBC_BLOCKS);
        steps[THREAD].links[1] = pointer(variable->blocks, MUSL_BLOCKS);
    }
    steps[GLIBC_BLOCKS] = passed(pointer(variable->module * GLIBC_BLOCK_ENTRY, BLOCK));
    steps[MUSL_BLOCKS] = passed(pointer(variable->module * WORD_SIZE, BLOCK));
    steps[BLOCK] = passed(pointer(variable->module ? variable->offset : 0, CANDIDATE));
    steps[CANDIDATE] = passed(when(within(0, CONTEXT), CONTEXT_TAG, TEST_IS_IN_STACK, 0, 0));
    steps[CONTEXT] = (struct recipe_step){
        .to = CONTEXT_SIZE, .mark = MARK_CONTEXT, .links = {pointer(CONTEXT_TOP_FRAME, CONTROL)}};
}

/*
 * Nothing in the first frame says that it is the first. So the copy runs on beyond it, to where an
 * environment would be null, which is soon.
 */
static void copy_frames(const struct ruby_layout *at, struct recipe_step *steps)
{
    steps[CONTROL] = (struct recipe_step){
        .to = at->control_size,
        .links = {when(within(at->control_size, CONTROL), CONTROL_ENVIRONMENT, TEST_BITS_ARE_NOT,
                       UINT32_MAX, 0),
                  to_environment(CONTROL_ENVIRONMENT, 0), pointer(CONTROL_ISEQ, ISEQ)}};
    steps[ENVIRONMENT] =
        (struct recipe_step){.to = ENVIRONMENT_SIZE,
                             .links = {when(to_environment(ENVIRONMENT_OUTER, OUTER_TAG),
                                            ENVIRONMENT_FLAGS, TEST_BITS_ARE, FLAG_LOCAL | 1, 1),
                                       pointer(ENVIRONMENT_ENTRY, ENTRY)}};
    steps[ENTRY] = (struct recipe_step){
        .to = SLOT_SIZE,
        .links = {if_kind(pointer(SPECIAL_VARIABLES_ENTRY, ENTRY), KIND_SPECIAL_VARIABLES),
                  if_kind(pointer(ENTRY_DEFINITION, DEFINITION), KIND_METHOD_ENTRY)}};
    steps[DEFINITION] = (struct recipe_step){.to = DEFINITION_SIZE};
}

static void copy_code(const struct ruby_layout *at, struct recipe_step *steps)
{
    steps[ISEQ] = (struct recipe_step){.to = SLOT_SIZE,
                                       .links = {if_kind(pointer(ISEQ_BODY, BODY), KIND_ISEQ)}};
    steps[BODY] =
        (struct recipe_step){.to = at->body_lines + LINES_SIZE,
                             .links = {pointer(BODY_PATH, TEXT), pointer(BODY_LABEL, TEXT)}};
    steps[TEXT] = (struct recipe_step){.to = SLOT_SIZE,
                                       .links = {if_type(pointer(PATH_GIVEN, TEXT), TYPE_ARRAY),
                                                 if_type(pointer(PATH_REAL, TEXT), TYPE_ARRAY),
                                                 if_type(within(0, STRING), TYPE_STRING)}};
    steps[STRING] = passed(
        when(characters(LINK_POINTER, STRING_POINTER), 0, TEST_BITS_ARE_NOT, STRING_IS_APART, 0));
    if (!at->has_length_in_flags)
        steps[STRING].links[1] = when(characters(LINK_WITHIN, at->string_embedded), 0,
                                      TEST_BITS_ARE, STRING_IS_APART, 0);
}

void ruby_recipe_add(struct recipe *recipe, const struct ruby_layout *layout,
                     const struct ruby_thread_variable *context)
{
    if (context->module > LARGEST_OFFSET / GLIBC_BLOCK_ENTRY ||
        (context->module && context->offset > LARGEST_OFFSET))
        return;
    const struct recipe_start starts[] = {{0, THREAD, .is_from_thread_pointer = true},
                                          {context->offset, BLOCK, .is_from_thread_pointer = true}};
    struct recipe_step steps[STEP_COUNT];
    find_context(context, steps);
    copy_frames(layout, steps);
    copy_code(layout, steps);
    recipe_add(recipe, starts, context->module ? 1 : 2, steps, STEP_COUNT);
}
