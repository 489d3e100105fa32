/*
 * Maps a pool so that the kernel closes it if the calling thread dies, even by SIGKILL. Otherwise a
 * program would pay for its events until it had noticed the silence, which at a few events a second
 * takes hours.
 */
#pragma once

#include "trace/layout.h"

/* As a shared, writable mmap() of the whole file. Returns NULL and sets errno if it fails. */
struct pool_header *liveness_map(int fd, size_t size);
void liveness_unmap(struct pool_header *header, size_t size);

/* Ties an open pool to this thread, which must also unmap it, and must use no robust mutex. */
void liveness_take(struct pool_header *header);
