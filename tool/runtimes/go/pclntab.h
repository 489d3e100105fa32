/* The table in which a Go program keeps its functions' names, lines and frame sizes (pclntab). */
#pragma once

#include "elf/image.h"
#include "unwind/infer.h"

struct go_table;

struct go_function {
    struct range range;
    const char *name;
    bool is_first_frame; /* it has no caller */
    bool moves_stack;    /* it sets the stack pointer in a way that its frame size does not show */
    const uint8_t *record;
};

/* NULL unless the image was built by Go 1.18 or later. Any thread may then use the table. */
struct go_table *go_table_open(const struct elf_image *image);
void go_table_free(struct go_table *table);

/* Accepts a NULL table. */
bool go_table_function(const struct go_table *table, uint64_t address,
                       struct go_function *function);

/* The bytes between the stack pointer and the return address, or a negative number if unknown. */
int32_t go_table_frame_size(const struct go_table *table, const struct go_function *function,
                            uint64_t address);

/* Appends a struct source_line for the function, and one for each call inlined at the address. */
void go_table_lines(const struct go_table *table, const struct go_function *function,
                    uint64_t address, GArray *lines);
