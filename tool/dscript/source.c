/*
 * Apple's dtrace refuses a preprocessor line unless it is given -C, and SystemTap's skips it, so
 * that both branches of an #if are read. Files are written for either. Here -C decides only
 * whether #include is followed: #define and #if are always obeyed.
 */
#include "dscript/source.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/small_file.h"
#include "base/text.h"
#include "dscript/toolchain.h"

enum {
    MAX_SIZE = 1 << 20
};

/* g_string_replace() moves the rest of the text for each match. */
static char *replace(char *text, const char *old, const char *new)
{
    g_auto(GStrv) parts = g_strsplit(text, old, 0);
    g_free(text);
    return g_strjoinv(new, parts);
}

/* The file's text, without a byte-order mark or a #! line, and with plain spaces and line ends. */
static GString *load(const char *path, GError **error)
{
    size_t size;
    g_autofree char *bytes = small_file_read(path, MAX_SIZE, &size);
    if (!bytes) {
        error_set(error, errno, "cannot read %s: %s", path,
                  errno == EFBIG ? "it is larger than 1 MB; give a file of provider definitions"
                                 : g_strerror(errno));
        return NULL;
    }
    if (strlen(bytes) != size) {
        place_error(error, (struct place){path, 1, 1},
                    "expected text, but found NUL bytes; if this is UTF-16, save it as UTF-8");
        return NULL;
    }
    bytes = g_strdelimit(replace(bytes, "\r\n", "\n"), "\r", '\n');
    bytes = replace(bytes, "\u00a0", " "); /* as in text copied from a web page */
    GString *text = g_string_new(bytes + (g_str_has_prefix(bytes, "\ufeff") ? 3 : 0));
    if (g_str_has_prefix(text->str, "#!"))
        g_string_erase(text, 0, strcspn(text->str, "\n"));
    return text;
}

static bool is_directive(const struct token *token, const char *name)
{
    return g_str_equal(token->text, "#") && g_str_equal(token[1].text, name);
}

static bool needs_preprocessor(const lexed *tokens)
{
    for (struct token *token = (struct token *)tokens->directives->data; token->text[0]; token++)
        if (g_str_equal(token->text, "#") && !is_directive(token, "pragma") &&
            !is_directive(token, "include"))
            return true;
    return false;
}

static void drop_includes(GString *text, const lexed *tokens)
{
    for (struct token *token = (struct token *)tokens->directives->data; token->text[0]; token++)
        if (is_directive(token, "include") && token[2].kind == TOKEN_QUOTED)
            say("%s:%u: note: %s is not read without -C", token->place.file, token->place.line,
                token[2].text);

    g_autoptr(GRegex) include = g_regex_new("^[ \t]*#[ \t]*include[ \t]*[<\"][^>\"\n]*.",
                                            G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autofree char *rest = g_regex_replace_literal(include, text->str, -1, 0, "", 0, NULL);
    g_string_assign(text, rest);
}

static char *preprocess(const char *text, const char *path, char **flags, GError **error)
{
    g_autofree char *escaped = g_strescape(path, NULL);
    g_autofree char *marked = g_strdup_printf("#line 1 \"%s\"\n%s\n", escaped, text);
    g_autofree char *input = NULL;
    int fd = toolchain_scratch_file(marked, &input, error);
    if (fd < 0)
        return NULL;

    /* `linux` and `unix` are ordinary names in D. */
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "-xc", "-Ulinux", "-Uunix", "-D__SUNW_D=1", NULL);
    g_strv_builder_addv(builder, (const char **)flags);
    g_strv_builder_add_many(builder, "-iquote", folder, input, NULL);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);

    const char *command = g_getenv("CPP");
    g_autofree char *output = NULL;
    bool done = toolchain_run(command && *command ? command : "cpp", (const char **)arguments,
                              &output, error);
    close(fd);
    if (!done && error && (*error)->domain == G_SPAWN_ERROR)
        g_prefix_error(error, "%s needs a C preprocessor; install cpp or set CPP: ", path);
    return done ? g_steal_pointer(&output) : NULL;
}

lexed *source_read(const char *path, const struct preprocessing *preprocessing, GError **error)
{
    g_autoptr(GString) text = load(path, error);
    g_autoptr(lexed) original = text ? lex(text->str, path, error) : NULL;
    if (!original)
        return NULL;
    if (!preprocessing->requested) {
        drop_includes(text, original);
        if (!needs_preprocessor(original))
            return g_steal_pointer(&original);
    }

    g_autofree char *output = preprocess(text->str, path, preprocessing->arguments, error);
    lexed *tokens = output ? lex(output, path, error) : NULL;
    if (tokens)
        lexed_restore_columns(tokens, original);
    return tokens;
}
