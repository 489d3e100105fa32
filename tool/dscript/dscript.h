/*
 * Provider definitions (.d files), and the header and object that `dtrace` makes from them.
 *
 *   spans/pool_reader.c -> lexer.c -> parser.c, types.c -> dscript -> header.c -> one target
 *                                                       -> object.c
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Where something was written. Lines and columns count from 1, and a column is a character. */
struct place {
    const char *file;
    unsigned line, column;
};

/* What a value of some type is, once typedefs are seen through. */
enum dvalue {
    DVALUE_UNKNOWN, /* a type that only the C code defines */
    DVALUE_VOID,
    DVALUE_INTEGER,
    DVALUE_FLOATING,
    DVALUE_POINTER,
    DVALUE_STRING,
    DVALUE_AGGREGATE,
};

/* A type without its qualifiers. The strings are interned. */
struct dtype {
    const char *d_base;     /* the specifiers as DTrace spells them: "unsigned long", "Oid" */
    const char *c_base;     /* the same for a C compiler, which lacks some of D's names */
    const char *declarator; /* "", "*", "**", "*[0]", "(*)()" */
    bool own_typedef;       /* the base is a typedef that DTrace does not build in */
    enum dvalue value;
    const char *scalar; /* for an integer or a floating type: its spelling in C's keywords */
};

struct dparameter {
    const char *name; /* or NULL */
    struct dtype type;
    struct place place;
};

struct dprobe {
    const char *name;  /* as written: compile__end */
    const char *macro; /* SHOP_COMPILE_END */
    GArray *parameters;
    struct place place;
};

/* What `#pragma D attributes` sets, in DTrace's numbering. */
struct dstability {
    guint8 name, data, dependency;
};

enum {
    DPROVIDER_PARTS = 5 /* provider, module, function, name and arguments */
};

struct dprovider {
    const char *name;
    const char *macro; /* SHOP */
    GPtrArray *probes;
    struct dstability stability[DPROVIDER_PARTS];
    struct place place;
};

typedef struct dscript {
    GPtrArray *providers;
    GHashTable *macros; /* each macro's name to its probe */
    bool lazy;          /* -xlazyload, or `#pragma D option lazyload` */
} dscript;

dscript *dscript_new(void);
void dscript_free(dscript *script);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dscript, dscript_free)

struct dprovider *dscript_find_provider(const dscript *script, const char *name);

/* The provider of that name, added if it is new: a definition may be continued later. */
struct dprovider *dscript_open_provider(dscript *script, const char *name, struct place place);

/* Takes a reference to the parameters. Fails if the probe's name or its macros are taken. */
bool dscript_add_probe(dscript *script, struct dprovider *provider, const char *name,
                       GArray *parameters, struct place place, GError **error);

static inline const struct dparameter *dprobe_parameter(const struct dprobe *probe, unsigned index)
{
    return &g_array_index(probe->parameters, struct dparameter, index);
}

/* Sets the error to "FILE:LINE:COLUMN: MESSAGE". */
void place_error(GError **error, struct place place, const char *format, ...) G_GNUC_PRINTF(3, 4);
#define FAIL_AT(error, place, ...) (place_error(error, place, __VA_ARGS__), false)
