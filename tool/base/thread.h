/* Signals are for the main thread. The others block all but the fault on a truncated file. */
#pragma once

#include <glib.h>
#include <stdbool.h>

GThread *thread_start(const char *name, GThreadFunc run, void *context);

/* One that nobody joins. Returns false and sets errno if it cannot be had. */
bool thread_start_detached(const char *name, GThreadFunc run, void *context);

/* For a thread that is in no hurry: from now on, its waking never interrupts the program. */
void thread_be_patient(void);

/* For one that others wait for: it wakes on time, and gets a busy CPU sooner and, if it may, more.
 */
void thread_be_prompt(void);

/* Gives back that greater share. */
void thread_be_fair(void);

/* One thread that runs what is pushed, in order. */
GThreadPool *thread_start_worker(GFunc run, void *context);
