/*
 * A running process, as far as its probes need it: its code files, and memory that can be written.
 * Nothing here stops it.
 *
 * Memory goes through /proc/PID/mem, and not process_read(). That descriptor belongs to one address
 * space, so a write that comes after an exec fails, and cannot land in the new program.
 */
#pragma once

#include "process/mappings.h"

/* A file that is mapped for execution. */
struct target_object {
    const struct mapping *code; /* the first of its executable mappings */
    uint64_t end;               /* of the last */
    char *path;                 /* by which it can be opened */
    bool is_hidden;             /* that path is for root alone, and tracers do not try it */
    bool located;               /* its ELF headers could be read, so that the bias is known */
    uint64_t bias;
};

struct target {
    struct process process;
    int memory; /* a descriptor, or a negative errno */
    GArray *mappings;
    GPtrArray *objects; /* in the order of their addresses */
};

/* Succeeds without access to the memory, unless it is to be written. */
struct target *target_open(pid_t pid, bool writable, GError **error);
void target_close(struct target *target);
typedef struct target target_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(target_t, target_close)

const struct target_object *target_object_at(const struct target *target, uint64_t address);

/* Returns a descriptor, or -1. */
int target_object_open(const struct target *target, const struct target_object *object);

bool target_read(const struct target *target, uint64_t address, void *bytes, size_t size);
bool target_write(const struct target *target, uint64_t address, const void *bytes, size_t size);

/* NULL unless it is readable and ends within `most` bytes. */
char *target_read_string(const struct target *target, uint64_t address, size_t most);
