/* Adds the runtimes' launch settings to a command's environment, and cleans up after them. */
#pragma once

#include "record/tally.h"

struct setup;

/* NULL if there was nothing to add. The other functions then do nothing. */
struct setup *setup_new(GStrv *environment, char **command);

/* Starts to look after the files of our descendants, in a thread. */
void setup_watch(struct setup *setup);

/* Says what was added. */
void setup_report(struct setup *setup, struct tally *tally);

/* Removes the files, and frees it. It may fork, so our other threads should have ended. */
void setup_finish(struct setup *setup);
