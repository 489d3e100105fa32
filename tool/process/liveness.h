/*
 * Maps a pool so that the kernel closes it if the calling thread dies, even by SIGKILL. Otherwise a
 * program would pay for its events until it had noticed the silence, which at a few events a second
 * takes hours.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* As a shared, writable mmap() of the whole file. Returns NULL and sets errno if it fails. */
void *liveness_map(int fd, size_t size);
void liveness_unmap(void *memory, size_t size);

/*
 * Ties an open pool to this thread, which must also unmap it, and must use no robust mutex. All of
 * a thread's pools have their status at the same offset.
 */
void liveness_take(void *memory, _Atomic uint32_t *status);
