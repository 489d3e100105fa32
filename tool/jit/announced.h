/* A function that a JIT has announced in a file. It is a module whose addresses start at zero. */
#pragma once

#include "code/module.h"

enum {
    FINGERPRINT_SIZE = 32
};

struct announced_line {
    uint64_t offset;
    uint32_t line;
    const char *file; /* lasts as long as the function does */
};

struct announced {
    struct module module;
    uint64_t size;
    char *text; /* the name as it was announced */

    /* Each of these is optional. */
    GArray *lines; /* of struct announced_line, in order of offset */
    GStringChunk *files;
    GBytes *eh_frame;
    uint8_t fingerprint[FINGERPRINT_SIZE]; /* its first instructions */
    size_t fingerprint_size;

    /* What the text means. Set before the first frame uses the function, and then left alone. */
    char *name;
    char *file; /* where it is defined, for want of `lines` */
    uint32_t line;

    struct module *table; /* made from `eh_frame` */
    uint64_t table_bias;
};

/*
 * Reads a runtime's way of writing `text`, and sets the name, file, line, kind and tier. It leaves
 * the name NULL if the text is not in that runtime's form.
 */
typedef void dialect_reader(struct announced *function);

struct announced *announced_new(const char *text, size_t length, uint64_t size);
void announced_unref(struct announced *function);

/* Gives it a name, once. The dialect may be NULL. */
void announced_interpret(struct announced *function, dialect_reader *dialect);
