/* .NET. Names come from its jitdump, since its perf map leaves out precompiled methods. */
#include "code/source.h"
#include "jit/announced.h"
#include "launch/setting.h"
#include "process/own_files.h"
#include "runtimes/dotnet/frames.h"
#include "runtimes/runtime.h"

extern const struct runtime dotnet_runtime;

/*
 * The first asks for a jitdump alone; its zero tells it from one that a script sets for purposes of
 * its own. The second leaves stubs out: .NET 10 copies blocks of them before they are readable, and
 * gives up on the file when that fails.
 */
#define JITDUMP_ONLY "02"
#define NO_STUBS "4"
#define STUB_SETTING " DOTNET_PerfMapStubGranularity=" NO_STUBS

struct dotnet {
    struct source source;
    struct dotnet_frames frames;
    bool lacks_setting;
};

/* Where methods are announced, the rest are stubs, which jump on without making a frame. */
static bool is_in_stub(struct dotnet *self, const struct code_site *site)
{
    return self->source.map.context->has_jit_log && site->named->lifetime == LIFETIME_UNANNOUNCED &&
           !key_is_return(site->site.key) &&
           dotnet_frames_is_compiled(&self->frames, key_address(site->site.key));
}

static bool unwind(struct source *source, struct code_site *site, const struct code_reader *reader)
{
    struct dotnet *self = (struct dotnet *)source;
    struct rule *rule = &site->site.rule;
    if (site->module->kind == FRAME_NATIVE)
        return false;
    if (self->lacks_setting && !source->map.context->has_jit_log)
        source_notice(source,
                      ".NET names its methods only if asked to when it starts: run it "
                      "under `unspool record`, or with DOTNET_PerfMapEnabled=2" STUB_SETTING);
    if (dotnet_frames_rule(&self->frames, site->named, reader, site->site.key, rule))
        return true;
    if (!is_in_stub(self, site))
        return false;
    *rule = (struct rule){RULE_OFFSET, REGISTER_SP, .inferred = true, .offset = WORD_SIZE};
    return true;
}

static enum frame_tier tier_of(const char *tag)
{
    if (g_ascii_strncasecmp(tag, "[PreJIT", strlen("[PreJIT")) == 0)
        return TIER_PRECOMPILED;
    if (strstr(tag, "Optimized"))
        return TIER_OPTIMIZED;
    return strstr(tag, "Jitted") || strstr(tag, "Instrumented") ? TIER_BASELINE : TIER_UNKNOWN;
}

/* "int32 [assembly] Space.Type`1[Argument]::Method(parameters)[Tier]" is Space.Type`1.Method. */
static void read_name(struct announced *function)
{
    const char *text = function->text, *method = strstr(text, "::");
    const char *parameters = method ? strchr(method, '(') : NULL, *tag = strrchr(text, ')');
    const char *type = parameters ? g_strrstr_len(text, method - text, "] ") : NULL;
    if (!type || tag < parameters)
        return;
    type += strlen("] ");
    method += strlen("::");
    int type_length = (int)MIN(strcspn(type, "["), (size_t)(method - strlen("::") - type));
    function->name =
        g_strdup_printf("%.*s.%.*s", type_length, type, (int)(parameters - method), method);
    function->module.tier = tier_of(tag + 1);
}

static const char *find_setting(char **environment, const char *name)
{
    g_autofree char *variable = g_strconcat("DOTNET_", name, NULL);
    g_autofree char *old_variable = g_strconcat("COMPlus_", name, NULL);
    const char *value = g_environ_getenv(environment, variable);
    return value ? value : g_environ_getenv(environment, old_variable);
}

static bool open_runtime(struct source *source)
{
    /* A program published as a single file has the runtime linked in. */
    if (!g_str_has_suffix(source->library->module->path, "/libcoreclr.so") &&
        !source_symbol(source, "DotNetRuntimeInfo"))
        return false;
    /* Names come from a standard file, so another version is still tried. */
    int version = version_after("/Microsoft\\.NETCore\\.App/", source->library->module->path);
    if (version != NO_VERSION)
        runtime_admits(&dotnet_runtime, version, source);
    struct dotnet *self = (struct dotnet *)source;
    g_auto(GStrv) environment = process_words(source_process(source), "environ");
    self->lacks_setting = environment[0] && !find_setting(environment, "PerfMapEnabled");
    dotnet_frames_init(&self->frames, source_process(source));
    source->map.context->dialect = read_name;
    return true;
}

static void close_runtime(struct source *source)
{
    dotnet_frames_clear(&((struct dotnet *)source)->frames);
}

static const struct source_type dotnet_source = {
    .size = sizeof(struct dotnet),
    .rank = RANK_OWN_RULES,
    .open = open_runtime,
    .close = close_runtime,
    .unwind = unwind,
};

static char *add_settings(GStrv *environment, char **command G_GNUC_UNUSED)
{
    if (find_setting(*environment, "PerfMapEnabled"))
        return NULL;
    *environment = g_environ_setenv(*environment, "DOTNET_PerfMapEnabled", JITDUMP_ONLY, TRUE);
    if (find_setting(*environment, "PerfMapStubGranularity"))
        return g_strdup("DOTNET_PerfMapEnabled=" JITDUMP_ONLY);
    *environment = g_environ_setenv(*environment, "DOTNET_PerfMapStubGranularity", NO_STUBS, TRUE);
    return g_strdup("DOTNET_PerfMapEnabled=" JITDUMP_ONLY STUB_SETTING);
}

static struct caused_files name_files(const char *added G_GNUC_UNUSED, char **environment,
                                      char **arguments G_GNUC_UNUSED, pid_t pid)
{
    const char *folder = find_setting(environment, "PerfMapJitDumpPath");
    if (g_strcmp0(find_setting(environment, "PerfMapEnabled"), JITDUMP_ONLY) != 0)
        return (struct caused_files){0};
    return (struct caused_files){g_strdup_printf("%s/jit-%d.dump", folder ? folder : "/tmp", pid)};
}

static const struct launch_setting dotnet_setting = {
    ".NET", add_settings, name_files, {"jit-"}, "[System.Private.CoreLib]"};

const struct runtime dotnet_runtime = {
    .name = ".NET",
    .program = "dotnet",
    .version_option = "--list-runtimes",
    .banner = "Microsoft\\.NETCore\\.App ",
    .known = {{VERSION(8, 0), G_MAXINT}},
    .refusal = "is not a version that unspool knows (8 and later are), so its methods may "
               "go unnamed",
    .reach = "launched; to be named when attached, start it with `DOTNET_PerfMapEnabled=1`",
    .example = "conda install dotnet-runtime",
    .source = &dotnet_source,
    .setting = &dotnet_setting,
};
