/* The unwinder on made-up snapshots in unwind_cases_x86_64.S: a case for each trap. */
#include <unistd.h>

#include "base/clock.h"
#include "code/code_map.h"
#include "unit.h"
#include "unwind/step.h"

extern const char in_root[], in_clone[], in_task_root[], plain[], in_plain[], in_framed[],
    framed_returning[], neighbour[], stub[], stub_has_pushed[], endless_expression[], in_vfork[],
    restorer[], in_sigreturn[], in_lying_table[], in_realigning[], in_nameless[], before_abort[],
    in_popped_to_register[], in_popped_to_frame[], in_popped_to_heap[], in_opaque[],
    in_scratch_based[], in_vfork_without_table[];

#define BASE UINT64_C(0x7000000000)
#define SLOT(index) (BASE + (index)*UINT64_C(8))
#define AT(place) ((uint64_t)(place))
#define JUNK 0x4141

static struct mapped_files *files;
static struct code_map *map;
static struct walk walk;
static struct registers registers;
static uint64_t memory[2 * MAX_FRAMES + 2];

static int set_up(void **state G_GNUC_UNUSED)
{
    static const struct source_type *const no_sources[] = {NULL};
    files = mapped_files_new();
    map = code_map_new((struct process){getpid(), getpid()}, files, no_sources);
    code_map_prepare(map);
    registers = (struct registers){.known = ALL_REGISTERS};
    return 0;
}

static int tear_down(void **state G_GNUC_UNUSED)
{
    code_map_free(map);
    mapped_files_free(files);
    return 0;
}

/* Twice, since the second walk takes its rules from the cache. */
static void unwind_words(const void *pc, size_t count)
{
    struct stack_window stack = {BASE, count * sizeof *memory, (const uint8_t *)memory};
    registers.value[REGISTER_SP] = BASE;
    registers.value[REGISTER_PC] = AT(pc);
    struct snapshot snapshot = {clock_now(), getpid(), getpid(), registers, &stack};
    code_map_walk(map, &snapshot, &walk);
    size_t cold_depth = walk.depth;
    code_map_walk(map, &snapshot, &walk);
    assert_int_equal(walk.depth, cold_depth);
}

#define UNWIND(pc, ...)                         \
    do {                                        \
        const uint64_t words[] = {__VA_ARGS__}; \
        memcpy(memory, words, sizeof words);    \
        unwind_words(pc, G_N_ELEMENTS(words));  \
    } while (0)

static void expect_frames(enum outcome outcome, const char *const *places, size_t count)
{
    assert_int_equal(walk.outcome, outcome);
    assert_int_equal(walk.depth, count);
    for (size_t i = 0; i < count; i++)
        assert_ptr_equal(key_pc(walk.frames[i].site->key), places[i]);
}

#define EXPECT(outcome, ...)                              \
    expect_frames(outcome, (const char *[]){__VA_ARGS__}, \
                  G_N_ELEMENTS(((const char *[]){__VA_ARGS__})))

TEST(a_stack_ends_at_an_undefined_return_address)
{
    UNWIND(in_plain, JUNK, AT(in_plain), JUNK, AT(in_root), AT(in_plain));
    EXPECT(OUTCOME_OK, in_plain, in_plain, in_root);
    assert_false(walk.inferred);
    UNWIND(in_plain, JUNK, AT(in_task_root), JUNK);
    EXPECT(OUTCOME_OK, in_plain, in_task_root);
}

TEST(a_cut_copy_is_labelled)
{
    UNWIND(in_plain, JUNK, AT(in_plain), JUNK);
    EXPECT(OUTCOME_COPY_TOO_SHORT, in_plain, in_plain);
}

TEST(a_return_address_belongs_to_the_call_but_a_pc_to_itself)
{
    UNWIND(neighbour, AT(neighbour), JUNK, JUNK, JUNK, AT(in_root));
    EXPECT(OUTCOME_OK, neighbour, neighbour, in_root);
}

TEST(a_popped_register_is_not_sought_below_the_copy)
{
    registers.value[REGISTER_FP] = SLOT(3);
    UNWIND(framed_returning, AT(in_framed), JUNK, JUNK, 0, AT(in_root));
    EXPECT(OUTCOME_OK, framed_returning, in_framed, in_root);
    assert_false(walk.inferred);
}

TEST(a_saved_register_stays_saved_where_a_part_of_the_copy_begins)
{
    struct stack_window part = {SLOT(2), WORD_SIZE, (const uint8_t *)memory};
    struct frame_state frame = {registers, &part}, caller;
    frame.registers.value[REGISTER_SP] = SLOT(2);
    frame.registers.value[REGISTER_FP] = SLOT(0);
    frame.registers.in_memory = REGISTER_BIT(REGISTER_FP);
    struct rule rule = {RULE_OFFSET, REGISTER_SP, .offset = WORD_SIZE};
    assert_int_equal(step(&rule, &frame, &caller), OUTCOME_OK);
    assert_int_equal(caller.registers.in_memory, REGISTER_BIT(REGISTER_FP));
}

TEST(a_missing_frame_pointer_is_worked_out_from_the_prologue)
{
    registers.known &= ~REGISTER_BIT(REGISTER_FP);
    UNWIND(in_framed, JUNK, JUNK, 0, AT(in_root));
    EXPECT(OUTCOME_OK, in_framed, in_root);
    assert_true(walk.inferred && walk.lacked_register);
}

TEST(plt_stubs_use_an_expression)
{
    UNWIND(stub, AT(in_root));
    EXPECT(OUTCOME_OK, stub, in_root);
    UNWIND(stub_has_pushed, JUNK, AT(in_root));
    EXPECT(OUTCOME_OK, stub_has_pushed, in_root);
}

TEST(an_endless_expression_ends)
{
    UNWIND(endless_expression, JUNK);
    EXPECT(OUTCOME_BAD_RULE, endless_expression);
}

TEST(vfork_keeps_its_return_address_in_a_register)
{
    registers.value[X86_RDI] = AT(in_plain);
    UNWIND(in_vfork, JUNK, AT(in_root));
    EXPECT(OUTCOME_OK, in_vfork, in_plain, in_root);
    registers.value[X86_RDX] = AT(in_plain);
    UNWIND(in_vfork_without_table, JUNK, AT(in_root));
    EXPECT(OUTCOME_OK, in_vfork_without_table, in_plain, in_root);
}

TEST(a_newborn_thread_has_no_caller_but_its_parent_has)
{
    UNWIND(in_clone, AT(in_root));
    EXPECT(OUTCOME_OK, in_clone);
    registers.value[REGISTER_RESULT] = 1234;
    UNWIND(in_clone, AT(in_root));
    EXPECT(OUTCOME_OK, in_clone, in_root);
}

static void put_signal_frame(size_t slot, const void *pc, size_t sp_slot)
{
    memory[slot] = AT(restorer);
    memory[slot + 1 + arch_signal_frame_offset(REGISTER_PC) / WORD_SIZE] = AT(pc);
    memory[slot + 1 + arch_signal_frame_offset(REGISTER_SP) / WORD_SIZE] = SLOT(sp_slot);
}

TEST(nested_signals_may_lead_to_a_lower_stack_and_to_a_first_instruction)
{
    put_signal_frame(0, plain, 200);
    put_signal_frame(200, neighbour, 100);
    memory[100] = AT(in_root);
    unwind_words(plain, 300);
    EXPECT(OUTCOME_OK, plain, restorer, plain, restorer, neighbour, in_root);
}

TEST(a_thread_inside_sigreturn_still_has_its_signal_frame)
{
    put_signal_frame(0, plain, 100);
    memmove(memory, memory + 1, 64 * sizeof *memory);
    memory[100] = AT(in_root);
    unwind_words(in_sigreturn, 101);
    EXPECT(OUTCOME_OK, in_sigreturn, plain, in_root);
}

TEST(signal_frames_that_go_round_end_at_the_limit)
{
    put_signal_frame(0, plain, 0);
    unwind_words(plain, 100);
    assert_int_equal(walk.outcome, OUTCOME_TOO_DEEP);
}

TEST(a_coroutine_ends_at_zero_or_at_a_planted_function)
{
    UNWIND(in_plain, JUNK, 0);
    EXPECT(OUTCOME_OK, in_plain);
    UNWIND(in_plain, JUNK, AT(plain), AT(in_root));
    EXPECT(OUTCOME_OK, in_plain, plain);
}

TEST(a_wild_return_address_is_not_a_frame)
{
    UNWIND(in_plain, JUNK, JUNK);
    EXPECT(OUTCOME_BAD_RETURN_ADDRESS, in_plain);
    UNWIND((void *)JUNK, AT(in_root));
    assert_int_equal(walk.outcome, OUTCOME_UNKNOWN_CODE);
}

TEST(a_table_that_ignores_pushes_gives_no_false_root)
{
    UNWIND(in_lying_table, 0, JUNK, AT(in_plain), JUNK, AT(in_root));
    EXPECT(OUTCOME_OK, in_lying_table, in_plain, in_root);
    assert_true(walk.inferred);
    UNWIND(in_lying_table, AT(plain), JUNK, JUNK);
    EXPECT(OUTCOME_BAD_RETURN_ADDRESS, in_lying_table);
}

TEST(a_realigned_frame_is_found_from_its_entry)
{
    registers.value[X86_RBX] = SLOT(2);
    UNWIND(in_realigning, AT(in_root), JUNK, JUNK, SLOT(8), JUNK, AT(in_framed), JUNK, JUNK, 0,
           AT(in_root));
    EXPECT(OUTCOME_OK, in_realigning, in_framed, in_root);
    assert_true(walk.inferred && !walk.lacked_register);
}

TEST(a_table_may_keep_its_frame_in_a_scratch_register_across_a_call)
{
    registers.value[X86_RAX] = SLOT(3);
    UNWIND(neighbour, AT(in_scratch_based), AT(in_plain), JUNK, AT(in_root));
    EXPECT(OUTCOME_OK, neighbour, in_scratch_based, in_root);
    assert_true(walk.inferred);
    for (size_t slot = 0; slot < 3; slot += 2) {
        registers.value[X86_RAX] = SLOT(slot);
        unwind_words(neighbour, 4);
        EXPECT(OUTCOME_UNKNOWN_REGISTER, neighbour, in_scratch_based);
    }
}

TEST(nameless_code_is_found_from_its_return)
{
    UNWIND(in_nameless, AT(in_root), JUNK, SLOT(6), AT(in_framed), JUNK, JUNK, 0, AT(in_root));
    EXPECT(OUTCOME_OK, in_nameless, in_framed, in_root);
}

TEST(the_return_of_the_next_function_is_not_believed)
{
    UNWIND(before_abort, AT(in_root));
    EXPECT(OUTCOME_NO_RULE, before_abort);
}

TEST(a_popped_return_address_is_found_where_it_will_be_pushed_from)
{
    registers.value[X86_R8] = AT(in_popped_to_frame);
    registers.value[REGISTER_FP] = SLOT(2);
    UNWIND(in_popped_to_register, JUNK, AT(in_framed), 0, AT(in_root));
    EXPECT(OUTCOME_OK, in_popped_to_register, in_popped_to_frame, in_framed, in_root);
    assert_true(walk.inferred);
}

TEST(a_stale_popped_return_address_is_not_a_frame)
{
    UNWIND(in_popped_to_heap, JUNK, AT(in_root));
    EXPECT(OUTCOME_NO_RULE, in_popped_to_heap);
    UNWIND(in_popped_to_frame, JUNK, AT(in_popped_to_frame));
    EXPECT(OUTCOME_BAD_RULE, in_popped_to_frame);
}

TEST(the_frame_pointer_is_used_only_if_it_skips_no_caller)
{
    registers.value[REGISTER_FP] = SLOT(2);
    UNWIND(in_opaque, JUNK, JUNK, 0, AT(in_root));
    EXPECT(OUTCOME_OK, in_opaque, in_root);
    assert_true(walk.inferred);
    UNWIND(in_opaque, AT(in_plain), JUNK, 0, AT(in_root));
    EXPECT(OUTCOME_NO_RULE, in_opaque);
}

TEST(exactly_the_limit_is_whole_and_one_more_is_labelled)
{
    for (size_t extra = 0; extra < 2; extra++) {
        size_t words = 2 * (MAX_FRAMES - 1 + extra);
        for (size_t i = 0; i < words; i++)
            memory[i] = i + 1 < words ? AT(in_plain) : AT(in_root);
        unwind_words(in_plain, words);
        assert_int_equal(walk.depth, MAX_FRAMES);
        assert_int_equal(walk.outcome, extra ? OUTCOME_TOO_DEEP : OUTCOME_OK);
    }
}

TEST(forgetting_a_range_leaves_the_rest_of_the_cache)
{
    UNWIND(in_plain, JUNK, AT(in_root));
    const struct site *leaf = walk.frames[0].site, *root = walk.frames[1].site;
    sites_forget(map->space.context.sites, AT(in_root) - 1, AT(in_root));
    assert_true(leaf->key == key_of_pc(AT(in_plain)) && root->key == SITE_FORGOTTEN);
    UNWIND(in_plain, JUNK, AT(in_root));
    EXPECT(OUTCOME_OK, in_plain, in_root);
    assert_ptr_equal(walk.frames[0].site, leaf);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_stack_ends_at_an_undefined_return_address),
        CASE(a_cut_copy_is_labelled),
        CASE(a_return_address_belongs_to_the_call_but_a_pc_to_itself),
        CASE(a_popped_register_is_not_sought_below_the_copy),
        CASE(a_saved_register_stays_saved_where_a_part_of_the_copy_begins),
        CASE(a_missing_frame_pointer_is_worked_out_from_the_prologue),
        CASE(plt_stubs_use_an_expression),
        CASE(an_endless_expression_ends),
        CASE(a_newborn_thread_has_no_caller_but_its_parent_has),
        CASE(vfork_keeps_its_return_address_in_a_register),
        CASE(nested_signals_may_lead_to_a_lower_stack_and_to_a_first_instruction),
        CASE(a_thread_inside_sigreturn_still_has_its_signal_frame),
        CASE(signal_frames_that_go_round_end_at_the_limit),
        CASE(a_coroutine_ends_at_zero_or_at_a_planted_function),
        CASE(a_wild_return_address_is_not_a_frame),
        CASE(a_table_that_ignores_pushes_gives_no_false_root),
        CASE(a_realigned_frame_is_found_from_its_entry),
        CASE(a_table_may_keep_its_frame_in_a_scratch_register_across_a_call),
        CASE(nameless_code_is_found_from_its_return),
        CASE(the_return_of_the_next_function_is_not_believed),
        CASE(a_popped_return_address_is_found_where_it_will_be_pushed_from),
        CASE(a_stale_popped_return_address_is_not_a_frame),
        CASE(the_frame_pointer_is_used_only_if_it_skips_no_caller),
        CASE(exactly_the_limit_is_whole_and_one_more_is_labelled),
        CASE(forgetting_a_range_leaves_the_rest_of_the_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
