/* Where V8 keeps what we read: by its v8dbg_ constants, and by release for what those leave out. */
#pragma once

#include "code/source.h"

#ifdef __aarch64__
#define NEWEST_NODE 18
#define USUAL_NODE 18
#define NODES_READ "18, on arm64,"
#else
#define NEWEST_NODE 26
#define USUAL_NODE 24
#define NODES_READ "18 to 26"
#endif

struct v8_release {
    int version;                              /* V8's */
    int node;                                 /* the release of Node that has it */
    int32_t code_data, code_flags, code_size; /* in a Code. Its positions follow its data. */
    int32_t bytecode_positions;
    int32_t state_to_count, count_to_contexts; /* distances in a Heap */
    struct v8_wasm_layout {
        int32_t tables, size, index, flags, tier_shift; /* in a WasmCode */
    } wasm;
    const char *operand_counts; /* a digit for each opcode of a frame translation */
    int32_t safepoint_count;    /* in the header of a table of Maglev's safepoints */
    int32_t spill_count_size;   /* in each of its entries */
};

struct v8_layout {
    const struct v8_release *release;

    /* Instance types. One that the release lacks is V8_NO_TYPE. */
    int32_t map_type, bytes_type, code_type, stream_type, bytecode_type, interpreter_data_type;
    int32_t function_type, wrapper_type, scope_type, script_type, debug_info_type;
    int32_t regexp_type, regexp_data_type, wasm_instance_type, wasm_module_type;
    int32_t first_context_type, last_context_type;

    int32_t baseline_kind; /* Maglev's and TurboFan's follow it */
    int32_t regexp_kind, wasm_to_js_frame;

    /* Offsets. A function is a SharedFunctionInfo, and a closure a JSFunction. */
    int32_t closure_function, function_name, function_script, function_flags;
    int32_t script_url, scope_variables, bytecode_start, instructions_start;

    int32_t literals, inlinings; /* indexes in deoptimisation data */
};

enum {
    V8_NO_TYPE = -1,
    V8_UNREADABLE = -2,
};

/* Of the V8 in the source's library, or NO_VERSION. */
int v8_version(const struct source *source);

/* False unless it is a release that we know, built as Node builds it. */
bool v8_layout_read(const struct source *source, struct v8_layout *layout);
