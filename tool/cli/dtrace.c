/* Build systems write dtrace's flags in getopt's style (-DX=1, -xlazyload, -h), not in GLib's. */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/cli.h"
#include "dscript/object.h"
#include "dscript/parser.h"

extern const struct verb dtrace_verb;

static const char option_help[] =
    "  -h              Write a header with the probes' macros\n"
    "  -G              Write an object to link with the OBJECTs, which are not changed\n"
    "  -s FILE.d       The provider definitions; may be repeated\n"
    "  -o OUT          The output (FILE.h or FILE.o in this folder)\n"
    "  --target NAME   linux (the default), darwin or runtime\n"
    "  -xlazyload      With runtime: publish the probes only when they are asked for\n"
    "  -C              Follow #include\n"
    "  -I, -D, -U      As for the C preprocessor\n"
    "  -32, -64        The word size for -G, if no OBJECT tells it\n"
    "  -arch NAME      With darwin: arm64 or x86_64 for -G, if no OBJECT tells it\n"
    "  -xnolibs, -fPIC Accepted, and without effect\n";

struct request {
    bool header, object, preprocess, lazy, help;
    const char *output;
    GPtrArray *sources, *cpp_flags;
    struct object_request link;
};

static void request_clear(struct request *request)
{
    g_ptr_array_unref(request->sources);
    g_ptr_array_unref(request->cpp_flags);
}

enum {
    OPTION_TARGET = 256,
    OPTION_HELP
};

/* To getopt, -32, -arch and -fPIC are one letter with the rest for its argument. */
static bool apply_word_option(struct request *request, const char *word, char **argv)
{
    if (g_str_equal(word, "32") || g_str_equal(word, "64"))
        request->link.bits = word[0] == '3' ? 32 : 64;
    else if (g_str_equal(word, "arch") && argv[optind])
        request->link.architecture = argv[optind++];
    else if (g_str_equal(word, "xlazyload"))
        request->lazy = true;
    else
        return g_str_equal(word, "xnolibs") || g_ascii_strcasecmp(word, "fpic") == 0;
    return true;
}

static bool apply_option(struct request *request, int option, char **argv, GError **error)
{
    g_autofree char *word = g_strdup_printf("-%c%s", option, optarg ? optarg : "");
    switch (option) {
    case 'h':
        return request->header = true;
    case 'G':
        return request->object = true;
    case 'C':
        return request->preprocess = true;
    case OPTION_HELP:
        return request->help = true;
    case 'o':
        request->output = optarg;
        return true;
    case 's':
        g_ptr_array_add(request->sources, optarg);
        return true;
    case 'I':
    case 'D':
    case 'U':
        g_ptr_array_add(request->cpp_flags, g_steal_pointer(&word));
        return true;
    case OPTION_TARGET:
        return (request->link.target = target_find(optarg)) ||
               FAIL(error, 0, "the target is linux, darwin or runtime, not `%s`", optarg);
    case ':':
        return FAIL(error, 0, "%s needs a value", argv[optind - 1]);
    case '?':
        return optopt ? FAIL(error, 0, "there is no option -%c: this dtrace only builds", optopt)
                      : FAIL(error, 0, "there is no option %s", argv[optind - 1]);
    default:
        return apply_word_option(request, word + 1, argv) ||
               FAIL(error, 0, "there is no option %s", word);
    }
}

static bool parse_options(struct request *request, int argc, char **argv, GError **error)
{
    static const struct option long_options[] = {
        {"target", required_argument, NULL, OPTION_TARGET},
        {"help", no_argument, NULL, OPTION_HELP},
        {0},
    };
    for (int option;
         (option = getopt_long(argc, argv, ":hGCs:o:I:D:U:x:3:6:a:f:", long_options, NULL)) >= 0;)
        if (!apply_option(request, option, argv, error))
            return false;
    request->link.companions = argv + optind;

    if (request->help)
        return true;
    if (request->header == request->object)
        return FAIL(error, 0, "give either -h, for a header, or -G, for an object");
    if (request->sources->len == 0)
        return FAIL(error, 0, "name the provider definitions with -s FILE.d");
    if (request->sources->len > 1 && !request->output)
        return FAIL(error, 0, "with several -s, name the output with -o");
    if (request->header && optind < argc)
        return FAIL(error, 0, "-h takes no objects, but was given `%s`", argv[optind]);
    return true;
}

static bool read_sources(const struct request *request, dscript *script, GError **error)
{
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    if (request->link.target == &apple_target)
        g_strv_builder_add_many(flags, "-D__APPLE__=1", "-U__linux__", "-U__linux", NULL);
    g_strv_builder_add(flags, request->link.bits == 32 ? "-D__SUNW_D_32" : "-D__SUNW_D_64");
    g_strv_builder_addv(flags, (const char **)request->cpp_flags->pdata);
    g_auto(GStrv) arguments = g_strv_builder_end(flags);

    struct preprocessing preprocessing = {request->preprocess, arguments};
    for (unsigned i = 0; i < request->sources->len; i++)
        if (!dscript_read(script, request->sources->pdata[i], &preprocessing, request->header,
                          error))
            return false;
    return true;
}

static char *output_path(const struct request *request)
{
    if (request->output)
        return g_strdup(request->output);
    g_autofree char *name = g_path_get_basename(request->sources->pdata[0]);
    char *extension = strrchr(name, '.');
    if (extension)
        *extension = '\0';
    return g_strconcat(name, request->header ? ".h" : ".o", NULL);
}

static bool check_not_among(const char *output, char **inputs, GError **error)
{
    struct stat written, read;
    for (char **input = inputs; *input && stat(output, &written) == 0; input++)
        if (stat(*input, &read) == 0 && S_ISREG(read.st_mode) && read.st_dev == written.st_dev &&
            read.st_ino == written.st_ino)
            return FAIL(error, EEXIST,
                        "the output would replace the input %s; name another with -o", *input);
    return true;
}

/* A file is replaced whole or not at all. A device or a link, such as /dev/null, is written to. */
static bool save(const char *path, GBytes *contents, GError **error)
{
    gsize size;
    const char *bytes = g_bytes_get_data(contents, &size);
    struct stat status;
    if (lstat(path, &status) != 0 || S_ISREG(status.st_mode))
        return g_file_set_contents_full(path, bytes, size, G_FILE_SET_CONTENTS_CONSISTENT, 0666,
                                        error);
    FILE *file = fopen(path, "w");
    bool written = file && fwrite(bytes, 1, size, file) == size;
    return (file && fclose(file) == 0 && written) ||
           FAIL(error, errno, "cannot write %s: %s", path, g_strerror(errno));
}

static GBytes *generate(const struct request *request, GError **error)
{
    g_autoptr(dscript) script = dscript_new();
    script->lazy = request->lazy;
    if (!read_sources(request, script, error))
        return NULL;
    if (script->lazy && request->link.target == &sdt_target)
        say("note: -xlazyload changes nothing in static probes; --target runtime has lazy ones");
    if (request->object)
        return object_write(script, &request->link, error);
    GString *header = header_write(script, request->link.target, error);
    return header ? g_string_free_to_bytes(header) : NULL;
}

static int run(int argc, char **argv)
{
    __attribute__((cleanup(request_clear))) struct request request = {
        .sources = g_ptr_array_new_null_terminated(1, NULL, TRUE),
        .cpp_flags = g_ptr_array_new_null_terminated(1, g_free, TRUE),
        .link.target = &sdt_target,
    };
    g_autoptr(GError) error = NULL;
    if (!parse_options(&request, argc, argv, &error))
        return cli_misuse(&dtrace_verb, "%s", error->message);
    if (request.help) {
        printf("Usage:\n  unspool dtrace %s\n\n%s\n\nOptions:\n%s\nExample:\n  %s\n",
               dtrace_verb.operands, dtrace_verb.summary, option_help, dtrace_verb.example);
        return EXIT_SUCCESS;
    }

    g_autofree char *path = output_path(&request);
    if (!check_not_among(path, (char **)request.sources->pdata, &error) ||
        !check_not_among(path, request.link.companions, &error))
        return cli_fail(error);
    g_autoptr(GBytes) contents = generate(&request, &error);
    return contents && save(path, contents, &error) ? EXIT_SUCCESS : cli_fail(error);
}

const struct verb dtrace_verb = {
    .name = "dtrace",
    .operands = "(-h | -G) [OPTION...] -s FILE.d [-o OUT] [OBJECT...]",
    .summary = "Turn provider definitions into a header of probes, for Linux or macOS",
    .example = "unspool dtrace -h -s probes.d",
    .run = run,
};
