/* Signals are for the main thread. The others block all but the fault on a truncated file. */
#pragma once

#include <glib.h>

GThread *thread_start(const char *name, GThreadFunc run, void *context);

/* One thread that runs what is pushed, in order. */
GThreadPool *thread_start_worker(GFunc run, void *context);
