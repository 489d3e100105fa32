#include "runtimes/v8/names.h"

/* "JS:*name /path/file.js:12:34". The mark is the tier. The name and column may be missing. */
#define SCRIPT_PATTERN                                                                 \
    "^(?:JS|LazyCompile|Function|Eval|Script|(InterpretedFunction)):(?:o?([~^+*])'?)?" \
    "(?|(.*?) ((?:/|\\[|\\w+:).*?)|(.*) (.*?)):(\\d+)(?::\\d+)?$"

/* "JS:name-7-liftoff", where 7 is the function's index. */
#define WASM_PATTERN "^(?:JS|Function):\\$?(.+)-\\d+-(?:(liftoff)|turbofan)$"

char *v8_file_name(const char *script)
{
    return g_filename_from_uri(script, NULL, NULL) ?: g_strdup(script);
}

char *v8_anonymous_name(const char *file, uint32_t line)
{
    g_autofree char *base = g_path_get_basename(file);
    return g_strdup_printf("(anonymous %s:%u)", base, line);
}

static GStrv match(const char *pattern, GRegex **compiled, const char *text)
{
    if (!*compiled)
        *compiled = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    g_autoptr(GMatchInfo) found = NULL;
    return g_regex_match(*compiled, text, 0, &found) ? g_match_info_fetch_all(found) : NULL;
}

static enum frame_tier tier_of(char mark)
{
    return mark == '~'   ? TIER_INTERPRETED
           : mark == '^' ? TIER_BASELINE
           : mark == '+' ? TIER_INTERMEDIATE
           : mark == '*' ? TIER_OPTIMIZED
                         : TIER_UNKNOWN;
}

static bool read_script_name(struct announced *function)
{
    enum {
        OLD_INTERPRETED_TAG = 1,
        MARK,
        NAME,
        FILE_NAME,
        LINE
    };
    static GRegex *pattern;
    g_auto(GStrv) parts = match(SCRIPT_PATTERN, &pattern, function->text);
    if (!parts)
        return false;
    function->module.tier = *parts[OLD_INTERPRETED_TAG] ? TIER_INTERPRETED : tier_of(*parts[MARK]);
    if (function->module.tier == TIER_INTERPRETED)
        function->module.kind = FRAME_INTERPRETED;
    function->file = v8_file_name(parts[FILE_NAME]);
    function->line = g_ascii_strtoull(parts[LINE], NULL, 10);
    function->name =
        *parts[NAME] ? g_strdup(parts[NAME]) : v8_anonymous_name(function->file, function->line);
    return true;
}

static bool read_wasm_name(struct announced *function)
{
    static GRegex *pattern;
    g_auto(GStrv) parts = match(WASM_PATTERN, &pattern, function->text);
    if (parts) {
        function->name = g_strdup(parts[1]);
        function->module.tier = parts[2] ? TIER_BASELINE : TIER_OPTIMIZED;
    }
    return parts;
}

void v8_read_name(struct announced *function)
{
    if (!read_script_name(function) && !read_wasm_name(function) &&
        g_str_has_prefix(function->text, "JS:"))
        function->name = g_strdup(function->text + strlen("JS:"));
}
