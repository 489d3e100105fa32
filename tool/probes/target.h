/* A running process, as far as listing its probes needs it. Nothing here stops it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* An ELF file that is mapped for execution. */
struct target_object {
    uint64_t start, end; /* of its code */
    bool located;        /* its headers could be read, so that `bias` and `notes` are known */
    uint64_t bias;
    char *name;     /* as the kernel gives it */
    char *path;     /* by which tracers can open it, or NULL */
    char *map_file; /* by which only root can */
    GArray *notes;  /* of Elf64_Phdr: its PT_NOTE segments */
};

struct target {
    pid_t pid;
    int memory;         /* /proc/PID/mem, or a negative errno */
    GPtrArray *objects; /* in the order of their addresses */
};

/* Succeeds without access to the memory, unless it is to be written. */
struct target *target_open(pid_t pid, bool writable, GError **error);
void target_close(struct target *target);
typedef struct target target_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(target_t, target_close)

const struct target_object *target_object_at(const struct target *target, uint64_t address);

/* Returns a descriptor, or -1. */
int target_object_open(const struct target_object *object);

bool target_read(const struct target *target, uint64_t address, void *bytes, size_t size);
bool target_write(const struct target *target, uint64_t address, const void *bytes, size_t size);

/* NULL unless it is readable and ends within `most` bytes. */
char *target_read_string(const struct target *target, uint64_t address, size_t most);
