/* The writer's insides, for code that must make one without malloc(). */
#pragma once

#include "fxt/decode.h"
#include "fxt/strings.h"

enum {
    FXT_WRITER_WORDS = 4 * (FXT_MAX_WORDS + 1)
};

struct usp_fxt_writer {
    usp_fxt_sink *sink;
    void *context;
    int error;
    uint64_t *record, *at; /* the header of the record in hand, and the end of the buffered words */
    uint32_t *providers;
    size_t provider_count;
    uint64_t buffer[FXT_WRITER_WORDS];
    struct fxt_thread threads[FXT_THREAD_SLOTS];
    struct fxt_strings strings;
};

/* A writer allocates only for providers. Without them, it is safe in a signal handler. */
void usp_fxt_writer_init(usp_fxt_writer *zeroed, usp_fxt_sink *sink, void *context);
