/*
 * The DTrace Object Format, as far as it describes a process's probes to Apple's kernel.
 * An image is a header, a table of sections, and the sections, in the machine's byte order.
 */
#pragma once

#include <stdint.h>

#define USP_DOF_MAGIC "\177DOF"

enum {
    USP_DOF_MODEL_64_BIT = 2,
    USP_DOF_LITTLE_ENDIAN = 1,
    USP_DOF_VERSION = 3, /* Apple's; other systems write 2 */
    USP_DOF_LOADED = 1,  /* the one flag of a section */
};

/* The kernel's limits. Names are in bytes, without the NUL. */
enum {
    USP_DOF_SIZE_MAX = 512 * 1024 - 1,
    USP_DOF_PROVIDER_NAME_MAX = 53, /* leaves room for the pid */
    USP_DOF_MODULE_NAME_MAX = 63,
    USP_DOF_FUNCTION_NAME_MAX = 127,
    USP_DOF_PROBE_NAME_MAX = 63,
};

enum usp_dof_section_type {
    USP_DOF_STRINGS = 8,
    USP_DOF_PROVIDER = 15,
    USP_DOF_PROBES = 16,
    USP_DOF_ARGUMENT_MAP = 17,
    USP_DOF_FIRE_OFFSETS = 18,
    USP_DOF_ENABLED_OFFSETS = 26,
};

struct usp_dof_header {
    char magic[4];
    uint8_t model, encoding, version;
    uint8_t dif_version, dif_registers, dif_tuple_registers;
    uint8_t zeros[6];
    uint32_t flags;
    uint32_t header_size, section_size, section_count;
    uint64_t section_offset, loaded_size, file_size, reserved;
};

struct usp_dof_section {
    uint32_t type, alignment, flags, entry_size;
    uint64_t offset, size;
};

struct usp_dof_provider_entry {
    uint32_t strings, probes, argument_map, fire_offsets; /* indexes of sections */
    uint32_t name;
    uint32_t attributes[5];
    uint32_t enabled_offsets; /* the index of a section, where 0 means none */
};

struct usp_dof_probe_entry {
    uint64_t address; /* ignored: offsets are from the image itself */
    uint32_t function, name;
    uint32_t native_types, translated_types; /* each the first of consecutive strings */
    uint32_t first_mapping, first_fire_offset;
    uint8_t native_count, translated_count;
    uint16_t fire_offset_count;
    uint32_t first_enabled_offset;
    uint16_t enabled_offset_count;
    uint16_t reserved[3];
};

_Static_assert(sizeof(struct usp_dof_header) == 64 && sizeof(struct usp_dof_section) == 32 &&
                   sizeof(struct usp_dof_provider_entry) == 44 &&
                   sizeof(struct usp_dof_probe_entry) == 48,
               "the kernel's layout");
