/*
 * The object of `dtrace -G`. Solaris needs one to hold the DOF, so builds make it and link it
 * everywhere. Here it holds the `linux` target's semaphores, and is otherwise empty.
 */
#pragma once

#include "dscript/header.h"

/* What an object must share with those that it is linked with. */
struct object_kind {
    bool mach_o;
    bool is_64_bit, big_endian;
    guint32 machine; /* e_machine, or Mach-O's cputype */
    guint32 flags;   /* e_flags, or Mach-O's cpusubtype */
    guint8 os_abi;
    /* .note.gnu.property: one object without it turns off a program's shadow stack. */
    GBytes *properties;
};

void object_kind_clear(struct object_kind *kind);

/* Leaves the kind alone, and is false, unless the bytes are an object of that format. */
bool elf_object_read_kind(GBytes *bytes, struct object_kind *kind);
bool mach_object_read_kind(GBytes *bytes, struct object_kind *kind);

/* For when there is no object to go by. */
bool mach_object_kind_of(const char *architecture, struct object_kind *kind);

/* `semaphores` holds their names. */
GBytes *elf_object_write(const struct object_kind *kind, const GPtrArray *semaphores,
                         GError **error);
GBytes *mach_object_write(const struct object_kind *kind);

struct object_request {
    const struct dtarget *target;
    char **companions;        /* the objects on the command line, which are only read */
    const char *architecture; /* -arch, or NULL */
    int bits;                 /* -32, -64, or 0 */
};

GBytes *object_write(const dscript *script, const struct object_request *request, GError **error);
