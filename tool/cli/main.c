#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <string.h>

#include "base/standalone.h"
#include "base/text.h"
#include "cli/complete.h"
#include "cli/help.h"
#include "cli/parse.h"
#include "cli/typo.h"
#include "cli/verbs.h"

static int trouble = EXIT_FAILURE; /* as the running verb spells it */

static int refuse_verb(const char *name)
{
    struct typo typo = {name};
    for (const struct verb *const *verb = verbs; *verb; verb++)
        typo_consider(&typo, (*verb)->name);
    if (typo.nearest)
        say("there is no verb `%s`; did you mean `unspool %s`?", name, typo.nearest);
    else if (name[0] == '-')
        say("a verb comes before any option, such as %s; see `unspool --help`", name);
    else
        say("there is no verb `%s`; see `unspool --help`", name);
    return EXIT_USAGE;
}

static int run_verb(const char *name, int argc, char **argv)
{
    const struct verb *verb = verb_named(name);
    if (!verb)
        return refuse_verb(name);
    g_autofree char *program = g_strconcat("unspool ", name, NULL);
    g_set_prgname(program);
    trouble = verb->trouble ?: EXIT_FAILURE;

    g_autoptr(GError) error = NULL;
    bool help = verb->parses_itself && g_strv_contains((const char *const *)argv, "--help");
    int first = verb->parses_itself ? 0 : parse_options(verb, argc, argv, &help, &error);
    if (first < 0) {
        cli_misuse("%s", error->message);
        return verb->trouble ?: EXIT_USAGE;
    }
    if (help) {
        help_print(verb);
        return EXIT_SUCCESS;
    }
    return verb->run(argc - first, argv + first);
}

static int dispatch(int argc, char **argv)
{
    if (argc <= 0) {
        help_print_verbs(stderr);
        return EXIT_USAGE;
    }
    bool help = g_strv_contains((const char *[]){"help", "--help", "-h", NULL}, argv[0]);
    if (help && argc > 1)
        return run_verb(argv[1], 2, (char *[]){argv[1], "--help", NULL});
    if (help)
        help_print_verbs(stdout);
    else if (g_strv_contains((const char *[]){"version", "--version", "-V", NULL}, argv[0]))
        puts("unspool " UNSPOOL_VERSION);
    else if (g_str_equal(argv[0], "--complete"))
        complete(argc - 1, argv + 1);
    else
        return run_verb(argv[0], argc, argv);
    return EXIT_SUCCESS;
}

/* GLib would abort, with the number of bytes that it wanted. Nothing here may allocate. */
static void explain_fatal_error(const char *domain, GLogLevelFlags level, const char *message,
                                void *context)
{
    if (!strstr(message, "failed to allocate")) {
        g_log_default_handler(domain, level, message, context);
        return;
    }
    fputs("unspool: out of memory; raise its limit, or make smaller recordings with --every\n",
          stderr);
    _Exit(trouble);
}

int main(int argc, char **argv)
{
    /* Only the character set: numbers in the output must not depend on the locale. */
    setlocale(LC_CTYPE, "");
    /* For any other, glibc would load a converter, and with it the system's own C library. */
    if (IS_STANDALONE && !g_str_equal(nl_langinfo(CODESET), "UTF-8"))
        setlocale(LC_CTYPE, "C");
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, explain_fatal_error, NULL);
    /* Under the name `dtrace`, build systems call that verb directly. */
    bool as_dtrace = argc > 0 && g_str_equal(program_invocation_short_name, "dtrace");
    int status = as_dtrace ? run_verb("dtrace", argc, argv) : dispatch(argc - 1, argv + 1);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    /* A closed pipe ends us quietly, whether or not we were started with its signal ignored. */
    if (errno == EPIPE)
        return 128 + SIGPIPE;
    say("cannot write the output: %s", g_strerror(errno));
    return trouble;
}
