#include "base/text.h"
#include "unit.h"

static void assert_printable(const char *text, const char *expected)
{
    g_autofree char *printable = text_printable(text, -1);
    assert_string_equal(printable, expected);
}

TEST(ordinary_names_are_unchanged)
{
    assert_printable("∇f!(x::Vector{T}) <T>", "∇f!(x::Vector{T}) <T>");
}

TEST(control_characters_and_bad_bytes_are_replaced)
{
    assert_printable("a\033[2J\nb", "a\ufffd[2J\ufffdb");
    assert_printable("a\xff", "a\ufffd");
    assert_printable("\xc2\x9b", "\ufffd");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_names_are_unchanged),
        cmocka_unit_test(control_characters_and_bad_bytes_are_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
