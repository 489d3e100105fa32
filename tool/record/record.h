/* Records a command or a running process. */
#pragma once

#include "capture/engine.h"
#include "output/archive.h"
#include "record/timeline.h"

struct record_options {
    struct archive_options files;
    const struct engine_type *engine;
    unsigned frequency;
    uint64_t duration; /* 0 for as long as the target lives */
    bool wall;
    struct timeline_options timeline;
    bool samples_only; /* leaves programs untraced */
    char **command;    /* or, if NULL, these: */
    const pid_t *pids;
    size_t pid_count;
    const char *cgroup;
    bool sets_up; /* adds the settings that runtimes need to the command's environment */
};

/* Says what happened on standard error, and returns the exit status. */
int record(const struct record_options *options);
