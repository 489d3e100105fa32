/*
 * Which probes a recorder wants: a list such as "shop:*,db:query__*". Each pattern is
 * PROVIDER:NAME, where `*` stands for any characters and `?` for one.
 */
#pragma once

#include <stdint.h>

enum {
    USP_PATTERNS_MAX = 64
};

/* A bit for each pattern that matches. Safe in a signal handler, which fnmatch() is not. */
uint64_t usp_patterns_match(const char *patterns, const char *provider, const char *name);
