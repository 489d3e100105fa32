/* WebAssembly. Its code is outside the heap, but lasts as long as an instance in a heap does. */
#pragma once

#include "runtimes/v8/code.h"

struct v8_wasm {
    struct v8_heaps *heaps;
    GPtrArray *modules; /* the latest that were used, in that order */
};

/* What was found of some code, for reading the rest. It lasts until the next search. */
struct v8_wasm_find {
    struct wasm_module *module;
    struct v8_object fields; /* of its WasmCode */
};

void v8_wasm_init(struct v8_wasm *wasm, struct v8_heaps *heaps);
void v8_wasm_clear(struct v8_wasm *wasm);

bool v8_wasm_find(struct v8_wasm *wasm, uint64_t pc, const struct v8_hints *hints,
                  struct v8_identity *identity, struct v8_wasm_find *found);

/* Sets the module and positions of code that has its instructions. */
bool v8_wasm_read(const struct v8_wasm *wasm, const struct v8_wasm_find *found,
                  struct v8_code *code);
