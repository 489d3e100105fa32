/* A kind of probe that a header can hold. Every target defines the same macros, in its own way. */
#pragma once

#include "dscript/dscript.h"

struct dtarget {
    const char *name;
    /* Fails, at the place concerned, if the provider asks for something that cannot be had. */
    bool (*check)(const struct dprovider *provider, GError **error);
    /* What comes before the `extern "C"` block. */
    void (*write_prelude)(GString *out, const dscript *script);
    void (*write_provider)(GString *out, const dscript *script, const struct dprovider *provider);
};

extern const struct dtarget apple_target, sdt_target, runtime_target;

char *sdt_semaphore_name(const struct dprovider *provider, const struct dprobe *probe);

/* What the targets write alike. */

/* Appends "(arg0, arg1)". */
void header_arguments(GString *out, const struct dprobe *probe);

/* Appends "#define MACRO(arg0, arg1)". */
void header_define(GString *out, const struct dprobe *probe);

/* Checks that each argument fits a register, and that there are no more than tracers read. */
bool header_check_scalars(const struct dprovider *provider, GError **error);

/* What a header needs before it can cast to the types of header_scalar(). */
extern const char header_casts_prelude[];

/* A C type, in keywords alone, to which any value of the type can be cast without loss. */
const char *header_scalar(const struct dtype *type);

/* Sixteen hex digits that stand for the text. */
char *header_digest(const char *text);
