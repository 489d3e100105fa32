/*
 * Ruby does not describe its structures, so these are from the headers of each release: vm_core.h,
 * method.h, iseq.h and internal/class.h. The constants are the same in all that are read.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    /* The flags, which are any object's first word. */
    TYPE_MASK = 0x1f,
    TYPE_CLASS = 0x02,
    TYPE_MODULE = 0x03,
    TYPE_STRING = 0x05,
    TYPE_ARRAY = 0x07,
    TYPE_INTERNAL = 0x1a,
    SLOT_SIZE = 40, /* of the smallest */

    /* Which kind of internal object it is, in the second byte of those. */
    KIND_BYTE = 1,
    KIND_MASK = 0xf0,
    KIND_SPECIAL_VARIABLES = 0x20,
    KIND_METHOD_ENTRY = 0x60,
    KIND_ISEQ = 0x70,

    STRING_IS_APART = 1 << 13,
    STRING_LENGTH = 16,
    STRING_POINTER = 24,
    ARRAY_IS_EMBEDDED = 1 << 13,
    ARRAY_EMBEDDED = 16,
    ARRAY_LENGTH = 16,
    ARRAY_POINTER = 32,

    /* rb_execution_context_t: one for each fiber. */
    CONTEXT_STACK = 0,
    CONTEXT_STACK_WORDS = 8,
    CONTEXT_TOP_FRAME = 16,
    CONTEXT_TAG = 24,
    CONTEXT_SIZE = 32,

    /* rb_control_frame_t */
    CONTROL_PC = 0,
    CONTROL_ISEQ = 16,
    CONTROL_ENVIRONMENT = 32,

    /* The last three words of an environment. Pointers to one are to its flags. */
    ENVIRONMENT_ENTRY = 0,
    ENVIRONMENT_OUTER = 8,
    ENVIRONMENT_FLAGS = 16,
    ENVIRONMENT_SIZE = 24,
    OUTER_TAG = 1,
    FLAG_LOCAL = 0x2, /* it has no outer one */
    FLAG_FINISH = 0x20,
    MAGIC_MASK = 0x7fff0001,
    MAGIC_METHOD = 0x11110001,
    MAGIC_BLOCK = 0x22220001,
    MAGIC_CLASS = 0x33330001,
    MAGIC_TOP = 0x44440001,
    MAGIC_C_METHOD = 0x55550001,
    MAGIC_C_BLOCK = 0x66660001,
    MAGIC_EVAL = 0x77770001,
    MAGIC_RESCUE = 0x78880001,
    MAGIC_DUMMY = 0x79990001,

    /* $~ and its like take the place of a frame's method entry, and keep that. */
    SPECIAL_VARIABLES_ENTRY = 8,
    ENTRY_DEFINITION = 16,
    ENTRY_OWNER = 32,
    DEFINITION_TYPE_MASK = 0xf,
    DEFINED_IN_RUBY = 0,
    DEFINED_IN_C = 1,
    DEFINITION_BODY = 8, /* an iseq or a function */
    DEFINITION_NAME = 32,
    DEFINITION_SIZE = 48, /* it ends with a serial number */

    PATH_GIVEN = ARRAY_EMBEDDED,
    PATH_REAL = 24,
    PATH_END = 32,

    ISEQ_BODY = 16,
    BODY_WORDS = 4,
    BODY_INSTRUCTIONS = 8,
    BODY_PATH = 64,
    BODY_LABEL = 80,
    LARGEST_BODY = 152, /* as far as it is read */

    /* struct iseq_insn_info */
    LINES_ENTRIES = 0,
    LINES_COUNT = 16,
    LINES_INDEX = 24,
    LINES_SIZE = 32,
};

struct ruby_layout {
    int version;
    uint16_t control_size, body_lines;
    uint16_t string_embedded;
    bool has_length_in_flags; /* of an embedded string */
    uint32_t array_length_mask, singleton_flag;
    enum {
        NAME_IN_TABLE, /* a class's name is a hidden instance variable, in a hash table */
        NAME_BY_SHAPE, /* or at the index that the class's shape gives */
        NAME_IN_FIELD,
    } class_names;
    uint16_t class_name, class_attached;
    bool jit_links_first; /* YJIT makes a frame the top one, and then fills it in */
};

/* NULL for a version that is not read. */
const struct ruby_layout *ruby_layout_of(int version);
