/* Probes' signatures, which `unspool probes` also reads from other processes. */
#include "fuzz.h"
#include "probe/signature.h"

void fuzz(const uint8_t *bytes, size_t size)
{
    g_autofree char *text = g_strndup((const char *)bytes, size);
    size_t length = strlen(text);
    struct usp_parameters parameters;
    if (usp_signature_parse(text, USP_ARGUMENTS_MAX, &parameters) != 0) {
        fuzz_check_printable(parameters.problem);
        g_assert_true(parameters.problem && parameters.column >= 1);
        g_assert_cmpuint(parameters.column, <=, length + 1);
        return;
    }
    g_assert_cmpuint(parameters.count, <=, USP_ARGUMENTS_MAX);
    for (unsigned i = 0; i < parameters.count; i++) {
        g_assert_cmpuint(parameters.types[i], <=, USP_TYPE_POINTER);
        if (parameters.names[i].length > 0)
            g_assert_cmpuint(parameters.names[i].start - text + parameters.names[i].length, <=,
                             length);
    }
}

void fuzz_make_seeds(void)
{
    g_autoptr(GString) text = g_string_new("const unsigned long long *const *volatile table");
    for (int type = 0; type <= USP_TYPE_POINTER; type++) {
        g_string_append_printf(text, ", %s argument%d", usp_types[type].name, type);
        fuzz_add_seed(text->str, text->len);
    }
}
