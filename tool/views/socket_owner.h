#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Finds the user at the other end of a TCP connection over IPv4. False unless that is local. */
bool socket_peer_owner(int fd, uid_t *owner);
