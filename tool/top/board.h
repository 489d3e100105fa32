/* The table that `top` shows: functions by name, over the last period and since the start. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

enum board_order {
    BY_SELF,
    BY_TOTAL,
    BY_NAME,
    ORDER_COUNT
};

extern const char *const board_order_names[ORDER_COUNT];

struct ledger {
    GHashTable *rows; /* by function name */
    uint64_t samples, whole, lost, duration;
};

struct board {
    struct ledger latest, all;
    char *title;
    enum board_order order;
    bool shows_all;
};

void board_init(struct board *board, enum board_order order);
void board_clear(struct board *board);
void board_add(struct board *board, const Profile *period);

enum {
    BOARD_HEADING_LINES = 4 /* the last of them names the columns */
};

void board_print(const struct board *board, int width, int height, FILE *out);
