#include <elf.h>
#include <stdlib.h>

#include "code/source.h"
#include "runtimes/runtime.h"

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

static bool is_untested(const struct runtime *runtime, int version)
{
    return ELF_MACHINE == EM_AARCH64 && runtime->run_on_arm64[0] &&
           version != runtime->run_on_arm64[0] && version != runtime->run_on_arm64[1];
}

bool runtime_admits(const struct runtime *runtime, int version, struct source *source)
{
    g_autofree char *refusal = runtime_refusal(runtime, version);
    g_autofree char *number = runtime_spell_version(runtime, version);
    if (refusal)
        source_notice(source, "%s", refusal);
    else if (is_untested(runtime, version))
        source_notice(source, "%s %s is read, but unspool has not been tested with it on arm64",
                      runtime->name, number);
    return !refusal;
}
