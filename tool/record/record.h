/* Records a command or a running process. */
#pragma once

#include "capture/engine.h"
#include "output/archive.h"
#include "record/timeline.h"

/* Shows a recording as it is made, in place of our own words. Programs are then left untraced. */
struct viewer {
    void (*begin)(struct viewer *viewer);
    void (*suspend)(struct viewer *viewer, bool is_suspended); /* around Ctrl-Z */
    void (*end)(struct viewer *viewer);
    pid_t target; /* from when it begins */
    _Atomic bool has_quit;
};

struct record_options {
    struct archive_options files;
    const struct engine_type *engine;
    unsigned frequency;
    uint64_t duration; /* 0 for as long as the target lives */
    bool wall;
    uint64_t alloc_interval; /* the mean of the bytes between allocation samples, or 0 for none */
    struct timeline_options timeline;
    struct viewer *viewer; /* or NULL */
    char **command;        /* or, if NULL, these: */
    const pid_t *pids;
    size_t pid_count;
    const char *cgroup;
    bool sets_up; /* adds the settings that runtimes need to the command's environment */
};

/* Says what happened on standard error, and returns the exit status. */
int record(const struct record_options *options);
