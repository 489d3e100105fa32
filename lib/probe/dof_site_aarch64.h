/* The kernel refuses a site that holds any other instruction than these. */
#pragma once

#define USP_DOF_SITE_CODE \
    "movz x0, #0\n"       \
    "ret\n"               \
    "nop\n"               \
    "ret\n"

enum {
    USP_DOF_RECORDED_ENABLED = 0,
    USP_DOF_FIRE_FUNCTION = 8,
    USP_DOF_RECORDED_FIRE = 8,
};
