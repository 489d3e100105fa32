#include "runtimes/dotnet/layout.h"

#include <jansson.h>

#include "elf/elf_module.h"
#include "runtimes/runtime.h"

#define VERSION_MARK "@(#)Version "

enum {
    MAX_CONTRACT = 1 << 20,
    MAX_OFFSET = 4096,
};

/* Each as the contract names it, and as it is in 8, 9 and 10. */
#define FIELD(member, type, name, ...)                      \
    {                                                       \
        offsetof(struct dotnet_layout, member), type, name, \
        {                                                   \
            __VA_ARGS__                                     \
        }                                                   \
    }
static const struct field {
    size_t member;
    const char *type, *name;
    int32_t offsets[3];
} fields[] = {
    FIELD(section_flags, "RangeSection", "Flags", 16, 16, 16),
    FIELD(section_module, "RangeSection", "R2RModule", 32, 32, 32),
    FIELD(section_heap, "RangeSection", "HeapList", 40, 40, 40),
    FIELD(heap_base, "CodeHeapListNode", "MapBase", 32, 32, 32),
    FIELD(heap_map, "CodeHeapListNode", "HeaderMap", 40, 40, 40),
    FIELD(header_method, "RealCodeHeader", "MethodDesc", 24, 24, 24),
    FIELD(header_part_count, "RealCodeHeader", "NumUnwindInfos", 32, 32, 32),
    FIELD(method_chunk_index, "MethodDesc", "ChunkIndex", 2, 2, 2),
    FIELD(method_flags, "MethodDesc", "Flags", 6, 6, 6),
    FIELD(dynamic_name, "DynamicMethodDesc", "MethodName", 24, 32, 32),
    FIELD(chunk_size, "MethodDescChunk", "!", 24, 24, 24),
    FIELD(chunk_tokens, "MethodDescChunk", "FlagsAndTokenRange", 18, 18, 18),
    FIELD(type_module, "MethodTable", "Module", 24, 24, 24),
    FIELD(type_virtual_count, "MethodTable", "NumVirtuals", 12, 12, 12),
    FIELD(module_file, "Module", "PEAssembly", 272, 280, 216),
    FIELD(module_precompiled, "Module", "ReadyToRunInfo", 1152, 984, 704),
    FIELD(file_image, "PEAssembly", "PEImage", 8, 8, 8),
    FIELD(image_layout, "PEImage", "LoadedImageLayout", 120, 120, 128),
    FIELD(layout_base, "PEImageLayout", "Base", 8, 8, 8),
    FIELD(precompiled_header, "ReadyToRunInfo", "ReadyToRunHeader", 16, 16, 16),
    FIELD(precompiled_owner, "ReadyToRunInfo", "CompositeInfo", 40, 40, 40),
    FIELD(precompiled_functions, "ReadyToRunInfo", "RuntimeFunctions", 80, 80, 80),
    FIELD(precompiled_count, "ReadyToRunInfo", "NumRuntimeFunctions", 88, 88, 88),
    FIELD(precompiled_methods, "ReadyToRunInfo", "EntryPointToMethodDescMap", 432, 432, 360),
};

/* A program that is published with its runtime has no folder to tell by. */
int dotnet_version(const struct source *source)
{
    Elf_Data *data =
        elf_contents(elf_find_section(elf_module_handle(source->library->module), ".data"));
    const char *mark =
        data ? memmem(data->d_buf, data->d_size, VERSION_MARK, strlen(VERSION_MARK)) : NULL;
    g_autofree char *text =
        mark ? g_strndup(mark, MIN((char *)data->d_buf + data->d_size - mark, 32)) : NULL;
    return text ? version_after("Version ", text) : NO_VERSION;
}

/* From the file, since the library may not have been relocated yet. */
static json_t *read_contract(const struct source *source)
{
    static const char start[] = "{\"version\":0,\"baseline\":";
    Elf_Data *data =
        elf_contents(elf_find_section(elf_module_handle(source->library->module), ".rodata"));
    const char *text = data ? memmem(data->d_buf, data->d_size, start, strlen(start)) : NULL;
    return text ? json_loadb(text, MIN((char *)data->d_buf + data->d_size - text, MAX_CONTRACT),
                             JSON_DISABLE_EOF_CHECK, NULL)
                : NULL;
}

void dotnet_layout_read(const struct source *source, int version, struct dotnet_layout *layout)
{
    json_auto_t *contract = read_contract(source);
    const json_t *types = json_object_get(contract, "types");
    for (const struct field *field = fields; field < fields + G_N_ELEMENTS(fields); field++) {
        const json_t *offset = json_object_get(json_object_get(types, field->type), field->name);
        *(int32_t *)((char *)layout + field->member) =
            json_is_integer(offset) ? (int32_t)(json_integer_value(offset) & (MAX_OFFSET - 1))
                                    : field->offsets[version / VERSION(1, 0) - 8];
    }
}
