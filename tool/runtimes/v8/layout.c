#include "runtimes/v8/layout.h"

#include "elf/elf_module.h"
#include "runtimes/runtime.h"

#define PREFIX "v8dbg_"

/* From objects/code.h, heap/heap.h, wasm/wasm-code-manager.h and deoptimizer/translation-opcode.h.
 */
#define OPERANDS_12_4 "5333213432103311111111111111111101111121"
#define OPERANDS_12_9 "53332134332100331111111111111111111101111121"
#define OPERANDS_13_6 "643321343331003311101111111111111111101111121"

static const struct v8_release releases[] = {
    {VERSION(10, 2), 18, 16, 48, 40, 32, 40, 1072, {24, 32, 48, 16, 2}},
    {VERSION(10, 8), 19, 16, 48, 40, 32, 40, 1072, {24, 32, 48, 16, 2}},
    {VERSION(11, 3), 20, 16, 48, 56, 32, 24, 1072, {16, 24, 44, 80, 2}},
    {VERSION(11, 8), 21, 8, 40, 44, 32, 24, 1072, {16, 24, 44, 80, 2}},
    {VERSION(12, 4), 22, 8, 48, 52, 24, 24, 1072, {16, 24, 44, 80, 2}, OPERANDS_12_4, 0, 1},
    {VERSION(12, 9), 23, 8, 48, 52, 24, 24, 1072, {16, 24, 48, 88, 2}, OPERANDS_12_9, 0, 1},
    {VERSION(13, 6), 24, 8, 52, 56, 24, 24, 1072, {24, 32, 56, 96, 2}, OPERANDS_13_6, 4, 1},
    {VERSION(14, 1), 25, 8, 52, 56, 24, 24, 1072, {24, 32, 56, 100, 3}, OPERANDS_13_6, 4, 1},
    {VERSION(14, 6), 26, 8, 52, 56, 24, 24, 1056, {24, 32, 56, 120, 3}, OPERANDS_13_6, 4, 1},
};

struct constant {
    const char *name;
    int32_t value;
};

/* One that is zero may have no bytes in the file. */
static int32_t value_at(Elf *elf, uint64_t address)
{
    struct cursor bytes = elf_loaded_bytes(elf, address, sizeof(int32_t), 0);
    return (int32_t)cursor_u32(&bytes);
}

int v8_version(const struct source *source)
{
    struct module *library = source->library->module;
    uint64_t major = elf_module_symbol(library, "_ZN2v88internal7Version6major_E");
    uint64_t minor = major ? elf_module_symbol(library, "_ZN2v88internal7Version6minor_E") : 0;
    Elf *elf = elf_module_handle(library);
    return minor ? VERSION((uint8_t)value_at(elf, major), (uint8_t)value_at(elf, minor))
                 : NO_VERSION;
}

static GArray *read_constants(Elf *elf)
{
    GArray *constants = g_array_new(FALSE, FALSE, sizeof(struct constant));
    struct symbol_table table = elf_symbol_table(elf, elf_find_section(elf, ".dynsym"));
    g_autoptr(GPtrArray) symbols = symbol_table_search(&table, PREFIX, strlen(PREFIX));
    for (guint i = 0; i < symbols->len; i++) {
        const symbol_entry *symbol = symbols->pdata[i];
        g_array_append_val(constants,
                           ((struct constant){table.names + symbol->st_name + strlen(PREFIX),
                                              value_at(elf, symbol->st_value)}));
    }
    return constants;
}

/* By the start of its name, since the end spells a type that changes from release to release. */
static int32_t find(const GArray *constants, const char *start, int32_t absent)
{
    for (guint i = 0; i < constants->len; i++)
        if (g_str_has_prefix(g_array_index(constants, struct constant, i).name, start))
            return g_array_index(constants, struct constant, i).value;
    return absent;
}

bool v8_layout_read(const struct source *source, struct v8_layout *layout)
{
    const struct v8_release *release = releases, *end = releases + G_N_ELEMENTS(releases);
    for (int version = v8_version(source); release < end && release->version != version;)
        release++;
    g_autoptr(GArray) all = read_constants(elf_module_handle(source->library->module));
#define TYPE(name) find(all, "type_" name "__", V8_NO_TYPE)
#define FIELD(name) (find(all, "class_" name, 0) & UINT8_MAX)
    int32_t baseline_kind = find(all, "CodeKindBaseline", 0);
    *layout = (struct v8_layout){
        .release = release,
        .map_type = TYPE("Map"),
        .bytes_type = find(all, "type_TrustedByteArray__", TYPE("ByteArray")),
        .code_type = TYPE("Code"),
        .stream_type = find(all, "type_InstructionStream__", TYPE("Code")),
        .bytecode_type = TYPE("BytecodeArray"),
        .interpreter_data_type = TYPE("InterpreterData"),
        .function_type = TYPE("SharedFunctionInfo"),
        .wrapper_type = TYPE("SharedFunctionInfoWrapper"),
        .scope_type = TYPE("ScopeInfo"),
        .script_type = TYPE("Script"),
        .debug_info_type = TYPE("DebugInfo"),
        .regexp_type = TYPE("JSRegExp"),
        .regexp_data_type = TYPE("IrRegExpData"),
        .wasm_instance_type = TYPE("WasmInstanceObject"),
        .wasm_module_type = TYPE("WasmModuleObject"),
        .first_context_type = find(all, "FirstContextType", 0),
        .last_context_type = find(all, "LastContextType", 0),
        .baseline_kind = baseline_kind,
        .regexp_kind = release < end && release->version >= VERSION(14, 6) ? 4 : 3,
        .wasm_to_js_frame = find(all, "frametype_WasmToJsFrame", 0),
        .closure_function = FIELD("JSFunction__shared__"),
        .function_name = FIELD("SharedFunctionInfo__name_or_scope_info__"),
        .function_script = FIELD("SharedFunctionInfo__script"),
        .function_flags = FIELD("SharedFunctionInfo__flags__"),
        .script_url = FIELD("Script__compiled_lazy_function_positions__") ? 112 : 104,
        .scope_variables = (find(all, "scopeinfo_idx_first_vars", 0) + 1) * WORD_SIZE & UINT8_MAX,
        .bytecode_start = FIELD("BytecodeArray__data__"),
        .instructions_start = FIELD("InstructionStream__instruction_start__")
                                  ?: FIELD("Code__instruction_start__uintptr_t"),
        .literals = find(all, "DeoptimizationDataLiteralArrayIndex", 2) & UINT8_MAX,
        .inlinings = find(all, "DeoptimizationDataInliningPositionsIndex", 7) & UINT8_MAX,
    };
#undef TYPE
#undef FIELD
    /* With compressed pointers, every offset is another. */
    return release < end && release->node <= NEWEST_NODE && find(all, "TaggedSizeLog2", 0) == 3 &&
           baseline_kind > 0 && layout->instructions_start > 0;
}
