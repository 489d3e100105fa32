#include "base/mach_o.h"
#include "dscript/object.h"

struct empty_object {
    struct mach_header header;
    struct segment_command segment;
    struct {
        struct load_command command;
        guint32 platform, oldest_system, sdk, tools;
    } version;
    struct {
        struct load_command command;
        guint32 unused[4];
    } symbols;
};

bool mach_object_read_kind(GBytes *bytes, struct object_kind *kind)
{
    const struct mach_header *header = g_bytes_get_region(bytes, sizeof *header, 0, 1);
    if (!header || header->magic != MH_MAGIC_64)
        return false;
    *kind = (struct object_kind){.mach_o = true,
                                 .is_64_bit = true,
                                 .machine = header->cpu_type,
                                 .flags = header->cpu_subtype};
    return true;
}

bool mach_object_kind_of(const char *architecture, struct object_kind *kind)
{
    bool intel = g_str_equal(architecture, "x86_64");
    *kind = (struct object_kind){.mach_o = true,
                                 .is_64_bit = true,
                                 .machine = intel ? CPU_TYPE_X86_64 : CPU_TYPE_ARM64,
                                 .flags = intel ? CPU_SUBTYPE_X86_64_ALL : 0};
    return intel || g_str_equal(architecture, "arm64") || g_str_equal(architecture, "aarch64");
}

GBytes *mach_object_write(const struct object_kind *kind)
{
    /* Linkers warn of an object for no system, or for a newer one than the program's. */
    guint32 oldest_system = kind->machine == CPU_TYPE_ARM64 ? 0x0b0000 : 0x0a0600;
    struct empty_object object = {
        .header = {MH_MAGIC_64, kind->machine, kind->flags, MH_OBJECT, 3,
                   sizeof object - sizeof object.header, MH_SUBSECTIONS_VIA_SYMBOLS},
        .segment = {{LC_SEGMENT_64, sizeof object.segment}},
        .version = {{LC_BUILD_VERSION, sizeof object.version}, PLATFORM_MACOS, oldest_system},
        .symbols = {{LC_SYMTAB, sizeof object.symbols}},
    };
    return g_bytes_new(&object, sizeof object);
}
