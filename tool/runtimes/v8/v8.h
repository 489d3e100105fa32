/* What is known of the V8 in one process. */
#pragma once

#include "runtimes/v8/builtins.h"
#include "runtimes/v8/cache.h"

struct v8 {
    struct source source;
    bool is_read;  /* if not, its frames are unwound by their instructions and named by others */
    char *refusal; /* what the user is then told */
    struct v8_reader reader;
    struct v8_heaps heaps;
    struct v8_cache cache;
    struct v8_builtins *builtins; /* NULL until a heap is known */
    bool has_tried_builtins;
    GHashTable *builtin_places; /* the walker's, by the site key of an offset */
    struct module *wasm_to_js;
    struct v8_handoff {
        struct crossing crossing;
        struct v8 *v8;
    } handoff;
};

/* Reads what needs a heap to be found, once there is one. */
void v8_prepare(struct v8 *v8);

enum outcome v8_walk(struct v8 *v8, const struct snapshot *snapshot, site_key key,
                     struct frame_state *frame, struct walk *walk);
