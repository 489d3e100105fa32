/* The names of a WebAssembly module's functions, from its binary form in a process. */
#pragma once

#include "base/range.h"
#include "process/process.h"

struct wasm_names;

struct wasm_names *wasm_names_read(const struct process *process, struct range module);
void wasm_names_free(struct wasm_names *names); /* which may be NULL */

/* By the name section, else by the exports, else by its index. */
char *wasm_names_find(const struct wasm_names *names, uint32_t index);
