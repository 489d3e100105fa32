/* The thread that usp_trace_start() runs, which keeps emptying a pool into a file. */
#pragma once

#include "trace/pool.h"

struct stream;

/* The pool must have no events yet, and must outlive the stream. */
int usp_stream_start(struct stream **started, struct pool *pool, const char *path);

/* Closes the pool, writes the rest and frees the stream. Returns the first error in writing. */
int usp_stream_stop(struct stream *stream);

/* In the child of a fork, closes the file. The memory stays: a signal handler may have forked. */
void usp_stream_disown(struct stream *stream);
