/*
 * How Apple's kernel places a trap at a site, and what it does when one is hit. trap_address() also
 * checks the instructions at the address that the DOF records.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

#include "check.h"

#ifdef __x86_64__
#include "fasttrap_x86_64.h"
#else
#include "fasttrap_aarch64.h"
#endif
