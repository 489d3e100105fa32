/*
 * libiberty works on the stack, so it refuses a C++ symbol of over 1,024 bytes unless it is told
 * not to. Templates often make longer ones; each of those is read on a stack made to its measure.
 *
 * A symbol can also refer back to its own parts, so a short one may spell a name of any length.
 * Printing is therefore broken off at a limit, and the name is then shown without its arguments.
 */
#include "elf/mangling.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHORT_SYMBOL = DEMANGLE_RECURSION_LIMIT / 2,
    MAX_SYMBOL = 1 << 20,
    MAX_NAME = 16 << 10,
    MAX_PARAMETERS = 160,
    MAX_SCOPES = 256,
    MAX_D_SYMBOL = 4096,
    MAX_D_REFERENCES = 40,
    OPTIONS = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
};

typedef int printer(const char *symbol, int options, demangle_callbackref append, void *printing);

struct printing {
    printer *print;
    GString *text;
    size_t limit;
    void *memory; /* the printer's, to be freed however it ends */
    jmp_buf when_full;
};

static void append(const char *piece, size_t size, void *context)
{
    struct printing *printing = context;
    g_string_append_len(printing->text, piece, (gssize)size);
    if (printing->text->len <= printing->limit)
        return;
    /* Rust's printer has memory to free while it prints a word that is not ASCII. */
    if (printing->print != rust_demangle_callback ||
        g_str_is_ascii(printing->text->str + printing->text->len - size))
        longjmp(printing->when_full, 1);
}

static bool run_printer(struct printing *printing, const char *symbol, int options)
{
    if (setjmp(printing->when_full))
        return true;
    return printing->print(symbol, options, append, printing);
}

/* NULL if the printer refuses the symbol. A text that is longer than the limit is unfinished. */
static char *spell(printer *print, const char *symbol, int options, size_t limit)
{
    struct printing printing = {print, g_string_new(NULL), limit};
    bool is_spelled = run_printer(&printing, symbol, options);
    free(printing.memory);
    return g_string_free(printing.text, !is_spelled);
}

static char *cut(char *text, size_t limit, const char *ending)
{
    if (!text || strlen(text) <= limit)
        return text;
    g_autofree char *whole = text;
    return g_strdup_printf("%.*s%s", (int)limit, whole, ending);
}

/* Puts the ellipsis for each list of template arguments, and drops enclosing functions' types. */
static void elide(struct demangle_component **place, struct demangle_component *ellipsis,
                  int *steps_left)
{
    struct demangle_component *part = *place;
    if (!part || (*steps_left)-- <= 0)
        return;
    switch (part->type) {
    case DEMANGLE_COMPONENT_TYPED_NAME:
    case DEMANGLE_COMPONENT_CONST_THIS:
    case DEMANGLE_COMPONENT_REFERENCE_THIS:
    case DEMANGLE_COMPONENT_RVALUE_REFERENCE_THIS:
        *place = part->u.s_binary.left;
        elide(place, ellipsis, steps_left);
        break;
    case DEMANGLE_COMPONENT_TEMPLATE:
        part->u.s_binary.right = ellipsis;
        elide(&part->u.s_binary.left, ellipsis, steps_left);
        break;
    case DEMANGLE_COMPONENT_QUAL_NAME:
    case DEMANGLE_COMPONENT_LOCAL_NAME:
    case DEMANGLE_COMPONENT_TAGGED_NAME:
        elide(&part->u.s_binary.left, ellipsis, steps_left);
        elide(&part->u.s_binary.right, ellipsis, steps_left);
        break;
    default:
        break;
    }
}

static int print_outline(const char *symbol, int options, demangle_callbackref callback,
                         void *context)
{
    struct printing *printing = context;
    struct demangle_component ellipsis = {0};
    cplus_demangle_fill_name(&ellipsis, "...", 3);
    struct demangle_component *tree =
        cplus_demangle_v3_components(symbol, options, &printing->memory);
    elide(&tree, &ellipsis, &(int){MAX_SCOPES});
    return tree && cplus_demangle_print_callback(options, tree, callback, printing);
}

static void *read_name(void *symbol)
{
    char *name = spell(cplus_demangle_v3_callback, symbol, OPTIONS, MAX_NAME);
    if ((name && strlen(name) <= MAX_NAME) || !g_str_has_prefix(symbol, "_Z"))
        return name;
    g_free(name);
    return cut(spell(print_outline, symbol, OPTIONS, MAX_NAME), MAX_NAME, "...");
}

/* Rust's older names look like C++'s, and have none. */
static void *read_parameters(void *symbol)
{
    g_autofree char *bare = spell(cplus_demangle_v3_callback, symbol, OPTIONS, MAX_NAME);
    if (!bare || strlen(bare) > MAX_NAME)
        return NULL;
    g_autofree char *whole =
        spell(cplus_demangle_v3_callback, symbol, OPTIONS | DMGL_PARAMS | DMGL_RET_DROP,
              strlen(bare) + MAX_PARAMETERS);
    const char *rest = whole && g_str_has_prefix(whole, bare) ? whole + strlen(bare) : "";
    return *rest == '(' ? cut(g_strdup(rest), MAX_PARAMETERS, "...)") : NULL;
}

/*
 * Parsing takes some words and at most one call for each byte. Printing goes at most 1,024 calls
 * deep, but has an entry for each pair of a template (I) and a reference (R or O), up to four
 * times.
 */
static uint64_t stack_needed(const char *symbol, size_t length)
{
    const uint64_t for_printing = 2 << 20, for_byte = 512, for_pair = 4 * 2 * sizeof(void *);
    uint64_t templates = 0, references = 0;
    for (const char *at = symbol; *at; at++) {
        templates += *at == 'I';
        references += *at == 'R' || *at == 'O';
    }
    return for_printing + length * for_byte + templates * references * for_pair;
}

static char *with_enough_stack(void *(*read)(void *symbol), const char *symbol)
{
    const uint64_t max_stack = 1 << 30; /* of which little is ever touched */
    size_t length = strlen(symbol);
    if (length <= SHORT_SYMBOL)
        return read((void *)symbol);
    uint64_t size = length <= MAX_SYMBOL ? stack_needed(symbol, length) : UINT64_MAX;
    void *result = NULL;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (size <= max_stack && pthread_attr_setstacksize(&attributes, size) == 0 &&
        pthread_create(&thread, &attributes, read, (void *)symbol) == 0)
        pthread_join(thread, &result);
    pthread_attr_destroy(&attributes);
    return result;
}

/* Appends the character that starts the text, and returns how many bytes spelled it. */
static size_t unescape_one(GString *name, const char *text)
{
    static const char *const escapes[][2] = {
        {"$SP$", "@"}, {"$BP$", "*"}, {"$RF$", "&"}, {"$LT$", "<"}, {"$GT$", ">"},
        {"$LP$", "("}, {"$RP$", ")"}, {"$C$", ","},  {"..", "::"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(escapes); i++) {
        if (g_str_has_prefix(text, escapes[i][0])) {
            g_string_append(name, escapes[i][1]);
            return strlen(escapes[i][0]);
        }
    }
    char *end = NULL;
    uint64_t point = g_str_has_prefix(text, "$u") ? g_ascii_strtoull(text + 2, &end, 16) : 0;
    if (point > 0 && point <= UINT32_MAX && *end == '$' && g_unichar_validate(point)) {
        g_string_append_unichar(name, point);
        return end + 1 - text;
    }
    g_string_append_c(name, text[0]);
    return 1;
}

/* In Rust's older names, libiberty stops unescaping at the first character that is not ASCII. */
static char *read_rust_name(const char *symbol)
{
    char *name = spell(rust_demangle_callback, symbol, DMGL_ANSI, MAX_NAME);
    const char *rest = name && g_str_has_prefix(symbol, "_ZN") ? strstr(name, "$u") : NULL;
    if (rest) {
        GString *whole = g_string_new_len(name, rest - name);
        while (*rest)
            rest += unescape_one(whole, rest);
        g_free(name);
        name = g_string_free(whole, FALSE);
    }
    return cut(name, MAX_NAME, "...");
}

/* Its printer cannot be broken off, and each two references back may double the name. */
static char *read_d_name(const char *symbol)
{
    size_t length = 0, references = 0;
    for (; symbol[length]; length++)
        references += symbol[length] == 'Q';
    if (length > MAX_D_SYMBOL || references > MAX_D_REFERENCES)
        return NULL;
    return cut(dlang_demangle(symbol, DMGL_ANSI), MAX_NAME, "..."); /* GLib's memory is malloc's */
}

char *mangling_name(const char *symbol)
{
    if (symbol[0] != '_')
        return NULL;
    if (symbol[1] == 'D')
        return read_d_name(symbol);
    return read_rust_name(symbol) ?: with_enough_stack(read_name, symbol);
}

char *mangling_parameters(const char *symbol)
{
    return with_enough_stack(read_parameters, symbol);
}
