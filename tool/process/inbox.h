/* The socket to which programs send their pools. Anyone on the machine can connect to it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

struct inbox;

/* Gets a descriptor, which is closed when it returns, and the process that sent it. */
typedef void inbox_handler(void *context, pid_t pid, int fd);

/* Returns NULL and sets errno if it fails. */
struct inbox *inbox_new(uint64_t address);
void inbox_free(struct inbox *inbox);

/* Is readable when someone calls. */
int inbox_fd(const struct inbox *inbox);

/* Handles what has arrived, and never waits. Returns whether a new caller has yet to speak. */
bool inbox_receive(struct inbox *inbox, inbox_handler *handler, void *context);

/* Handles what has arrived, after making sure that every later sender gets an error. */
void inbox_close(struct inbox *inbox, inbox_handler *handler, void *context);

/*
 * Opens anew what a program has sent, so that its lock does not live on in our descriptor. Fails
 * with EINVAL unless that is memory which cannot raise SIGBUS, in a file that is harmless to open.
 */
int inbox_reopen_memory(int fd, struct stat *status);
