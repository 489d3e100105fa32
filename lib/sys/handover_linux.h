/* Handing shared memory to a recorder. The rules of sys.h hold here too. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

/* The abstract socket at which a recorder listens. Returns the size of its address. */
socklen_t usp_sys_recorder_address(uint64_t recorder, struct sockaddr_un *address);

/* Returns a socket, without waiting. Refuses a listener who is neither this user nor root. */
int usp_sys_connect_recorder(uint64_t recorder);

int usp_sys_send_file(int socket, int fd);

/* Whether the eight bytes at an address, which is not NULL, can be read without a fault. */
bool usp_sys_is_readable(const void *address);

/*
 * Returns a descriptor of memory that cannot shrink under a reader, and that holds a shared
 * flock() for as long as the descriptor, or any mapping made from it, exists.
 */
int usp_sys_shareable_memory(const char *name, uint64_t size);
