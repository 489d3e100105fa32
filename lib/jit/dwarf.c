/* Version 4 of DWARF, and the Linux Standard Base's .eh_frame. libc has no header for either. */
#include "jit/dwarf.h"

#include <stdbool.h>

#include "jit/machine.h"
#include "sys/compiler.h"

enum {
    DWARF_VERSION = 4,

    DW_CFA_advance_loc4 = 0x04,
    DW_CFA_offset_extended = 0x05,
    DW_CFA_restore_extended = 0x06,
    DW_CFA_def_cfa = 0x0c,
    DW_CFA_advance_loc = 0x40,
    MAX_SHORT_ADVANCE = 0x3f,
    DW_EH_PE_pcrel_sdata4 = 0x1b,

    DW_TAG_compile_unit = 0x11,
    DW_TAG_subprogram = 0x2e,
    DW_AT_name = 0x03,
    DW_AT_stmt_list = 0x10,
    DW_AT_low_pc = 0x11,
    DW_AT_high_pc = 0x12,
    DW_AT_external = 0x3f,
    DW_FORM_addr = 0x01,
    DW_FORM_data4 = 0x06,
    DW_FORM_string = 0x08,
    DW_FORM_sec_offset = 0x17,
    DW_FORM_flag_present = 0x19,

    DW_LNS_copy = 1,
    DW_LNS_advance_pc = 2,
    DW_LNS_advance_line = 3,
    DW_LNS_set_file = 4,
    DW_LNE_end_sequence = 1,
    DW_LNE_set_address = 2,
};

uint64_t usp_jit_frame_address(const usp_jit_function *function)
{
    return (uintptr_t)(function->eh_frame_size ? function->eh_frame : function->code);
}

static void put_step(struct usp_bytes *out, usp_jit_step step)
{
    static const uint8_t operations[] = {[USP_JIT_BASE] = DW_CFA_def_cfa,
                                         [USP_JIT_SAVED] = DW_CFA_offset_extended,
                                         [USP_JIT_RESTORED] = DW_CFA_restore_extended};
    usp_put_byte(out, operations[step.what]);
    usp_put_leb(out, step.reg);
    if (step.what != USP_JIT_RESTORED)
        usp_put_leb(out, step.bytes);
}

static void put_advance(struct usp_bytes *out, uint32_t distance)
{
    if (distance > MAX_SHORT_ADVANCE) {
        usp_put_byte(out, DW_CFA_advance_loc4);
        usp_put_number(out, distance, sizeof distance);
    } else if (distance > 0) {
        usp_put_byte(out, DW_CFA_advance_loc | distance);
    }
}

static void put_common_entry(struct usp_bytes *out)
{
    const struct usp_jit_machine *machine = &usp_jit_machine;
    size_t begun = usp_begin_length(out);
    usp_put_number(out, 0, 4); /* says that it is a CIE */
    usp_put_byte(out, 1);      /* version */
    usp_put_string(out, "zR");
    usp_put_leb(out, 1);  /* code is counted in bytes */
    usp_put_leb(out, -1); /* and saved registers in bytes below the base */
    usp_put_byte(out, machine->return_address);
    usp_put_leb(out, 1);
    usp_put_byte(out, DW_EH_PE_pcrel_sdata4);
    put_step(out, (usp_jit_step){0, USP_JIT_BASE, machine->stack_pointer, machine->pushed_by_call});
    if (machine->pushed_by_call)
        put_step(out, (usp_jit_step){0, USP_JIT_SAVED, machine->return_address,
                                     machine->pushed_by_call});
    usp_align(out);
    usp_end_length(out, begun);
}

static void put_steps(struct usp_bytes *out, const usp_jit_function *function)
{
    size_t table = out->size;
    put_common_entry(out);
    size_t begun = usp_begin_length(out);
    usp_put_number(out, begun - table, 4);
    usp_put_number(out, table - out->size, 4); /* the table is said to be where the code is */
    usp_put_number(out, function->code_size, 4);
    usp_put_leb(out, 0);
    for (size_t i = 0, offset = 0; i < function->step_count; offset = function->steps[i++].offset) {
        put_advance(out, function->steps[i].offset - offset);
        put_step(out, function->steps[i]);
    }
    usp_align(out);
    usp_end_length(out, begun);
}

void usp_jit_put_frame(struct usp_bytes *out, const usp_jit_function *function)
{
    if (function->eh_frame_size)
        usp_put(out, function->eh_frame, function->eh_frame_size);
    else
        put_steps(out, function);
    usp_put_number(out, 0, 4);
}

enum {
    UNIT = 1,
    FUNCTION = 2,
};

void usp_jit_put_abbreviations(struct usp_bytes *out, USP_UNUSED const usp_jit_function *function)
{
#define NAME_AND_RANGE \
    DW_AT_name, DW_FORM_string, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data4
    static const uint8_t unit[] = {
        UNIT, DW_TAG_compile_unit, 1, NAME_AND_RANGE, DW_AT_stmt_list, DW_FORM_sec_offset, 0, 0};
    static const uint8_t child[] = {FUNCTION,       DW_TAG_subprogram,    0, NAME_AND_RANGE,
                                    DW_AT_external, DW_FORM_flag_present, 0, 0};
    usp_put(out, unit, sizeof unit);
    usp_put(out, child, sizeof child);
    usp_put_byte(out, 0);
}

static void put_entry(struct usp_bytes *out, uint8_t abbreviation, const char *name,
                      const usp_jit_function *function)
{
    usp_put_byte(out, abbreviation);
    usp_put_string(out, name);
    usp_put_number(out, (uintptr_t)function->code, 8);
    usp_put_number(out, function->code_size, 4);
}

void usp_jit_put_info(struct usp_bytes *out, const usp_jit_function *function)
{
    size_t begun = usp_begin_length(out);
    usp_put_number(out, DWARF_VERSION, 2);
    usp_put_number(out, 0, 4); /* where its abbreviations are */
    usp_put_byte(out, sizeof(uint64_t));
    put_entry(out, UNIT, function->lines[0].file, function);
    usp_put_number(out, 0, 4); /* where its lines are */
    put_entry(out, FUNCTION, function->name, function);
    usp_put_byte(out, 0);
    usp_end_length(out, begun);
}

/* Whether the entry moves on from `*file` to another, which is then listed, even if again. */
static bool changes_file(const usp_jit_line *line, const char **file)
{
    if (!line->file || (*file && strcmp(line->file, *file) == 0))
        return false;
    *file = line->file;
    return true;
}

static void put_line_header(struct usp_bytes *out, const usp_jit_function *function)
{
    /* Instructions of any length, all statements, and no use made of special opcodes. */
    static const uint8_t settings[] = {1, 1, 1, 0, 1};
    static const uint8_t operand_counts[] = {0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1};
    size_t begun = usp_begin_length(out);
    usp_put(out, settings, sizeof settings);
    usp_put_byte(out, sizeof operand_counts + 1);
    usp_put(out, operand_counts, sizeof operand_counts);
    usp_put_byte(out, 0); /* no folders */
    const char *file = NULL;
    for (size_t i = 0; i < function->line_count; i++) {
        if (changes_file(&function->lines[i], &file)) {
            usp_put_string(out, file);
            usp_put_number(out, 0, 3); /* its folder, time and size */
        }
    }
    usp_put_byte(out, 0);
    usp_end_length(out, begun);
}

static void put_operation(struct usp_bytes *out, uint8_t operation, int64_t operand)
{
    usp_put_byte(out, operation);
    usp_put_leb(out, operand);
}

void usp_jit_put_lines(struct usp_bytes *out, const usp_jit_function *function)
{
    size_t begun = usp_begin_length(out);
    usp_put_number(out, DWARF_VERSION, 2);
    put_line_header(out, function);
    usp_put(out, (uint8_t[]){0, 1 + sizeof(uint64_t), DW_LNE_set_address}, 3);
    usp_put_number(out, (uintptr_t)function->code, sizeof(uint64_t));

    usp_jit_line last = {.line = 1};
    int64_t files = 0;
    for (const usp_jit_line *line = function->lines; line < function->lines + function->line_count;
         line++) {
        if (changes_file(line, &last.file))
            put_operation(out, DW_LNS_set_file, ++files);
        put_operation(out, DW_LNS_advance_pc, line->offset - last.offset);
        put_operation(out, DW_LNS_advance_line, (int64_t)line->line - last.line);
        usp_put_byte(out, DW_LNS_copy);
        last.offset = line->offset;
        last.line = line->line;
    }
    put_operation(out, DW_LNS_advance_pc, (int64_t)function->code_size - last.offset);
    usp_put(out, (uint8_t[]){0, 1, DW_LNE_end_sequence}, 3);
    usp_end_length(out, begun);
}
