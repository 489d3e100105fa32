/* Carries the spans that are open as a file ends into the next, so that each stands alone. */
#pragma once

#include <stdbool.h>
#include <unspool/fxt.h>

/* Whether a thread still exists. A process is asked about as its first thread. */
typedef bool thread_test(uint64_t pid, uint64_t tid);

struct open_spans;

struct open_spans *open_spans_new(void);
void open_spans_free(struct open_spans *self);

/* As usp_fxt_write(), for an event. */
int open_spans_write(struct open_spans *self, usp_fxt_writer *writer, const usp_fxt_record *event);

/* Is done with this writer. The next file begins at `time`. */
void open_spans_end_file(struct open_spans *self, usp_fxt_writer *writer, uint64_t time,
                         thread_test *exists);
