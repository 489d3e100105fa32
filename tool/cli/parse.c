/* getopt does the parsing, because GLib's parser refuses the -F99 and -p1234 of perf's users. */
#include "cli/parse.h"

#include <getopt.h>
#include <string.h>

#include "base/error.h"
#include "cli/typo.h"

enum {
    /* getopt gives an option without a letter as this plus its index. */
    FIRST_CODE = 256
};

static int code_of(const GPtrArray *options, guint index)
{
    const Option *option = options->pdata[index];
    return option->brief ? option->brief[1] : FIRST_CODE + (int)index;
}

static const Option *option_of(const GPtrArray *options, int code)
{
    for (guint i = 0; i < options->len; i++)
        if (code_of(options, i) == code)
            return options->pdata[i];
    return NULL;
}

static void describe_to_getopt(const GPtrArray *options, GString *letters, struct option *names)
{
    for (guint i = 0; i < options->len; i++) {
        const Option *option = options->pdata[i];
        int takes = option_needs_argument(option) ? required_argument
                    : option->argument            ? optional_argument
                                                  : no_argument;
        names[i] = (struct option){option->name + 2, takes, NULL, code_of(options, i)};
        if (option->brief)
            g_string_append_printf(letters, "%c%s", option->brief[1], option->argument ? ":" : "");
    }
    names[options->len] = (struct option){"help", no_argument, NULL, 'h'};
}

static bool store(const Option *option, char *value, GError **error)
{
    gint64 integer;
    char *end;
    switch (option->effect) {
    case EFFECT_INTEGER:
        if (!g_ascii_string_to_signed(value, 10, -G_MAXINT, G_MAXINT, &integer, NULL))
            return FAIL(error, 0, "%s takes a whole number, not `%s`", option->name, value);
        *(int *)option->variable = (int)integer;
        return true;
    case EFFECT_NUMBER:
        *(double *)option->variable = g_ascii_strtod(value, &end);
        return (end > value && !*end) ||
               FAIL(error, 0, "%s takes a number, not `%s`", option->name, value);
    case EFFECT_TEXT:
        *(char **)option->variable = value;
        return true;
    case EFFECT_APPEND: {
        char ***list = option->variable;
        guint length = *list ? g_strv_length(*list) : 0;
        *list = g_renew(char *, *list, length + 2);
        (*list)[length] = value;
        (*list)[length + 1] = NULL;
        return true;
    }
    default:
        *(int *)option->variable = option->effect == EFFECT_SET;
        return true;
    }
}

static void explain_unknown(const GPtrArray *options, const char *word, GError **error)
{
    g_autofree char *name = g_strndup(word, strcspn(word, "="));
    struct typo typo = {name};
    for (guint i = 0; i < options->len; i++)
        typo_consider(&typo, ((const Option *)options->pdata[i])->name);
    if (typo.nearest)
        error_set(error, 0, "there is no option %s, but there is %s", name, typo.nearest);
    else
        error_set(error, 0, "there is no option %s", name);
}

/* `word` is the last that getopt has finished with, which is the culprit if that is a long one. */
static void explain_refusal(const GPtrArray *options, const char *word, GError **error)
{
    const Option *option = option_of(options, optopt);
    if (option && option->argument) {
        g_autofree char *label = option_label(option);
        error_set(error, 0, "%s needs a value: %s", word, label);
    } else if (option || optopt == 'h') {
        error_set(error, 0, "%s takes no value", option ? option->name : "--help");
    } else if (optopt) {
        error_set(error, 0, "there is no option -%c", optopt);
    } else {
        explain_unknown(options, word, error);
    }
}

int parse_options(const struct verb *verb, int argc, char **argv, bool *help, GError **error)
{
    g_autoptr(GPtrArray) options = verb_options(verb);
    g_autoptr(GString) letters = g_string_new(verb->operands == OPERANDS_COMMAND ? "+:h" : ":h");
    g_autofree struct option *names = g_new0(struct option, options->len + 2);
    describe_to_getopt(options, letters, names);

    for (int code; !*help && (code = getopt_long(argc, argv, letters->str, names, NULL)) >= 0;) {
        const Option *option = option_of(options, code);
        if (code == 'h') {
            *help = true;
        } else if (!option) {
            explain_refusal(options, argv[optind - 1], error);
            return -1;
        } else if (!store(option, optarg ?: "", error)) {
            return -1;
        }
    }
    return optind;
}
