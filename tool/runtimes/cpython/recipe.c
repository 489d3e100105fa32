/*
 * Up to 3.14, CPython keeps each thread's state under a pthread key, as a rule one of the first. So
 * the thread pointer leads there in two steps, however many threads there are, and with no address
 * from the process. That lets one guess, made of each version's usual layout, serve a process from
 * its very first sample, though it may have gone before the recorder hears of it.
 *
 * A thread has more states if it has entered other interpreters, and a program that embeds Python
 * may have used up the first keys. The process's own recipe therefore searches the lists as well.
 */
#include "runtimes/cpython/recipe.h"

/* It is made from its ends backwards. Equal steps are one, or the guess would not fit. */
struct graph {
    struct recipe_step steps[RECIPE_STEPS];
    uint8_t count;
};

enum {
    SAME_STEP = RECIPE_RUN - 1 /* in a link: the step that has it */
};

static const struct recipe_link no_link;

/* Returns its number. */
static uint8_t add(struct graph *graph, struct recipe_step step)
{
    for (uint8_t number = 0;; number++) {
        struct recipe_step numbered = step;
        for (int i = 0; i < RECIPE_LINKS; i++)
            if (numbered.links[i].step == SAME_STEP)
                numbered.links[i].step = number;
        g_assert(number < RECIPE_STEPS);
        if (number == graph->count)
            graph->steps[graph->count++] = numbered;
        if (memcmp(&graph->steps[number], &numbered, sizeof numbered) == 0)
            return number;
    }
}

static struct recipe_link pointer(uint16_t offset, uint8_t step)
{
    return (struct recipe_link){LINK_POINTER, step, offset};
}

static struct recipe_link itself(uint8_t step)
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

static uint8_t pass(struct graph *graph, struct recipe_link one, struct recipe_link other)
{
    return add(graph, (struct recipe_step){.is_passed = true, .links = {one, other}});
}

/* A string that is not ASCII is taken to have the widest characters. */
static uint8_t copy_string(struct graph *graph, const struct cpython_layout *at)
{
    enum {
        WIDEST = 4
    };
    uint16_t data = at->string_ascii_data, length = at->string_length, form = at->string_state;
    uint8_t compact = STRING_IS_COMPACT << at->string_form_shift;
    uint8_t plain = compact | STRING_IS_ASCII << at->string_form_shift;
    uint8_t beside_wide = at->string_compact_data - data + WIDEST;
    struct recipe_link elsewhere =
        run(LINK_POINTER, at->string_compact_data, length, WIDEST, WIDEST);
    uint8_t split = add(graph, (struct recipe_step){.links = {elsewhere}});
    struct recipe_step string = {
        .to = data,
        .links = {when(run(LINK_WITHIN, data, length, 1, 1), form, TEST_BITS_ARE, plain, plain),
                  when(run(LINK_WITHIN, data, length, WIDEST, beside_wide), form, TEST_BITS_ARE,
                       plain, compact),
                  when(itself(split), form, TEST_BITS_ARE, compact, 0)}};
    return add(graph, string);
}

/* By way of a pointer that is `tag` too high. */
static uint8_t copy_code(struct graph *graph, const struct cpython_layout *at, uint16_t tag)
{
    struct recipe_step bytes = {.to = at->bytes_data,
                                .links = {run(LINK_WITHIN, at->bytes_data, at->object_size, 1, 0)}};
    struct recipe_step copies = {.links = {run(LINK_WITHIN, WORD_SIZE, 0, WORD_SIZE, 0)}};
    uint8_t string = copy_string(graph, at);
    struct recipe_step code = {.to = at->code_instructions - tag,
                               .links = {pointer(at->code_name - tag, string),
                                         pointer(at->code_file - tag, string),
                                         pointer(at->code_lines - tag, add(graph, bytes))}};
    if (at->code_copies)
        code.links[3] = pointer(at->code_copies - tag, add(graph, copies));
    return add(graph, code);
}

/* The frames form one list, across all the calls of the loop. */
static uint8_t copy_frames(struct graph *graph, const struct cpython_layout *at)
{
    struct recipe_link code = pointer(at->frame_code, copy_code(graph, at, 0));
    if (at->minor >= 14) {
        struct recipe_link tagged = pointer(at->frame_code, copy_code(graph, at, REFERENCE_TAG));
        code = itself(pass(graph, when(code, at->frame_code, TEST_BITS_ARE, REFERENCE_TAG, 0),
                           when(tagged, at->frame_code, TEST_BITS_ARE_NOT, REFERENCE_TAG, 0)));
    }
    if (!cpython_has_frame_objects(at))
        code = when(code, at->frame_owner, TEST_BITS_ARE_NOT, UINT8_MAX, OWNED_BY_C_STACK);
    return add(graph,
               (struct recipe_step){.to = cpython_frame_size(at),
                                    .links = {pointer(at->frame_previous, SAME_STEP), code}});
}

static uint8_t copy_state(struct graph *graph, const struct cpython_layout *at,
                          enum cpython_mark mark)
{
    uint8_t current = copy_frames(graph, at);
    if (at->has_cframes) {
        uint8_t outer =
            add(graph, (struct recipe_step){at->cframe_current, at->cframe_current + WORD_SIZE,
                                            .links = {pointer(at->cframe_previous, SAME_STEP)}});
        current = add(graph, (struct recipe_step){.links = {pointer(at->cframe_previous, outer),
                                                            pointer(at->cframe_current, current)}});
    }
    return add(graph, (struct recipe_step){.to = at->thread_current + WORD_SIZE,
                                           .mark = mark,
                                           .links = {pointer(at->thread_current, current)}});
}

/* Up to 3.12, a thread may borrow a state that another has made, and so has the other's id. */
static uint8_t if_ours(struct graph *graph, const struct cpython_layout *at, enum cpython_mark mark,
                       struct recipe_link onward)
{
    struct recipe_link state = itself(copy_state(graph, at, mark));
    struct recipe_step step = {
        .is_passed = true,
        .links = {onward, when(state, at->thread_id, TEST_IS_THREAD_POINTER, 0, 0),
                  at->has_cframes ? when(state, at->thread_current, TEST_IS_IN_STACK, 0, 0)
                                  : no_link}};
    return add(graph, step);
}

/* Up to 3.11 the key stays with a thread's first state, whichever it is running. */
static uint8_t from_key(struct graph *graph, const struct cpython_layout *at)
{
    uint8_t running = if_ours(graph, at, MARK_KEYED_STATE, no_link);
    if (!at->runtime_running)
        return running;
    uint8_t runtime = pass(graph, pointer(at->runtime_running, running), no_link);
    uint8_t interpreter = pass(graph, pointer(at->interpreter_runtime, runtime), no_link);
    return if_ours(graph, at, MARK_KEYED_STATE,
                   when(pointer(at->thread_interpreter, interpreter), at->thread_id,
                        TEST_IS_THREAD_POINTER, 0, 0));
}

static uint8_t from_runtime(struct graph *graph, const struct cpython_layout *at, bool is_quick)
{
    uint8_t listed = if_ours(graph, at, MARK_LISTED_STATE, pointer(at->thread_next, SAME_STEP));
    uint8_t first = pass(graph, pointer(at->interpreter_next, SAME_STEP),
                         pointer(at->interpreter_threads, listed));
    if (is_quick)
        first =
            pass(graph, when(itself(first), at->interpreter_next, TEST_BITS_ARE_NOT, UINT32_MAX, 0),
                 no_link);
    return add(graph, (struct recipe_step){.mark = is_quick ? MARK_QUICK_RECIPE : MARK_FULL_RECIPE,
                                           .links = {pointer(at->runtime_interpreters, first)}});
}

static uint8_t keys(struct graph *graph, uint16_t first, uint16_t distance, uint8_t value)
{
    struct recipe_step step = {.is_passed = true};
    for (int key = 0; key < RECIPE_LINKS; key++)
        step.links[key] = pointer(first + key * distance, value);
    return add(graph, step);
}

/* `keyed` is the step for each key's value. A start without an address is left out. */
static void finish(struct recipe *recipe, struct graph *graph, uint8_t keyed,
                   struct recipe_start runtime)
{
    uint8_t glibc = keys(graph, GLIBC_VALUES, GLIBC_KEY_SIZE, keyed);
    uint8_t musl =
        pass(graph, pointer(MUSL_VALUES_POINTER, keys(graph, 0, WORD_SIZE, keyed)), no_link);
    const struct recipe_start starts[] = {{GLIBC_THREAD, glibc, .is_from_thread_pointer = true},
                                          {MUSL_THREAD, musl, .is_from_thread_pointer = true},
                                          runtime};
    recipe_add(recipe, starts, G_N_ELEMENTS(starts) - !runtime.address, graph->steps, graph->count);
}

void cpython_recipe_add(struct recipe *recipe, const struct cpython_layout *layout,
                        uint64_t runtime, bool is_quick)
{
    struct graph graph = {0};
    uint8_t keyed = from_key(&graph, layout);
    finish(recipe, &graph, keyed,
           (struct recipe_start){runtime, from_runtime(&graph, layout, is_quick)});
}

void cpython_recipe_guess(struct recipe *recipe)
{
    struct graph graph = {0};
    uint8_t keyed = from_key(&graph, cpython_usual_layouts[0]);
    for (const struct cpython_layout *const *layout = cpython_usual_layouts + 1; *layout; layout++)
        keyed = pass(&graph, itself(keyed), itself(from_key(&graph, *layout)));
    finish(recipe, &graph, keyed, (struct recipe_start){0});
}
