#include "runtimes/versions.h"

#include <stdlib.h>

#define EITHER_WAY "launched or attached"

const struct runtime runtimes[RUNTIME_COUNT] = {
    [RUNTIME_JULIA] =
        {
            .name = "Julia",
            .program = "julia",
            .version_option = "--version",
            .banner = "julia version ",
            .counts_minor = true,
            .known = {{VERSION(1, 10), VERSION(1, 12)}},
            .refusal = "is not a version that unspool knows (1.10 to 1.12 are), so its functions "
                       "may go unnamed",
            .reach = EITHER_WAY,
            .example = "juliaup default 1.12",
        },
    [RUNTIME_HOTSPOT] =
        {
            .name = "HotSpot",
            .program = "java",
            .version_option = "-version",
            /* Java 8 calls itself 1.8. OpenJ9 and the Zero VM have no such last line. */
            .banner = "(?s)version \"(1\\.)?(?=.*64-Bit (Server|Client) VM)",
            .known = {{VERSION(17, 0), VERSION(17, 0)},
                      {VERSION(21, 0), VERSION(21, 0)},
                      {VERSION(25, 0), VERSION(25, 0)}},
            .refusal = "is not a version that unspool can read (17, 21 and 25 are), so Java "
                       "methods are named only if it writes a perf map",
            .reach = EITHER_WAY,
            .example = "conda install openjdk=25",
        },
    [RUNTIME_CPYTHON] =
        {
            .name = "CPython",
            .program = "python3",
            .version_option = "--version",
            .banner = "(?s)\\APython (?!.*PyPy)",
            .counts_minor = true,
            .known = {{VERSION(3, 11), VERSION(3, 13)}},
            .refusal = "is shown as native code: unspool reads 3.11 to 3.13",
            .reach = EITHER_WAY,
            .example = "conda install python=3.13",
        },
    [RUNTIME_NODE] =
        {
            .name = "Node",
            .program = "node",
            .version_option = "--version",
            .banner = "\\Av",
            .reach = "launched; to be named when attached, start it with "
                     "`NODE_OPTIONS='--perf-prof --interpreted-frames-native-stack'`",
        },
    [RUNTIME_DOTNET] =
        {
            .name = ".NET",
            .program = "dotnet",
            .version_option = "--list-runtimes",
            .banner = "Microsoft\\.NETCore\\.App ",
            .known = {{VERSION(8, 0), G_MAXINT}},
            .refusal = "is not a version that unspool knows (8 and later are), so its methods may "
                       "go unnamed",
            .reach = "launched; to be named when attached, start it with `DOTNET_PerfMapEnabled=1`",
            .example = "conda install dotnet-runtime",
        },
    [RUNTIME_LLVM] =
        {
            .name = "LLVM",
            .program = "lli",
            .version_option = "--version",
            .banner = "LLVM version ",
            .reach = EITHER_WAY,
        },
};

int version_after(const char *pattern, const char *text)
{
    g_autofree char *whole = g_strconcat(pattern, "\\K\\d{1,3}(\\.\\d{1,3})?(?!\\d)", NULL);
    g_autoptr(GRegex) regex = g_regex_new(whole, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int version = NO_VERSION;
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *number = g_match_info_fetch(match, 0);
        char *rest;
        long major = strtol(number, &rest, 10);
        version = (int)VERSION(major, *rest ? strtol(rest + 1, NULL, 10) : 0);
    }
    return version;
}

char *runtime_spell_version(const struct runtime *runtime, int version)
{
    int major = version / VERSION(1, 0), minor = version % VERSION(1, 0);
    if (version < 0)
        return g_strdup("of an unknown version");
    return runtime->counts_minor ? g_strdup_printf("%d.%d", major, minor)
                                 : g_strdup_printf("%d", major);
}

char *runtime_refusal(const struct runtime *runtime, int version)
{
    int release =
        version < 0 || runtime->counts_minor ? version : version - version % VERSION(1, 0);
    bool is_known = !runtime->known[0].newest;
    for (size_t i = 0; i < G_N_ELEMENTS(runtime->known) && runtime->known[i].newest; i++)
        is_known |= release >= runtime->known[i].oldest && release <= runtime->known[i].newest;
    g_autofree char *number = runtime_spell_version(runtime, version);
    return is_known ? NULL : g_strjoin(" ", runtime->name, number, runtime->refusal, NULL);
}

bool runtime_admits(enum runtime_id id, int version, struct source *source)
{
    g_autofree char *refusal = runtime_refusal(&runtimes[id], version);
    if (refusal)
        source_notice(source, "%s", refusal);
    return !refusal;
}
