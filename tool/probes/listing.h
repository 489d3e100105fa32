/* The probes found in a file or a process. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum probe_state {
    PROBE_UNKNOWN, /* in a file, or without a semaphore to read */
    PROBE_DISABLED,
    PROBE_ENABLED,
    PROBE_UNPUBLISHED, /* lazy, or its publication failed */
    PROBE_HIDDEN,      /* published, but tracers have no path to its file */
    PROBE_UNLOADED,
};

struct probe_argument {
    char *type;
    char *name; /* or NULL */
};

/* Every string is printable. */
struct listed_probe {
    char *provider;
    char *name;
    GArray *arguments; /* of struct probe_argument */
    enum probe_state state;
    bool runtime; /* defined through libunspool */
    unsigned sites;
    char *path;         /* of the file that tracers read, or NULL */
    int error;          /* why it could not be published, or 0 */
    uint64_t semaphore; /* its address, or 0 */
    uint64_t site;      /* from an SDT note: its address, */
    char *operands;     /* and the arguments as the assembler wrote them */
};

static inline const struct probe_argument *listed_argument(const struct listed_probe *probe,
                                                           unsigned i)
{
    return &g_array_index(probe->arguments, struct probe_argument, i);
}

/* An array of struct listed_probe. */
GPtrArray *listing_new(void);

/* Adds a probe with one site and no arguments. `path` may be NULL. */
struct listed_probe *listing_add(GPtrArray *listing, const char *provider, const char *name,
                                 const char *path);
void listed_probe_add_argument(struct listed_probe *probe, const char *type, const char *name);

/* Sorts by name, and merges the sites of each probe. */
void listing_tidy(GPtrArray *listing);
