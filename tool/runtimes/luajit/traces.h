/* The traces that have been seen in one process, and the frames at each place in their code. */
#pragma once

#include "runtimes/luajit/paths.h"

struct traces {
    const struct luajit_vm *vm;
    struct prototypes *prototypes;
    GTree *known;
    size_t frame_count;
};

void traces_init(struct traces *self, const struct luajit_vm *vm, struct prototypes *prototypes);
void traces_clear(struct traces *self);

/*
 * False if the trace has gone. There are no frames on the way out of one. They last until the next
 * look-up.
 */
bool traces_find(struct traces *self, uint64_t global, site_key key, struct trace_frames *found);

/* The block of generated code that holds an address. Empty unless it is LuaJIT's. */
struct range luajit_code_area(const struct source *source, uint64_t address);

/* Whether those can be told. Builds that do not mark them lack the offsets in snapshots too. */
bool luajit_marks_code_areas(const struct source *source, struct cursor constants);
