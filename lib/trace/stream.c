#include "trace/stream.h"

#include <errno.h>
#include <stdlib.h>

#include "sys/clock.h"
#include "sys/thread.h"
#include "trace/drain.h"
#include "trace/output.h"

enum {
    PERIOD_MS = 10,
    BUSY_SHARE = 32, /* with more than this part of the pool waiting, the thread does not sleep */
    PERIODS_BETWEEN_LOOKS = 20,
};

struct stream {
    struct usp_worker worker;
    struct drain drain;
    struct output output;
};

/* Every write happens here, where SIGPIPE and SIGXFSZ are blocked. */
static void run(struct usp_worker *worker)
{
    struct stream *stream = (struct stream *)worker;
    size_t batch = 1 + stream->drain.transcriber.view.chunk_count / BUSY_SHARE;
    for (unsigned period = 1;; period++) {
        bool was_busy = false;
        while (usp_drain_some(&stream->drain, batch))
            was_busy = true;
        usp_fxt_writer_flush(&stream->output.writer);
        if (!usp_worker_sleep(worker, was_busy ? 0 : PERIOD_MS * USP_MILLISECOND))
            break;
        /* A program whose threads have all called pthread_exit() expects to end. */
        if (period % PERIODS_BETWEEN_LOOKS == 0 && usp_worker_is_alone())
            break;
    }
    usp_drain_finish(&stream->drain);
    usp_fxt_writer_flush(&stream->output.writer);
}

static void discard(struct stream *stream)
{
    usp_output_close(&stream->output);
    usp_drain_destroy(&stream->drain);
    free(stream);
}

int usp_stream_start(struct stream **started, struct pool *pool, const char *path)
{
    struct stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return -ENOMEM;
    struct transcriber transcriber = {.view = pool->view,
                                      .writer = &stream->output.writer,
                                      .pid = usp_sys_pid(),
                                      .uses_counter = pool->uses_counter};
    if (pool->uses_counter)
        usp_timebase_mark_now(&transcriber.timebase);
    stream->output.fd = -1;
    int error = usp_drain_init(&stream->drain, &transcriber);
    if (!error)
        error = usp_output_open(&stream->output, path);
    if (!error)
        error = usp_worker_start(&stream->worker, run);
    if (error)
        discard(stream);
    else
        *started = stream;
    return error;
}

int usp_stream_stop(struct stream *stream)
{
    usp_worker_stop(&stream->worker);
    int error = stream->output.writer.error;
    discard(stream);
    return error;
}

void usp_stream_disown(struct stream *stream)
{
    usp_output_close(&stream->output);
}
