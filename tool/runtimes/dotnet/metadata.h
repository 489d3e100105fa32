/* The tables and heaps that assemblies and portable PDBs are made of (ECMA-335, II.22 and II.24).
 */
#pragma once

#include <glib.h>

#include "base/cursor.h"

enum metadata_table {
    TABLE_TYPE = 0x02,
    TABLE_METHOD = 0x06,
    TABLE_NESTING = 0x29,
    TABLE_DOCUMENT = 0x30,
    TABLE_METHOD_LINES = 0x31,
    TABLE_COUNT = 64
};

struct metadata {
    struct cursor strings, blobs, guids, pdb; /* its streams */
    uint8_t wide_heaps;
    struct {
        uint32_t count, row_size;
        struct cursor rows;
    } tables[TABLE_COUNT];
};

/* It points into the bytes. False if they are not metadata. */
bool metadata_parse(struct metadata *metadata, struct cursor bytes);

/* Rows count from 1, and columns from 0. It is 0 for a row that is not there. */
uint32_t metadata_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row,
                       unsigned column);

struct cursor metadata_blob(const struct metadata *metadata, uint32_t index);

/* A compressed number, as blobs have them. */
uint32_t metadata_unsigned(struct cursor *blob);
int32_t metadata_signed(struct cursor *blob);
