/* The little of an instruction that shows a function's shape. One file per architecture. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct outline {
    uint64_t end;
    uint64_t target; /* of a direct branch, jump or call; otherwise 0 */
    bool is_branch;  /* to `target` or on */
    bool ends_run;
};

/* False if the bytes begin with no instruction. */
bool outline_decode(const uint8_t *bytes, size_t size, uint64_t address, struct outline *outline);

/* Whether it stores to any memory but its stack, and whether that is at this offset from a base. */
bool outline_stores(const uint8_t *bytes, size_t size, int64_t field, bool *is_to_field);
