#include "elf/demangle.h"
#include "elf/mangling.h"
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

TEST(rust_names_keep_their_accents)
{
    expect("_ZN7accents13gr$uf6$$udf$e17h0123456789abcdefE", false, "accents::größe");
    expect("_ZN1a35_$u8ba1$$LT$b..$u1f980$$C$$RF$c$GT$1f17h0123456789abcdefE", false,
           "a::计<b::🦀,&c>::f");
    expect("_RNvCs1234_7accentsu9gre_6ka8i", false, "accents::größe");
}

static GString *repeated(const char *start, const char *piece, int count, const char *end)
{
    GString *text = g_string_new(start);
    while (count-- > 0)
        g_string_append(text, piece);
    return g_string_append(text, end);
}

TEST(long_names_are_demangled)
{
    g_autoptr(GString) symbol = repeated("_Z3hotI", "Li7E", 500, "Evc");
    g_autoptr(GString) name = repeated("hot<7", ", 7", 499, ">");
    expect(symbol->str, false, name->str);
    g_autofree char *parameters = mangling_parameters(symbol->str);
    assert_string_equal(parameters, "(char)");
}

TEST(names_too_long_or_deep_to_print_lose_their_arguments)
{
    g_autoptr(GString) wide = repeated("_ZN1a1BI", "Li7E", 50000, "E3hotEv");
    expect(wide->str, false, "a::B<...>::hot");
    g_autoptr(GString) deep = repeated("_Z3hotI", "P", 500000, "iEvv");
    expect(deep->str, false, "hot<...>");

    /* Each argument is a pair of the one before. */
    g_autoptr(GString) doubling = g_string_new("_Z3hotI1PIiiE");
    for (const char *last = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *last; last++)
        g_string_append_printf(doubling, "S0_IS%c_S%c_E", *last, *last);
    expect(g_string_append(doubling, "Evv")->str, false, "hot<...>");
}

TEST(a_long_symbol_that_makes_no_sense_is_left_alone)
{
    g_autoptr(GString) symbol = repeated("_Z", "N1aI", 100000, "");
    expect(symbol->str, false, symbol->str);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(julia_methods_lose_their_prefix_number_and_escapes),
        cmocka_unit_test(c_names_that_look_like_julias_are_left_alone),
        cmocka_unit_test(postgresql_expressions_add_up_over_queries),
        cmocka_unit_test(clones_and_versions_are_the_function_itself),
        cmocka_unit_test(rust_names_keep_their_accents),
        cmocka_unit_test(long_names_are_demangled),
        cmocka_unit_test(names_too_long_or_deep_to_print_lose_their_arguments),
        cmocka_unit_test(a_long_symbol_that_makes_no_sense_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
