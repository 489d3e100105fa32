/* A still flame graph in SVG, of one profile or of two laid over each other. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

enum {
    FLAME_SIDES = 2
};

/* The calls of one function along one path. */
struct flame_box {
    const char *name;
    unsigned category;
    uint64_t samples[FLAME_SIDES], weights[FLAME_SIDES];
};

struct flame_legend {
    const char *label, *fill;
};

struct flame_graph {
    const Profile *sides[FLAME_SIDES]; /* the second may be NULL */
    double scales[FLAME_SIDES];        /* the width that a weight of 1 in each is given */
    bool by_thread;
    const char *title, *subtitle;
    const struct flame_legend *legend; /* ends with a NULL label */

    /* Adds to the box's tooltip, and returns its colour. */
    const char *(*describe)(const struct flame_box *box, GString *tooltip, const void *context);
    const void *context;
};

void flame_print(const struct flame_graph *graph, FILE *out);
