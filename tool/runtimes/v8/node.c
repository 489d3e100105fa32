/*
 * Node. V8 names its code in a perf map, if it is told to at its start. That is the one choice: it
 * holds its jitdump back in a buffer of megabytes, and NODE_OPTIONS accepts no other way.
 */
#include <unistd.h>

#include "elf/elf_module.h"
#include "launch/setting.h"
#include "runtimes/runtime.h"
#include "runtimes/v8/deoptimizing.h"
#include "runtimes/v8/frames.h"
#include "runtimes/v8/inlining.h"
#include "runtimes/v8/names.h"

/* Spelt as no user would, to tell it from one that a script sets for purposes of its own. */
#define MAP_FLAG "--perf_basic-prof"
/* Gives each interpreted function a copy of the interpreter's entry, and so a name. */
#define INTERPRETER_FLAG "--interpreted-frames-native-stack"

/* Patterns for a user's own flags. Any flag that has V8 log something makes the log theirs. */
#define ASKS_FOR_MAP "(^|\\s)--perf[-_]basic[-_]prof"
#define ASKS_FOR_LOG \
    "(^|\\s)--(perf[-_](basic[-_])?prof|(ll[-_])?prof([-_]cpp)?(\\s|$)|log(?![-_]?(level|file)))"
#define DECIDES_ON_INTERPRETER "(^|\\s)--(jitless|(no[-_]?)?interpreted[-_]frames)"
/* With the interpreter's flag, V8's profiler takes a lock in its signal handler, and can hang. */
#define ASKS_FOR_PROFILER "(^|\\s)--(cpu[-_])?prof([-_]cpp)?(\\s|$)"
/* A snapshot loads only under the flags that it was built with. */
#define USES_SNAPSHOT "(^|\\s)--(snapshot[-_]blob|build[-_]snapshot)"

enum {
    FAILURES_TO_GIVE_NOTICE = 8 /* one alone may be a collection that moved what we were reading */
};

struct node {
    struct source source;
    struct v8_layout layout;
    unsigned successes, failures; /* at finding inlined calls */
    bool lacks_flags;
};

static void find_inlined_calls(struct node *self, const struct code *code)
{
    struct jit_log *jit_log = jit_log_of(code);
    struct announced *function = jit_log ? (struct announced *)code->module : NULL;
    if (!function || function->is_examined || !function->file || function->lines ||
        function->eh_frame ||
        (code->module->tier != TIER_OPTIMIZED && code->module->tier != TIER_INTERMEDIATE))
        return;
    function->is_examined = true;
    bool has_read = v8_read_inlining(&self->layout, jit_log, code->bias, function);
    self->successes += has_read;
    if (!has_read && ++self->failures == FAILURES_TO_GIVE_NOTICE && self->successes == 0)
        source_notice(&self->source, "cannot tell what this Node has inlined, so an inlined "
                                     "function counts as its caller");
    if (function->calls && function->calls->len > 0 && function->stretches->len == 0)
        source_notice(&self->source,
                      "V8's middle tier does not say where it has inlined a function, "
                      "so that counts as its caller; `node --no-maglev-inlining` avoids that");
}

/* The builtins are in Node's own file, where they are the only code without unwind tables. */
static bool unwind(struct source *source, struct code_site *site, const struct code_reader *reader)
{
    const struct code *code = site->named;
    if (code->module->kind == FRAME_NATIVE && code->module != source->library->module)
        return false;
    find_inlined_calls((struct node *)source, code);
    if (!v8_describe_deoptimizing(site))
        v8_frame_rule(reader, site->site.key, &site->site.rule);
    if (code->lifetime == LIFETIME_UNANNOUNCED && ((struct node *)source)->lacks_flags &&
        !source->map.context->has_jit_log)
        source_notice(
            source,
            "Node names its JavaScript only if asked to when it starts: run it "
            "under `unspool record`, or with NODE_OPTIONS=\"--perf-basic-prof " INTERPRETER_FLAG
            "\"");
    return true;
}

static bool has_flag(const char *pattern, const char *options, char **arguments)
{
    g_autofree char *words = g_strjoinv(" ", arguments);
    return g_regex_match_simple(pattern, options, G_REGEX_RAW, 0) ||
           g_regex_match_simple(pattern, words, G_REGEX_RAW, 0);
}

static bool open_node(struct source *source)
{
    if (!source_symbol(source, "_ZN4node5StartEiPPc"))
        return false;
    struct node *self = (struct node *)source;
    /* A child that is about to exec has no map of its own, and is no reason to ask for flags. */
    g_auto(GStrv) environment = process_words(source_process(source), "environ");
    g_auto(GStrv) arguments = process_words(source_process(source), "cmdline");
    const char *options = g_environ_getenv(environment, "NODE_OPTIONS");
    self->lacks_flags = arguments[0] && !has_flag(ASKS_FOR_MAP, options ? options : "", arguments);
    v8_read_layout(source, &self->layout);
    source->map.context->dialect = v8_read_name;
    return true;
}

/* The interpreter runs before any code is made. The section marks a renamed official build. */
static bool has_builtins(struct module *library)
{
    g_autofree char *name = g_path_get_basename(library->path);
    return strcmp(name, "node") == 0 || g_str_has_prefix(name, "libnode.") ||
           elf_find_section(elf_module_handle(library), "lpstub");
}

static const struct source_type node_source = {
    .size = sizeof(struct node),
    .rank = RANK_OWN_RULES,
    .open = open_node,
    .embeds_code = has_builtins,
    .unwind = unwind,
};

static char *add_options(GStrv *environment, char **command)
{
    const char *theirs = g_environ_getenv(*environment, "NODE_OPTIONS");
    theirs = theirs ? theirs : "";
    if (has_flag(USES_SNAPSHOT, theirs, command))
        return NULL;
    /* V8 aborts if it cannot create its map. */
    bool adds_map = !has_flag(ASKS_FOR_MAP, theirs, (char *[]){NULL}) && access("/tmp", W_OK) == 0;
    bool adds_interpreter =
        !has_flag(DECIDES_ON_INTERPRETER "|" ASKS_FOR_PROFILER, theirs, command);
    if (!adds_map && !adds_interpreter)
        return NULL;
    const char *ours = !adds_map          ? INTERPRETER_FLAG
                       : adds_interpreter ? MAP_FLAG " " INTERPRETER_FLAG
                                          : MAP_FLAG;
    g_autofree char *both = g_strconcat(theirs, *theirs ? " " : "", ours, NULL);
    *environment = g_environ_setenv(*environment, "NODE_OPTIONS", both, TRUE);
    return g_strdup_printf("NODE_OPTIONS=\"%s\"", ours);
}

/* Asking for the map also turns on V8's log, of which each thread that runs JavaScript has one. */
static struct caused_files name_files(const char *added, char **environment, char **arguments,
                                      pid_t pid)
{
    g_autoptr(GString) theirs = g_string_new(g_environ_getenv(environment, "NODE_OPTIONS"));
    if (!strstr(added, MAP_FLAG) || g_string_replace(theirs, MAP_FLAG, "", 1) == 0 ||
        has_flag(ASKS_FOR_MAP, theirs->str, arguments))
        return (struct caused_files){0};
    bool log_is_theirs = has_flag(ASKS_FOR_LOG, theirs->str, arguments);
    return (struct caused_files){g_strdup_printf("/tmp/perf-%d.map", pid),
                                 log_is_theirs ? NULL
                                               : g_strdup_printf("isolate-*-%d-v8.log", pid)};
}

static const struct launch_setting node_setting = {
    "Node", add_options, name_files, {"perf-", "isolate-"}, " Builtin:"};

const struct runtime v8_runtime = {
    .name = "Node",
    .program = "node",
    .version_option = "--version",
    .banner = "\\Av",
    .reach = "launched; to be named when attached, start it with "
             "`NODE_OPTIONS='--perf-prof --interpreted-frames-native-stack'`",
    .source = &node_source,
    .setting = &node_setting,
};
