/* A probe's signature: a C parameter list, reduced to what a tracer needs to know. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <unspool/fxt.h>

enum {
    USP_ARGUMENTS_PORTABLE = 12, /* what every tracer can read */
    USP_ARGUMENTS_MAX = 32,      /* with USP_WIDE */
};

enum usp_type {
    USP_TYPE_INT8,
    USP_TYPE_INT16,
    USP_TYPE_INT32,
    USP_TYPE_INT64,
    USP_TYPE_UINT8,
    USP_TYPE_UINT16,
    USP_TYPE_UINT32,
    USP_TYPE_UINT64,
    USP_TYPE_BOOL,
    USP_TYPE_FLOAT,
    USP_TYPE_DOUBLE,
    USP_TYPE_STRING,
    USP_TYPE_POINTER,
};

struct usp_type_facts {
    const char *name; /* in C */
    uint8_t size;
    bool is_signed;
};

extern const struct usp_type_facts usp_types[];

/* How a hit's values get into a recorder's pool, from the quickest way to the slowest. */
enum usp_passage {
    USP_AS_PASSED, /* a few words or ints, whose unused halves the recorder drops */
    USP_AS_TRACED, /* as the bits that a tracer takes */
    USP_CONVERTED,
};

/* As a provider keeps it, once for all the probes that spell it alike. */
struct usp_signature {
    uint8_t count;
    uint8_t passage;
    uint8_t types[USP_ARGUMENTS_MAX];
    struct {
        uint16_t start, length; /* in the text */
    } names[USP_FXT_MAX_ARGS];
    char text[];
};

struct usp_parameters {
    unsigned count;
    uint8_t types[USP_ARGUMENTS_MAX];
    struct {
        const char *start; /* in the text that was parsed */
        size_t length;     /* 0 if it has no name */
    } names[USP_ARGUMENTS_MAX];
    const char *problem; /* after a failure, what is wrong... */
    size_t column;       /* ...and where, from 1 */
};

/* Returns 0, -EINVAL, or -E2BIG for more than `most` parameters. */
int usp_signature_parse(const char *text, unsigned most, struct usp_parameters *parameters);

/* By a table, since <ctype.h> follows the locale. Each class includes those after it. */
enum usp_character_class {
    USP_NAME_CHARACTER = 1, /* what may follow the first letter of a provider's or a probe's name */
    USP_ALPHANUMERIC,
    USP_LETTER, /* or '_' */
};

static inline bool usp_is(enum usp_character_class class, char c)
{
    static const uint8_t classes[256] = {
        ['a' ... 'z'] = USP_LETTER,       ['A' ... 'Z'] = USP_LETTER, ['_'] = USP_LETTER,
        ['0' ... '9'] = USP_ALPHANUMERIC, ['-'] = USP_NAME_CHARACTER, ['.'] = USP_NAME_CHARACTER,
    };
    return classes[(uint8_t)c] >= class;
}
