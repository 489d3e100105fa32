/* Removes the files that launch settings make our descendants write. */
#pragma once

#include "launch/setting.h"

struct added_setting {
    const struct launch_setting *setting;
    char *text;   /* as its apply() returned it */
    int was_used; /* atomic: some process has turned out to be that runtime */
};

struct sweeper;

/* Starts a thread. `added`, of struct added_setting, must outlast it. */
struct sweeper *sweeper_start(GArray *added);

/* Brings `was_used` up to date. */
void sweeper_sweep(struct sweeper *self);

/* Removes the rest, and frees it. It may fork, so our other threads should have ended. */
void sweeper_finish(struct sweeper *self);
