#include "views/cat.h"

#include <errno.h>

#include "base/text.h"
#include "cli/recordings.h"

static gboolean json;

static const Option options[] = {
    {NULL, "--json", NULL, "Print one JSON object to a line", SETS(json)},
    {0},
};

static int run(int count, char **operands)
{
    const char *path = cli_recording(count, operands);
    if (!path)
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    g_autoptr(FxtFile) file = fxt_file_open(path, &error);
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
    .synopsis = "[--json] [FILE]",
    .summary = "Print the records of any FXT file",
    .description =
        "Prints each record of an FXT file, which may be gzipped. FILE is `" DEFAULT_RECORDING "`\n"
        "unless given.",
    .example = "unspool cat --json shop.fxt.gz",
    .page = "fxt.md",
    .groups = {{"Options", options}},
    .operands = OPERANDS_FILES,
    .run = run,
};
