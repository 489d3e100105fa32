/* Parses a C parameter list without knowing the program's typedefs.
 *
 *     parameter:  specifier+ '*'* (name? ('[' ... ']')* | '(' '*' name? ')' '(' ... ')')
 *
 * A pointer may point to anything. A value must have a type of C's own or a well-known typedef,
 * since its width cannot be guessed.
 */
#include "probe/signature.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/types.h>

const struct usp_type_facts usp_types[] = {
    [USP_TYPE_INT8] = {"int8_t", 1, true},   [USP_TYPE_INT16] = {"int16_t", 2, true},
    [USP_TYPE_INT32] = {"int32_t", 4, true}, [USP_TYPE_INT64] = {"int64_t", 8, true},
    [USP_TYPE_UINT8] = {"uint8_t", 1},       [USP_TYPE_UINT16] = {"uint16_t", 2},
    [USP_TYPE_UINT32] = {"uint32_t", 4},     [USP_TYPE_UINT64] = {"uint64_t", 8},
    [USP_TYPE_BOOL] = {"bool", 1},           [USP_TYPE_FLOAT] = {"float", 4},
    [USP_TYPE_DOUBLE] = {"double", 8},       [USP_TYPE_STRING] = {"char *", 8},
    [USP_TYPE_POINTER] = {"void *", 8},
};

_Static_assert(sizeof(long) == 8 && sizeof(void *) == 8, "probes are for 64-bit systems");

/* The specifiers of one parameter, as a set. */
enum {
    QUALIFIER = 0,
    CHAR = 1 << 0,
    SHORT = 1 << 1,
    INT = 1 << 2,
    LONG = 1 << 3,
    LONG_LONG = 1 << 4,
    SIGNED = 1 << 5,
    UNSIGNED = 1 << 6,
    VOID = 1 << 7,
    WHOLE = 1 << 8,   /* a word that is a type by itself */
    ENUM = 1 << 9,    /* takes a tag */
    RECORD = 1 << 10, /* takes a tag */
    UNKNOWN = 1 << 11,
};

struct word {
    const char *text;
    uint8_t length;
    uint8_t type;
    uint16_t specifier;
};

/* clang-format off */
#define WORD(text, specifier, type) {#text, sizeof #text - 1, type, specifier}
/* clang-format on */
#define INTEGER_TYPE(c_type) \
    (((c_type)-1 > 0 ? USP_TYPE_UINT8 : USP_TYPE_INT8) + __builtin_ctz(sizeof(c_type)))
#define TYPEDEF(c_type) WORD(c_type, WHOLE, INTEGER_TYPE(c_type))

static const struct word keywords[] = {
    WORD(int, INT, 0),
    WORD(char, CHAR, 0),
    WORD(long, LONG, 0),
    WORD(const, QUALIFIER, 0),
    WORD(double, WHOLE, USP_TYPE_DOUBLE),
    WORD(void, VOID, 0),
    WORD(unsigned, UNSIGNED, 0),
    WORD(signed, SIGNED, 0),
    WORD(short, SHORT, 0),
    WORD(float, WHOLE, USP_TYPE_FLOAT),
    WORD(bool, WHOLE, USP_TYPE_BOOL),
    WORD(_Bool, WHOLE, USP_TYPE_BOOL),
    WORD(enum, ENUM, 0),
    WORD(struct, RECORD, 0),
    WORD(union, RECORD, 0),
    WORD(volatile, QUALIFIER, 0),
    WORD(restrict, QUALIFIER, 0),
    WORD(__restrict, QUALIFIER, 0),
};

static const struct word typedefs[] = {
    TYPEDEF(int64_t),   TYPEDEF(uint64_t), TYPEDEF(int32_t),   TYPEDEF(uint32_t),
    TYPEDEF(size_t),    TYPEDEF(int16_t),  TYPEDEF(uint16_t),  TYPEDEF(int8_t),
    TYPEDEF(uint8_t),   TYPEDEF(ssize_t),  TYPEDEF(intptr_t),  TYPEDEF(uintptr_t),
    TYPEDEF(ptrdiff_t), TYPEDEF(intmax_t), TYPEDEF(uintmax_t), TYPEDEF(wchar_t),
    TYPEDEF(off_t),     TYPEDEF(pid_t),    TYPEDEF(uid_t),     TYPEDEF(gid_t),
    TYPEDEF(mode_t),    TYPEDEF(time_t),
};

struct parser {
    const char *token; /* a word, one other character, or the end */
    size_t length;
    const struct word *keyword; /* if the token is one */
    const char *problem;
};

#define LOOK_UP(parser, words) look_up(parser, words, sizeof(words) / sizeof *(words))

static const struct word *look_up(const struct parser *parser, const struct word *words, size_t n)
{
    for (const struct word *word = words; word < words + n; word++)
        if (word->length == parser->length && word->text[0] == parser->token[0] &&
            memcmp(word->text, parser->token, parser->length) == 0)
            return word;
    return NULL;
}

static void advance(struct parser *parser)
{
    const char *start = parser->token + parser->length;
    while (*start == ' ' || (*start >= '\t' && *start <= '\r'))
        start++;
    const char *end = start;
    while (usp_is(USP_ALPHANUMERIC, *end))
        end++;
    parser->token = start;
    parser->length = end > start ? end - start : *start != '\0';
    parser->keyword = end > start ? LOOK_UP(parser, keywords) : NULL;
}

static bool accept(struct parser *parser, char c)
{
    if (*parser->token != c)
        return false;
    advance(parser);
    return true;
}

static bool at_identifier(const struct parser *parser)
{
    return usp_is(USP_LETTER, *parser->token) && !parser->keyword;
}

static bool fail(struct parser *parser, const char *problem)
{
    parser->problem = problem;
    return false;
}

static bool parse_specifiers(struct parser *parser, unsigned *specifiers, uint8_t *type)
{
    static const struct word unknown = {.specifier = UNKNOWN};
    for (*specifiers = 0;; advance(parser)) {
        const struct word *word = parser->keyword;
        if (!*specifiers && at_identifier(parser))
            word = LOOK_UP(parser, typedefs) ?: &unknown;
        if (!word)
            return *specifiers || fail(parser, "expected a type");

        unsigned specifier = word->specifier & *specifiers & LONG ? LONG_LONG : word->specifier;
        if (specifier & *specifiers)
            return fail(parser, "expected a name or ','");
        *specifiers |= specifier;
        if (specifier == WHOLE)
            *type = word->type;
        if (specifier & (ENUM | RECORD)) {
            advance(parser);
            if (!at_identifier(parser))
                return fail(parser, "expected a tag");
        }
    }
}

/* Returns what is wrong with a value of these specifiers, or NULL. */
static const char *resolve_value(unsigned specifiers, uint8_t *type)
{
    unsigned sign = specifiers & (SIGNED | UNSIGNED);
    bool is_unsigned = sign == UNSIGNED || (specifiers == CHAR && CHAR_MIN == 0);
    switch (specifiers) {
    case WHOLE:
        return NULL;
    case ENUM:
        *type = USP_TYPE_INT32;
        return NULL;
    case VOID:
        return "void must stand alone, or be pointed to";
    case RECORD:
        return "a struct or union must be passed by pointer";
    case UNKNOWN:
        return "unknown type; use a C or <stdint.h> type, or a pointer";
    }
    switch (sign == (SIGNED | UNSIGNED) ? specifiers : specifiers & ~sign) {
    case CHAR:
        *type = is_unsigned ? USP_TYPE_UINT8 : USP_TYPE_INT8;
        return NULL;
    case SHORT:
    case SHORT | INT:
        *type = is_unsigned ? USP_TYPE_UINT16 : USP_TYPE_INT16;
        return NULL;
    case 0:
    case INT:
        *type = is_unsigned ? USP_TYPE_UINT32 : USP_TYPE_INT32;
        return NULL;
    case LONG:
    case LONG | INT:
    case LONG | LONG_LONG:
    case LONG | LONG_LONG | INT:
        *type = is_unsigned ? USP_TYPE_UINT64 : USP_TYPE_INT64;
        return NULL;
    default:
        return "not a type that a probe can pass";
    }
}

static unsigned parse_stars(struct parser *parser)
{
    unsigned stars = 0;
    for (; accept(parser, '*'); stars++)
        while (parser->keyword && parser->keyword->specifier == QUALIFIER)
            advance(parser);
    return stars;
}

/* Skips an array's size or a function's parameters, if the parser is at their opening bracket. */
static bool skip_brackets(struct parser *parser, char open, char close)
{
    size_t depth = 0;
    do {
        if (!*parser->token)
            return fail(parser, close == ']' ? "expected ']'" : "expected ')'");
        depth += (*parser->token == open) - (*parser->token == close);
        advance(parser);
    } while (depth);
    return true;
}

static bool parse_parameter(struct parser *parser, struct usp_parameters *parameters)
{
    const char *start = parser->token;
    uint8_t *type = &parameters->types[parameters->count];
    unsigned specifiers;
    if (!parse_specifiers(parser, &specifiers, type))
        return false;

    unsigned indirections = parse_stars(parser);
    bool nested = accept(parser, '(');
    if (nested && !parse_stars(parser))
        return fail(parser, "expected '*'");
    bool named = at_identifier(parser);
    parameters->names[parameters->count].start = parser->token;
    parameters->names[parameters->count].length = named ? parser->length : 0;
    if (named)
        advance(parser);
    if (nested && !accept(parser, ')'))
        return fail(parser, "expected ')'");
    if (nested && *parser->token == '(' && !skip_brackets(parser, '(', ')'))
        return false;
    for (; *parser->token == '['; indirections++)
        if (!skip_brackets(parser, '[', ']'))
            return false;

    if (nested || indirections) {
        bool is_string = !nested && indirections == 1 && specifiers == CHAR;
        *type = is_string ? USP_TYPE_STRING : USP_TYPE_POINTER;
    } else if ((parser->problem = resolve_value(specifiers, type))) {
        parser->token = start;
        return false;
    }
    parameters->count++;
    return true;
}

static bool is_empty_list(struct parser parser)
{
    if (parser.keyword && parser.keyword->specifier == VOID)
        advance(&parser);
    return !*parser.token;
}

static int parse_list(struct parser *parser, unsigned most, struct usp_parameters *parameters)
{
    do {
        if (parameters->count == most) {
            parser->problem = "too many arguments";
            return -E2BIG;
        }
        if (!parse_parameter(parser, parameters))
            return -EINVAL;
    } while (accept(parser, ','));
    if (!*parser->token)
        return 0;
    parser->problem = "expected ',' or the end";
    return -EINVAL;
}

int usp_signature_parse(const char *text, unsigned most, struct usp_parameters *parameters)
{
    struct parser parser = {.token = text};
    advance(&parser);
    parameters->count = 0;
    int error = is_empty_list(parser) ? 0 : parse_list(&parser, most, parameters);
    parameters->problem = parser.problem;
    parameters->column = parser.token - text + 1;
    return error;
}
