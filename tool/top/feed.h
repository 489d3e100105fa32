/*
 * Records a process period by period, and hands over each period as a profile. The recorder is a
 * child process, so that nothing the terminal does can hold it up while it has a thread paused.
 */
#pragma once

#include "profile/profile.h"
#include "record/record.h"

struct feed {
    pid_t recorder; /* 0 once it has ended */
    int status;
    int messages; /* what it has said */
    char *folder;
};

bool feed_open(struct feed *feed, struct record_options options, GError **error);

/* Ends the recorder. False if it had failed. */
bool feed_close(struct feed *feed, GError **error);

/* The next period if one is complete, or NULL. */
Profile *feed_next(struct feed *feed);
