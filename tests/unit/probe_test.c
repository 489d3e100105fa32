#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "probe/registry.h"
#include "unit.h"

static void assert_refused(const void *result, int code, const char *words)
{
    assert_null(result);
    assert_int_equal(errno, code);
    if (!strstr(usp_probe_error(), words))
        fail_msg("\"%s\" lacks \"%s\"", usp_probe_error(), words);
}

TEST(bad_providers_are_refused)
{
    char long_name[300] = "";
    memset(long_name, 'n', sizeof long_name - 1);
    assert_refused(usp_provider_new(NULL, 0), EINVAL, "needs a name");
    assert_refused(usp_provider_new("", 0), EINVAL, "needs a name");
    assert_refused(usp_provider_new("a:b", 0), EINVAL, "column 2");
    assert_refused(usp_provider_new("9", 0), EINVAL, "column 1");
    assert_refused(usp_provider_new("a\nb\xff", 0), EINVAL, "\"a?b?\"");
    assert_refused(usp_provider_new(long_name, 0), ENAMETOOLONG, "longer than");
    assert_refused(usp_provider_new("shop", 64), EINVAL, "unknown flags 0x40");
}

TEST(a_failed_definition_can_be_passed_on)
{
    assert_refused(usp_probe_new(NULL, "sold", ""), EINVAL, "NULL");
    assert_int_equal(usp_provider_load(NULL), -EINVAL);
    assert_int_equal(usp_provider_unload(NULL), -EINVAL);
    assert_false(usp_probe_is_enabled(NULL));
    usp_probe_fire(NULL);
    usp_provider_free(NULL);
}

TEST(bad_probes_are_refused_and_leave_the_provider_usable)
{
    usp_provider *shop = usp_provider_new("shop", 0);
    usp_probe *sold = usp_probe_new(shop, "sold", "char *item, int count");
    assert_refused(usp_probe_new(shop, "so ld", ""), EINVAL, "column 3");
    assert_refused(usp_probe_new(shop, "other", "int a, flaot b"), EINVAL,
                   "column 8 (at \"flaot b\"): unknown type");
    assert_refused(
        usp_probe_new(shop, "other", "int,int,int,int,int,int,int,int,int,int,int,int,int"), E2BIG,
        "more than 12");
    assert_refused(usp_probe_new(shop, "sold", "char *item, long count"), EEXIST,
                   "already defined as (char *item, int count)");
    assert_refused(usp_probe_new(shop, "sold", NULL), EEXIST, "already defined");
    assert_ptr_equal(usp_probe_new(shop, "sold", "const char *, int32_t n"), sold);

    usp_probe *other = usp_probe_new(shop, "other", "int");
    assert_int_equal(usp_provider_load(shop), 0);
    assert_true(sold->site && other->site && sold->next == other && !other->next);
    usp_provider_free(shop);
}

TEST(a_provider_is_shared_until_its_last_free)
{
    usp_provider *first = usp_provider_new("shop", USP_LAZY);
    usp_probe *sold = usp_probe_new(first, "sold", "");
    usp_provider *second = usp_provider_new("shop", USP_LAZY);
    assert_ptr_equal(first, second);
    usp_provider_load(second);
    assert_null(sold->site);

    usp_provider_load(usp_provider_new("shop", 0));
    usp_provider_free(first);
    usp_provider_free(first);
    assert_non_null(sold->site);
    usp_provider_free(first);
    assert_null(usp_registry.providers);
}

TEST(the_environment_chooses_lazy_providers_to_publish)
{
    static const struct {
        const char *value;
        bool published;
    } cases[] = {{"1", true}, {"*", true},  {"shop", true}, {"db, shop,", true}, {"sh*", true},
                 {"", false}, {"0", false}, {"sho", false}, {"shops", false},    {"db*", false}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        setenv("UNSPOOL_PUBLISH", cases[i].value, true);
        usp_provider *shop = usp_provider_new("shop", USP_LAZY);
        usp_probe *sold = usp_probe_new(shop, "sold", "");
        usp_provider_load(shop);
        assert_int_equal(sold->site != NULL, cases[i].published);
        usp_provider_free(shop);
    }
    unsetenv("UNSPOOL_PUBLISH");
}

TEST(a_site_never_passes_to_another_probe_while_its_image_lasts)
{
    usp_provider *keeper = usp_provider_new("keeper", USP_LAZY);
    usp_probe *kept = usp_probe_new(keeper, "kept", "");
    usp_provider_load(keeper);
    void *previous = NULL;
    for (int i = 0; i < 10; i++) {
        usp_provider *brief = usp_provider_new("brief", USP_LAZY);
        usp_probe *probe = usp_probe_new(brief, "probe", "");
        usp_provider_load(brief);
        probe->gate->request = 1;
        usp_probe_enabled(probe);
        assert_true(kept->site && (char *)probe->site > (char *)previous);
        previous = probe->site;
        usp_provider_free(brief);
    }
    usp_provider_free(keeper);
}

TEST(providers_are_found_after_any_others_are_freed)
{
    enum {
        COUNT = 500
    };
    usp_provider *providers[COUNT] = {0};
    unsigned seed = 1;
    for (int round = 0; round < 20 * COUNT; round++) {
        char name[16];
        int i = rand_r(&seed) % COUNT;
        snprintf(name, sizeof name, "p%d", i);
        usp_provider *provider = usp_provider_new(name, 0);
        if (providers[i]) {
            assert_ptr_equal(provider, providers[i]);
            usp_provider_free(provider);
            usp_provider_free(provider);
        }
        providers[i] = providers[i] ? NULL : provider;
    }
    for (int i = 0; i < COUNT; i++)
        usp_provider_free(providers[i]);
    assert_null(usp_registry.providers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_providers_are_refused),
        cmocka_unit_test(a_failed_definition_can_be_passed_on),
        cmocka_unit_test(bad_probes_are_refused_and_leave_the_provider_usable),
        cmocka_unit_test(a_provider_is_shared_until_its_last_free),
        cmocka_unit_test(the_environment_chooses_lazy_providers_to_publish),
        cmocka_unit_test(a_site_never_passes_to_another_probe_while_its_image_lasts),
        cmocka_unit_test(providers_are_found_after_any_others_are_freed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
