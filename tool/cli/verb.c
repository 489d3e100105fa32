#include "cli/verb.h"

#include <string.h>
#include <unistd.h>

#include "base/same_file.h"
#include "base/text.h"

GPtrArray *verb_options(const struct verb *verb)
{
    GPtrArray *options = g_ptr_array_new();
    for (const struct option_group *group = verb->groups; group->title; group++)
        for (const Option *option = group->options; option->help; option++)
            g_ptr_array_add(options, (void *)option);
    return options;
}

const Option *verb_option(const struct verb *verb, const char *word)
{
    g_autofree char *name = g_strndup(word, strcspn(word, "="));
    g_autoptr(GPtrArray) options = verb_options(verb);
    for (guint i = 0; i < options->len; i++) {
        const Option *option = options->pdata[i];
        if (g_strcmp0(option->brief, word) == 0 || g_strcmp0(option->name, name) == 0)
            return option;
    }
    return NULL;
}

char *option_argument(const Option *option)
{
    return option->choices ? option->choices() : g_strdup(option->argument);
}

char *option_label(const Option *option)
{
    g_autofree char *argument = option_argument(option);
    GString *label = g_string_new(option->brief);
    if (option->name)
        g_string_append_printf(label, "%s%s", option->brief ? ", " : "", option->name);
    if (argument)
        g_string_append_printf(label, "%s%s", option_needs_argument(option) ? " " : "", argument);
    return g_string_free(label, FALSE);
}

int cli_misuse(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    say("%s; see `%s --help`", message, g_get_prgname());
    return EXIT_USAGE;
}

int cli_fail(const GError *error)
{
    say("%s", error->message);
    return EXIT_FAILURE;
}

bool cli_would_overwrite(const char *output, const char *input)
{
    struct stat read;
    bool exists = (g_str_equal(input, "-") ? fstat(STDIN_FILENO, &read) : stat(input, &read)) == 0;
    bool is_same =
        exists && S_ISREG(read.st_mode) && output &&
        (g_str_equal(output, "-") ? fd_is_file(STDOUT_FILENO, &read) : path_is_file(output, &read));
    if (is_same)
        say("the output would replace the input %s itself; name another with -o", input);
    return is_same;
}
