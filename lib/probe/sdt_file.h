/* The file behind an image, and how it gets into the address space.
 *
 * Tracers open it by a path. A file in memory has only /proc/PID/fd/N, so its descriptor stays
 * open. The program may close that and reuse the number, so every use first checks whose it is.
 *
 * All but usp_sdt_file_load() and usp_sdt_file_unmap() of a loaded file are signal-safe.
 */
#pragma once

#include "probe/sdt_elf.h"

struct usp_sdt_file {
    int fd; /* -1 once given up */
    struct usp_file_id id;
    bool on_disk;
    char path[256]; /* empty once given up */
    char *base;
    void *handle;          /* the dynamic loader's, if it did the mapping */
    char **loader_name;    /* where it keeps the path that debuggers open */
    char *name_of_loaders; /* what was there before it was pointed at `path` */
};

int usp_sdt_file_create(struct usp_sdt_file *file, bool on_disk);

bool usp_sdt_file_is_open(const struct usp_sdt_file *file);
bool usp_sdt_file_is_visible(const struct usp_sdt_file *file);

/* Takes the file from tracers' sight, and leaves the mapping. */
void usp_sdt_file_give_up(struct usp_sdt_file *file);

/* Corrects the path in the child of a fork(). */
void usp_sdt_file_forked(struct usp_sdt_file *file);

/*
 * Maps the file through the dynamic loader, which debuggers watch. Call it without the registry's
 * lock, on a copy. False where there is no loader or no /proc.
 */
bool usp_sdt_file_load(struct usp_sdt_file *file, const struct usp_sdt_layout *layout);

/* Takes over the mapping that a copy has loaded. */
void usp_sdt_file_adopt(struct usp_sdt_file *file, const struct usp_sdt_file *loaded);

/* Maps the file directly, which is enough for every tracer but a debugger. */
int usp_sdt_file_map(struct usp_sdt_file *file, const struct usp_sdt_layout *layout);

/* Call it without the registry's lock. */
void usp_sdt_file_unmap(struct usp_sdt_file *file, const struct usp_sdt_layout *layout);
