#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/cli.h"
#include "views/cat.h"

extern const struct verb cat_verb;

static int run(int argc, char **argv)
{
    gboolean json = FALSE;
    const GOptionEntry options[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print one JSON object to a line"},
        {NULL},
    };
    if (!cli_parse(&cat_verb, options, &argc, &argv))
        return EXIT_USAGE;
    if (argc > 2)
        return cli_misuse(&cat_verb, "cat reads one file");

    g_autoptr(GError) error = NULL;
    g_autoptr(FxtFile) file = fxt_file_open(cli_recording(argc, argv), &error);
    if (!file)
        return cli_fail(error);
    cat_print(file, json ? CAT_JSON : CAT_TEXT, stdout);
    if (fxt_file_was_whole(file, &error))
        return EXIT_SUCCESS;
    fflush(stdout);
    say("%s", error->message);
    /* A file is cut short whenever its writer is still running, or was killed. */
    return error->code == ENODATA ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct verb cat_verb = {
    .name = "cat",
    .operands = "[FILE]",
    .summary = "Print the records of any FXT file",
    .example = "unspool cat --json shop.fxt.gz",
    .run = run,
};
