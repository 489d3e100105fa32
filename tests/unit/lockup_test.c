#include <glib.h>

#include "capture/bpf/lockup.h"
#include "unit.h"

static const char *mended_in(const char *release, const char *version)
{
    struct utsname kernel = {0};
    g_strlcpy(kernel.release, release, sizeof kernel.release);
    g_strlcpy(kernel.version, version, sizeof kernel.version);
    return lockup_mended_in(&kernel) ?: "safe";
}

TEST(the_edges_of_each_range)
{
    const char *const cases[][2] = {
        {"5.18.19", "safe"},  {"5.19.0-50-generic", "6.1.36"},
        {"6.0", "6.1.36"},    {"6.1.35", "6.1.36"},
        {"6.1.36", "safe"},   {"6.1.300", "safe"},
        {"6.2.16", "6.3.10"}, {"6.3.9-arch1-1", "6.3.10"},
        {"6.3.10", "safe"},   {"6.4.0-rc1", "safe"},
        {"6.12.0", "safe"},   {"", "safe"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_string_equal(mended_in(cases[i][0], "#1 SMP"), cases[i][1]);
}

TEST(debian_gives_its_patch_level_in_the_version)
{
    assert_string_equal(mended_in("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)"),
                        "6.1.36");
    assert_string_equal(mended_in("6.1.0-10-amd64", "#1 SMP Debian 6.1.37-1 (2023-07-03)"), "safe");
    assert_string_equal(mended_in("6.1.0-rpi7-rpi-v8", "#1 SMP Debian 1:6.1.63-1+rpt1"), "safe");
    assert_string_equal(mended_in("6.2.16", "#1 SMP Debian 12"), "6.3.10");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_edges_of_each_range),
        cmocka_unit_test(debian_gives_its_patch_level_in_the_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
