#include "elf/demangle.h"
#include "unit.h"

#include <glib.h>

static void expect(const char *symbol, bool is_generated, const char *name)
{
    g_autofree char *shown = demangle(symbol, is_generated);
    assert_string_equal(shown, name);
}

TEST(julia_methods_lose_their_prefix_number_and_escapes)
{
    expect("julia_pushNOT._16402", true, "push!");
    expect("julia_push!_16402", true, "push!");
    expect("japi1_YY.with_output_colorYY.994_82254.2", true, "#with_output_color#994");
    expect("julia_EQ.EQ._12.1", true, "==");
    expect("julia_a.2C.b_12", true, "a,b");
    expect("julia_log_2_77", true, "log_2");
    expect("julia_∇_5", true, "∇");
    expect("jfptr_sizeof_53465", true, "jfptr_sizeof");
}

TEST(c_names_that_look_like_julias_are_left_alone)
{
    expect("julia_set_2", false, "julia_set_2");
    expect("julia_init", true, "julia_init");
}

TEST(postgresql_expressions_add_up_over_queries)
{
    expect("evalexpr_74_3", true, "evalexpr");
    expect("deform_0_1", true, "deform");
    expect("deform_0_1", false, "deform_0_1");
    expect("deform_mesh_1", true, "deform_mesh_1");
}

TEST(clones_and_versions_are_the_function_itself)
{
    expect("parse.isra.0.cold", false, "parse");
    expect("_ZN1a1bEi.part.0", false, "a::b");
    expect("memcpy@@GLIBC_2.14", false, "memcpy");
    expect("_ZN1a1bEi@plt", false, "a::b@plt");
    expect("main.partition", false, "main.partition");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(julia_methods_lose_their_prefix_number_and_escapes),
        cmocka_unit_test(c_names_that_look_like_julias_are_left_alone),
        cmocka_unit_test(postgresql_expressions_add_up_over_queries),
        cmocka_unit_test(clones_and_versions_are_the_function_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
