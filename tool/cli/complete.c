#include "cli/complete.h"

#include <stdio.h>
#include <string.h>

#include "cli/verbs.h"

static void offer_verbs(void)
{
    puts("words");
    for (const struct verb *const *verb = verbs; *verb; verb++)
        printf("%s\t%s\n", (*verb)->name, (*verb)->summary);
}

static void offer_options(const struct verb *verb)
{
    puts("words\n--help\tExplain this verb");
    g_autoptr(GPtrArray) options = verb_options(verb);
    for (guint i = 0; i < options->len; i++) {
        const Option *option = options->pdata[i];
        if (option->brief)
            printf("%s\t%s\n", option->brief, option->help);
        if (option->name)
            printf("%s\t%s\n", option->name, option->help);
    }
}

static void offer_values(const Option *option)
{
    g_autofree char *argument = option ? option_argument(option) : NULL;
    if (!argument)
        puts("words");
    else if (g_ascii_islower(argument[0]))
        printf("words\n%s\n", g_strdelimit(argument, "|", '\n'));
    else if (g_str_has_prefix(argument, "FILE") || g_str_equal(argument, "OUT"))
        puts("files");
    else if (g_str_equal(argument, "FOLDER"))
        puts("folders");
    else
        puts(g_str_equal(argument, "PID") ? "pids" : "words");
}

static void complete_verb(const struct verb *verb, int count, char **words)
{
    int last = count - 1, at = 1;
    bool options_ended = false;
    for (; at < last && !options_ended; at++) {
        const Option *option = verb_option(verb, words[at]);
        if (words[at][0] != '-' && verb->operands == OPERANDS_COMMAND)
            break;
        options_ended = g_str_equal(words[at], "--");
        if (option && option_needs_argument(option) && !strchr(words[at], '=') && ++at == last) {
            offer_values(option);
            return;
        }
    }

    bool is_option = at == last && !options_ended && words[last][0] == '-';
    if (is_option && strchr(words[last], '='))
        offer_values(verb_option(verb, words[last]));
    else if (is_option || verb->operands == OPERANDS_NONE)
        offer_options(verb);
    else if (verb->operands == OPERANDS_COMMAND)
        printf("command %d\n", at);
    else
        puts("files");
}

void complete(int count, char **words)
{
    const struct verb *verb = count > 1 ? verb_named(words[0]) : NULL;
    if (verb)
        complete_verb(verb, count, words);
    else if (count == 1 && words[0][0] == '-')
        puts("words\n--help\tList the verbs\n--version\tPrint the version");
    else if (count < 2 || (count == 2 && g_str_equal(words[0], "help")))
        offer_verbs();
    else
        puts("words");
}
