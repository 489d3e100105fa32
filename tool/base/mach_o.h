/* The little of 64-bit Mach-O that probes need. Linux has no header for it. */
#pragma once

#include <stdint.h>

#define MH_MAGIC_64 0xfeedfacfu
#define FAT_MAGIC 0xcafebabeu

enum {
    CPU_ARCH_ABI64 = 0x01000000,
    CPU_TYPE_X86_64 = CPU_ARCH_ABI64 | 7,
    CPU_TYPE_ARM64 = CPU_ARCH_ABI64 | 12,
    CPU_SUBTYPE_X86_64_ALL = 3,
    MH_OBJECT = 1,
    MH_SUBSECTIONS_VIA_SYMBOLS = 0x2000,
    LC_SYMTAB = 0x2,
    LC_SEGMENT_64 = 0x19,
    LC_BUILD_VERSION = 0x32,
    PLATFORM_MACOS = 1,
    SECTION_TYPE = 0xff,
    S_DTRACE_DOF = 0xf,
};

/* Big-endian. A universal file starts with FAT_MAGIC, a count, and that many of these. */
struct fat_arch {
    uint32_t cpu_type, cpu_subtype, offset, size, alignment;
};

struct mach_header {
    uint32_t magic, cpu_type, cpu_subtype, file_type, commands, commands_size, flags, reserved;
};

struct load_command {
    uint32_t type, size;
};

/* Followed by its sections' headers. */
struct segment_command {
    struct load_command command;
    char name[16];
    uint64_t address, size, file_offset, file_size;
    uint32_t most_protection, protection, sections, flags;
};

struct section_header {
    char name[16], segment[16];
    uint64_t address, size;
    uint32_t offset, alignment, relocations, relocation_count, flags, reserved[3];
};
