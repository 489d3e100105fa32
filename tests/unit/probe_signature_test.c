#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "probe/signature.h"
#include "unit.h"

static struct usp_parameters parsed;

static int parse(const char *text)
{
    return usp_signature_parse(text, USP_ARGUMENTS_PORTABLE, &parsed);
}

static void assert_type(const char *text, size_t size, bool is_signed)
{
    assert_int_equal(parse(text), 0);
    assert_int_equal(parsed.count, 1);
    assert_int_equal(usp_types[parsed.types[0]].size, size);
    assert_int_equal(usp_types[parsed.types[0]].is_signed, is_signed);
}

#define AS_THE_COMPILER_SAYS(type) assert_type(#type, sizeof(type), (type)-1 < (type)1)

TEST(integers_have_the_width_and_sign_that_the_compiler_gives_them)
{
    AS_THE_COMPILER_SAYS(char);
    AS_THE_COMPILER_SAYS(signed char);
    AS_THE_COMPILER_SAYS(char unsigned);
    AS_THE_COMPILER_SAYS(short);
    AS_THE_COMPILER_SAYS(unsigned short int);
    AS_THE_COMPILER_SAYS(int);
    AS_THE_COMPILER_SAYS(signed);
    AS_THE_COMPILER_SAYS(unsigned);
    AS_THE_COMPILER_SAYS(const long);
    AS_THE_COMPILER_SAYS(long unsigned int);
    AS_THE_COMPILER_SAYS(long long);
    AS_THE_COMPILER_SAYS(long int unsigned long);
    AS_THE_COMPILER_SAYS(int8_t);
    AS_THE_COMPILER_SAYS(uint16_t);
    AS_THE_COMPILER_SAYS(uint64_t const);
    AS_THE_COMPILER_SAYS(size_t);
    AS_THE_COMPILER_SAYS(ptrdiff_t);
    AS_THE_COMPILER_SAYS(bool);
}

TEST(other_types_and_names)
{
    static const struct {
        const char *text, *name;
        enum usp_type type;
    } cases[] = {
        {"float x", "x", USP_TYPE_FLOAT},
        {"\tdouble\r\n price ", "price", USP_TYPE_DOUBLE},
        {"_Bool ok", "ok", USP_TYPE_BOOL},
        {"enum colour c", "c", USP_TYPE_INT32},
        {"unsigned size_t", "size_t", USP_TYPE_UINT32},
        {"char*", "", USP_TYPE_STRING},
        {"const char *const restrict s", "s", USP_TYPE_STRING},
        {"char const name[16]", "name", USP_TYPE_STRING},
        {"char **argv", "argv", USP_TYPE_POINTER},
        {"char *argv[]", "argv", USP_TYPE_POINTER},
        {"unsigned char *bytes", "bytes", USP_TYPE_POINTER},
        {"void *", "", USP_TYPE_POINTER},
        {"struct order *o", "o", USP_TYPE_POINTER},
        {"jl_value_t *v", "v", USP_TYPE_POINTER},
        {"char (*done)(int, void (*)(void))", "done", USP_TYPE_POINTER},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(parse(cases[i].text), 0);
        assert_int_equal(parsed.count, 1);
        assert_int_equal(parsed.types[0], cases[i].type);
        assert_int_equal(parsed.names[0].length, strlen(cases[i].name));
        assert_memory_equal(parsed.names[0].start, cases[i].name, parsed.names[0].length);
    }
}

TEST(from_none_to_twelve)
{
    assert_true(parse("") == 0 && parsed.count == 0);
    assert_true(parse(" void ") == 0 && parsed.count == 0);
    assert_true(parse("int,int,int,int,int,int,int,int,int,int,int,int") == 0 &&
                parsed.count == 12);
    assert_int_equal(parse("int,int,int,int,int,int,int,int,int,int,int,int,int"), -E2BIG);
}

TEST(a_mistake_is_named_where_it_is)
{
    static const struct {
        const char *text;
        size_t column;
        const char *problem;
    } cases[] = {
        {"int a,", 7, "expected a type"},
        {",int", 1, "expected a type"},
        {"int a, ...", 8, "expected a type"},
        {"int a int b", 7, "expected ','"},
        {"int a; int b", 6, "expected ','"},
        {"int 9lives", 5, "expected ','"},
        {"int a, flaot b", 8, "unknown type"},
        {"int int", 5, "expected a name"},
        {"long long long", 11, "expected a name"},
        {"int a, long double b", 8, "not a type"},
        {"signed unsigned", 1, "not a type"},
        {"unsigned float", 1, "not a type"},
        {"int, void", 6, "void must"},
        {"struct order o", 1, "by pointer"},
        {"struct *", 8, "expected a tag"},
        {"int a[3", 8, "expected ']'"},
        {"int (f)(void)", 6, "expected '*'"},
        {"int (*f)(int", 13, "expected ')'"},
        {"int \xc3\xa9", 5, "expected ','"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(parse(cases[i].text), -EINVAL);
        assert_int_equal(parsed.column, cases[i].column);
        assert_non_null(strstr(parsed.problem, cases[i].problem));
    }
}

TEST(any_text_is_parsed_or_refused_within_its_bounds)
{
    static const char *const pieces[] = {"int ", "char", "long ", "struct ", "x",    "*", ",",
                                         "(",    ")",    "[",     "]",       "void", " ", "\x80"};
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        char buffer[128] = "", *end = buffer;
        for (int count = rand_r(&seed) % 12; count > 0; count--)
            end = stpcpy(end, pieces[rand_r(&seed) % (sizeof pieces / sizeof *pieces)]);
        char *text = strdup(buffer);
        int error = parse(text);
        assert_int_equal(error != 0, parsed.problem != NULL);
        assert_in_range(parsed.column, 1, end - buffer + 1);
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_have_the_width_and_sign_that_the_compiler_gives_them),
        cmocka_unit_test(other_types_and_names),
        cmocka_unit_test(from_none_to_twelve),
        cmocka_unit_test(a_mistake_is_named_where_it_is),
        cmocka_unit_test(any_text_is_parsed_or_refused_within_its_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
