/* What `top` shows: the user's code and all functions, over the last period and since the start. */
#pragma once

#include <stdio.h>

#include "views/own_totals.h"

enum function_table_order {
    BY_SELF,
    BY_TOTAL,
    BY_NAME,
    ORDER_COUNT
};

extern const char *const function_table_order_names[ORDER_COUNT];

struct function_totals {
    GHashTable *rows; /* by qualified name */
    OwnTotals *own;
    uint64_t samples, whole_weight, lost, duration;
};

struct function_table {
    struct function_totals latest[MEASURE_COUNT], all[MEASURE_COUNT];
    char *title;
    GPtrArray *notices; /* the recorder's, which may say why allocations are missing */
    enum function_table_order order;
    enum measure measure;
    bool shows_all, has_allocations, has_blocks;
};

void function_table_init(struct function_table *table, enum function_table_order order,
                         enum measure measure, bool has_allocations);
void function_table_clear(struct function_table *table);

/* Changes the period's measure. */
void function_table_add(struct function_table *table, Profile *period);

/* Returns which line, from 0, names the columns of the table of all functions. */
int function_table_print(const struct function_table *table, int width, int height, FILE *out);
