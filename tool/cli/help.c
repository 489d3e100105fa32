#include "cli/help.h"

#include <string.h>

#include "cli/verbs.h"

enum {
    LABEL_WIDTH = 22
};

void help_print_verbs(FILE *out)
{
    fputs("Usage: unspool VERB [OPTION...]\n\n"
          "Whole stacks, probes and spans from programs that generate code at run time.\n\n",
          out);
    for (const struct verb *const *verb = verbs; *verb; verb++)
        fprintf(out, "  %-8s %s\n", (*verb)->name, (*verb)->summary);
    fputs("\nExample:\n  unspool record -- ./server && unspool view\n\n"
          "`unspool VERB --help` explains a verb. `unspool --version` gives the version.\n",
          out);
}

static void print_option(const Option *option)
{
    g_autofree char *label = option_label(option);
    if (strlen(label) > LABEL_WIDTH)
        printf("  %s\n  %*s %s\n", label, LABEL_WIDTH, "", option->help);
    else
        printf("  %-*s %s\n", LABEL_WIDTH, label, option->help);
}

void help_print(const struct verb *verb)
{
    printf("Usage: unspool %s %s\n\n%s\n", verb->name, verb->synopsis, verb->description);
    for (const struct option_group *group = verb->groups; group->title; group++) {
        printf("\n%s:\n", group->title);
        for (const Option *option = group->options; option->help; option++)
            print_option(option);
    }
    printf("\nExample:\n  %s\n", verb->example);
}
