#include "runtimes/ruby/layout.h"

#include "runtimes/runtime.h"

static const struct ruby_layout layouts[] = {
    {VERSION(3, 1), .control_size = 64, .body_lines = 120, .string_embedded = 16,
     .has_length_in_flags = true, .array_length_mask = 0x3, .singleton_flag = 1 << 12,
     .class_names = NAME_IN_TABLE, .jit_links_first = true},
    {VERSION(3, 2), .control_size = 64, .body_lines = 112, .string_embedded = 24,
     .array_length_mask = 0x7f, .singleton_flag = 1 << 12, .class_names = NAME_BY_SHAPE},
    {VERSION(3, 3), .control_size = 56, .body_lines = 112, .string_embedded = 24,
     .array_length_mask = 0x7f, .singleton_flag = 1 << 12, .class_names = NAME_IN_FIELD,
     .class_name = 152, .class_attached = 128},
    {VERSION(3, 4), .control_size = 56, .body_lines = 112, .string_embedded = 24,
     .array_length_mask = 0x7f, .singleton_flag = 1 << 13, .class_names = NAME_IN_FIELD,
     .class_name = 152, .class_attached = 128},
    {VERSION(4, 0), .control_size = 56, .body_lines = 112, .string_embedded = 24,
     .array_length_mask = 0x7f, .singleton_flag = 1 << 13, .class_names = NAME_IN_FIELD,
     .class_name = 152, .class_attached = 136},
};

const struct ruby_layout *ruby_layout_of(int version)
{
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++)
        if (layouts[i].version == version)
            return &layouts[i];
    return NULL;
}
