/* This verb parses its own options, since dtrace's are like no others: -h, -32, -arch, -fPIC. */
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/verb.h"
#include "dscript/object.h"
#include "dscript/parser.h"
#include "views/export.h"

static const Option options[] = {
    {"-h", NULL, NULL, "Write a header with the probes' macros"},
    {"-G", NULL, NULL, "Write an object to link with the OBJECTs"},
    {"-s", NULL, "FILE.d", "The provider definitions; may be repeated"},
    {"-o", NULL, "OUT", "The output (FILE.h or FILE.o in this folder)"},
    {NULL, "--target", "linux|darwin|runtime", "The kind of probes (linux)"},
    {"-xlazyload", NULL, NULL, "With runtime: publish them only when asked"},
    {"-C", NULL, NULL, "Follow #include"},
    {"-I", NULL, "FOLDER", "Look for included files here"},
    {"-D", NULL, "NAME[=VALUE]", "Define a macro"},
    {"-U", NULL, "NAME", "Undefine a macro"},
    {"-32", NULL, NULL, "With -G: 32-bit, if no OBJECT tells the size"},
    {"-64", NULL, NULL, "Or 64-bit"},
    {"-arch", NULL, "arm64|x86_64", "With -G for darwin, if no OBJECT tells it"},
    {"-xnolibs", NULL, NULL, "Accepted, and without effect"},
    {"-fPIC", NULL, NULL, "Accepted, and without effect"},
    {0},
};

struct request {
    bool header, object, preprocess, lazy;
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
    OPTION_TARGET = 256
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

static bool parse_request(struct request *request, int argc, char **argv, GError **error)
{
    static const struct option long_options[] = {
        {"target", required_argument, NULL, OPTION_TARGET},
        {0},
    };
    for (int option;
         (option = getopt_long(argc, argv, ":hGCs:o:I:D:U:x:3:6:a:f:", long_options, NULL)) >= 0;)
        if (!apply_option(request, option, argv, error))
            return false;
    request->link.companions = argv + optind;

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

static bool would_overwrite_any(const char *output, char **inputs)
{
    while (*inputs && !cli_would_overwrite(output, *inputs))
        inputs++;
    return *inputs != NULL;
}

/* A file is replaced whole or not at all. A device or a link, such as /dev/null, is written to. */
static bool save(const char *path, GBytes *contents, GError **error)
{
    gsize size;
    const char *bytes = g_bytes_get_data(contents, &size);
    struct stat status;
    if (!g_str_equal(path, "-") && (lstat(path, &status) != 0 || S_ISREG(status.st_mode)))
        return g_file_set_contents_full(path, bytes, size, G_FILE_SET_CONTENTS_CONSISTENT, 0666,
                                        error);
    FILE *out = export_open(path);
    if (out)
        fwrite(bytes, 1, size, out);
    return export_close(out, path, error);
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
    if (!parse_request(&request, argc, argv, &error))
        return cli_misuse("%s", error->message);

    g_autofree char *path = output_path(&request);
    if (would_overwrite_any(path, (char **)request.sources->pdata) ||
        would_overwrite_any(path, request.link.companions))
        return EXIT_FAILURE;
    g_autoptr(GBytes) contents = generate(&request, &error);
    return contents && save(path, contents, &error) ? EXIT_SUCCESS : cli_fail(error);
}

const struct verb dtrace_verb = {
    .name = "dtrace",
    .synopsis = "(-h | -G) [OPTION...] -s FILE.d [OBJECT...]",
    .summary = "Turn provider definitions into a header of probes",
    .description =
        "Does what a build asks of `dtrace -h` and `dtrace -G`: for Linux, for macOS, or\n"
        "for either through libunspool. It traces nothing, and changes no OBJECT.",
    .example = "unspool dtrace -h -s probes.d",
    .page = "dtrace.md",
    .groups = {{"Options", options}},
    .operands = OPERANDS_FILES,
    .parses_itself = true,
    .run = run,
};
