/*
 * CPython keeps each thread's state under a pthread key, as a rule one of the first. So the thread
 * pointer leads there in two steps, however many threads there are, and with no address from the
 * process. That lets one guess, made of each version's usual layout, serve a process from its very
 * first sample, though it may have gone before the recorder hears of it.
 *
 * A thread has more states if it has entered other interpreters, and a program that embeds Python
 * may have used up the first keys. The process's own recipe therefore searches the lists as well.
 */
#include "runtimes/cpython/recipe.h"

enum step {
    GLIBC_KEYS,
    MUSL_THREAD,
    MUSL_KEYS,
    KEYED,
    ITS_INTERPRETER,
    ITS_RUNTIME,
    RUNNING,
    KEYED_STATE,
    CFRAME,
    OUTER_CFRAME,
    FRAME,
    CODE,
    STRING,
    SPLIT_STRING,
    BYTES,
    GUESSED_STEPS,

    RUNTIME = GUESSED_STEPS,
    NEWEST_INTERPRETER,
    INTERPRETER,
    LISTED,
    LISTED_STATE,
    ALL_STEPS
};

static const struct recipe_link no_link;

static struct recipe_link pointer(uint16_t offset, enum step step)
{
    return (struct recipe_link){LINK_POINTER, step, offset};
}

static struct recipe_link itself(enum step step)
{
    return (struct recipe_link){LINK_WITHIN, step};
}

static struct recipe_link run(enum recipe_link_kind kind, uint16_t offset, uint16_t length,
                              uint8_t unit, uint8_t extra)
{
    return (struct recipe_link){kind, RECIPE_RUN, offset, .length = length, unit, extra};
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

static struct recipe_step keys(uint16_t first, uint16_t distance)
{
    struct recipe_step step = {.is_passed = true};
    for (int key = 0; key < RECIPE_LINKS; key++)
        step.links[key] = pointer(first + key * distance, KEYED);
    return step;
}

/* Up to 3.12, a thread may borrow a state that another has made, and so has the other's id. */
static struct recipe_step if_ours(const struct cpython_layout *at, enum step step,
                                  struct recipe_link onward)
{
    return (struct recipe_step){
        .is_passed = true,
        .links = {onward, when(itself(step), at->thread_id, TEST_IS_THREAD_POINTER, 0, 0),
                  at->has_cframes ? when(itself(step), at->thread_current, TEST_IS_IN_STACK, 0, 0)
                                  : no_link}};
}

static struct recipe_step passed(struct recipe_link link)
{
    return (struct recipe_step){.is_passed = true, .links = {link}};
}

static struct recipe_step state(const struct cpython_layout *at, enum cpython_mark mark)
{
    return (struct recipe_step){
        .to = at->thread_current + WORD_SIZE,
        .mark = mark,
        .links = {pointer(at->thread_current, at->has_cframes ? CFRAME : FRAME)}};
}

/* In 3.11 the key stays with a thread's first state, whichever it is running. */
static void find_by_key(const struct cpython_layout *at, struct recipe_step *steps)
{
    steps[GLIBC_KEYS] = keys(GLIBC_VALUES, GLIBC_KEY_SIZE);
    steps[MUSL_THREAD] = passed(pointer(MUSL_VALUES_POINTER, MUSL_KEYS));
    steps[MUSL_KEYS] = keys(0, WORD_SIZE);
    struct recipe_link to_interpreter = when(pointer(at->thread_interpreter, ITS_INTERPRETER),
                                             at->thread_id, TEST_IS_THREAD_POINTER, 0, 0);
    steps[KEYED] = if_ours(at, KEYED_STATE, at->runtime_running ? to_interpreter : no_link);
    steps[ITS_INTERPRETER] = passed(pointer(at->interpreter_runtime, ITS_RUNTIME));
    steps[ITS_RUNTIME] = passed(pointer(at->runtime_running, RUNNING));
    steps[RUNNING] = if_ours(at, KEYED_STATE, no_link);
    steps[KEYED_STATE] = state(at, MARK_KEYED_STATE);
}

static void find_in_lists(const struct cpython_layout *at, bool is_quick, struct recipe_step *steps)
{
    steps[RUNTIME] = (struct recipe_step){
        .mark = is_quick ? MARK_QUICK_RECIPE : MARK_FULL_RECIPE,
        .links = {pointer(at->runtime_interpreters, is_quick ? NEWEST_INTERPRETER : INTERPRETER)}};
    steps[NEWEST_INTERPRETER] =
        passed(when(itself(INTERPRETER), at->interpreter_next, TEST_BITS_ARE_NOT, UINT32_MAX, 0));
    steps[INTERPRETER] = (struct recipe_step){.is_passed = true,
                                              .links = {pointer(at->interpreter_next, INTERPRETER),
                                                        pointer(at->interpreter_threads, LISTED)}};
    steps[LISTED] = if_ours(at, LISTED_STATE, pointer(at->thread_next, LISTED));
    steps[LISTED_STATE] = state(at, MARK_LISTED_STATE);
}

/* The frames form one list, across all the calls of the loop. */
static void copy_frames(const struct cpython_layout *at, struct recipe_step *steps)
{
    struct recipe_link outwards = pointer(at->cframe_previous, OUTER_CFRAME);
    steps[CFRAME] = (struct recipe_step){.links = {outwards, pointer(at->cframe_current, FRAME)}};
    steps[OUTER_CFRAME] = (struct recipe_step){at->cframe_current, at->cframe_current + WORD_SIZE,
                                               .links = {outwards}};
    steps[FRAME] =
        (struct recipe_step){.to = cpython_frame_size(at),
                             .links = {pointer(at->frame_previous, FRAME),
                                       when(pointer(at->frame_code, CODE), at->frame_owner,
                                            TEST_BITS_ARE_NOT, UINT8_MAX, OWNED_BY_C_STACK)}};
}

/* A string that is not ASCII is taken to have the widest characters. */
static void copy_code(const struct cpython_layout *at, struct recipe_step *steps)
{
    enum {
        WIDEST = 4,
        FORM = STRING_IS_COMPACT | STRING_IS_ASCII,
    };
    uint16_t data = at->string_ascii_data, length = at->string_length, form = at->string_state;
    uint8_t beside_wide = at->string_compact_data - data + WIDEST;
    steps[CODE] = (struct recipe_step){.to = at->code_instructions,
                                       .links = {pointer(at->code_name, STRING),
                                                 pointer(at->code_file, STRING),
                                                 pointer(at->code_lines, BYTES)}};
    steps[STRING] = (struct recipe_step){
        .to = data,
        .links = {when(run(LINK_WITHIN, data, length, 1, 1), form, TEST_BITS_ARE, FORM, FORM),
                  when(run(LINK_WITHIN, data, length, WIDEST, beside_wide), form, TEST_BITS_ARE,
                       FORM, STRING_IS_COMPACT),
                  when(itself(SPLIT_STRING), form, TEST_BITS_ARE, STRING_IS_COMPACT, 0)}};
    steps[SPLIT_STRING] = (struct recipe_step){
        .links = {run(LINK_POINTER, at->string_compact_data, length, WIDEST, WIDEST)}};
    steps[BYTES] = (struct recipe_step){
        .to = at->bytes_data, .links = {run(LINK_WITHIN, at->bytes_data, at->object_size, 1, 0)}};
}

/* Without the address of _PyRuntime, it has the keys alone to go by. */
void cpython_recipe_add(struct recipe *recipe, const struct cpython_layout *layout,
                        uint64_t runtime, bool is_quick)
{
    const struct recipe_start starts[] = {{.step = GLIBC_KEYS, .is_from_thread_pointer = true},
                                          {.step = MUSL_THREAD, .is_from_thread_pointer = true},
                                          {runtime, RUNTIME}};
    struct recipe_step steps[ALL_STEPS];
    find_by_key(layout, steps);
    find_in_lists(layout, is_quick, steps);
    copy_frames(layout, steps);
    copy_code(layout, steps);
    recipe_add(recipe, starts, G_N_ELEMENTS(starts) - !runtime, steps,
               runtime ? ALL_STEPS : GUESSED_STEPS);
}

void cpython_recipe_guess(struct recipe *recipe)
{
    for (const struct cpython_layout *const *layout = cpython_usual_layouts; *layout; layout++)
        cpython_recipe_add(recipe, *layout, 0, true);
}
