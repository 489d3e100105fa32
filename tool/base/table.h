/* Finds things by name in an array of structures whose first member is that name. */
#pragma once

#include <glib.h>

/* The row, in any case of letters; or NULL. */
#define TABLE_FIND(table, name) \
    ((__typeof__(&*(table)))table_find(table, G_N_ELEMENTS(table), sizeof *(table), name))

/* "one|two|three", from g_malloc(). */
#define TABLE_NAMES(table) table_names(table, G_N_ELEMENTS(table), sizeof *(table))

const void *table_find(const void *table, size_t count, size_t row_size, const char *name);
char *table_names(const void *table, size_t count, size_t row_size);
