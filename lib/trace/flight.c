/*
 * Threads fill chunks faster than a dump can write them, and would overwrite what it has yet to
 * read. So the dump first pins the chunks, and unpins each, oldest first, once it is written. It
 * leaves out the very oldest, for the threads to go on with meanwhile.
 */
#include "trace/flight.h"

#include "trace/output.h"
#include "trace/transcribe.h"

enum {
    SPARE_SHARE = 8 /* one chunk in so many is left out */
};

struct dump {
    struct output output;
    struct transcriber transcriber;
    struct nesting *streams;
    size_t count;
    struct listed_chunk chunks[];
};

size_t usp_flight_pool_size(size_t kept)
{
    /* The spare chunks, the shapes and the descriptors together take a sixth of the pool. */
    size_t size = kept + kept / 5 + (64 << 10);
    return size < POOL_MIN_SIZE ? POOL_MIN_SIZE : size;
}

static void pin_chunks(struct dump *dump)
{
    const struct pool_view *view = &dump->transcriber.view;
    uint64_t next = view->header->next_ticket;
    for (size_t ahead = 0; ahead < view->chunk_count; ahead++) {
        size_t index = (next + ahead) % view->chunk_count;
        struct chunk *chunk = &view->chunks[index];
        uint64_t state = chunk->state;
        if (ahead < view->chunk_count / SPARE_SHARE && state & CHUNK_SEALED &&
            (int64_t)(next - chunk->sealed_at) >= (int64_t)view->chunk_count / 2)
            continue;
        while (state & CHUNK_FILLING && state >> CHUNK_TICKET_SHIFT < next)
            if (atomic_compare_exchange_weak(&chunk->state, &state, state | CHUNK_PINNED)) {
                dump->chunks[dump->count++] = usp_list_chunk(view, index, state);
                break;
            }
    }
}

static void unpin(const struct pool_view *view, const struct listed_chunk *chunk)
{
    view->chunks[chunk->index].state &= ~(uint64_t)CHUNK_PINNED;
    view->header->releases++;
}

/*
 * Spans cannot be followed across a missing chunk, so only each stream's last unbroken run is
 * kept. A kept chunk's stream becomes an index into dump->streams.
 */
static void keep_unbroken_runs(struct dump *dump)
{
    usp_sort_chunks(dump->chunks, dump->count, true);
    size_t kept = 0;
    for (size_t start = 0, end; start < dump->count; start = end) {
        const struct listed_chunk *chunks = dump->chunks;
        size_t run = start;
        for (end = start + 1; end < dump->count && chunks[end].stream == chunks[run].stream; end++)
            if (chunks[end].sequence != chunks[end - 1].sequence + 1)
                run = end;
        for (size_t i = start; i < run; i++)
            unpin(&dump->transcriber.view, &chunks[i]);
        dump->streams[start].lacks_start = chunks[run].sequence > 0;
        for (size_t i = run; i < end; i++) {
            dump->chunks[kept] = chunks[i];
            dump->chunks[kept++].stream = start;
        }
    }
    dump->count = kept;
    usp_sort_chunks(dump->chunks, dump->count, false);
}

static int write_dump(struct dump *dump)
{
    pin_chunks(dump);
    keep_unbroken_runs(dump);
    for (const struct listed_chunk *chunk = dump->chunks; chunk < dump->chunks + dump->count;
         chunk++) {
        struct chunk_progress progress = {0};
        usp_transcribe_chunk(&dump->transcriber, chunk, &progress, &dump->streams[chunk->stream]);
        usp_transcribe_gap(&dump->transcriber, &progress, &dump->streams[chunk->stream]);
        unpin(&dump->transcriber.view, chunk);
    }
    usp_transcribe_pool_gaps(&dump->transcriber);
    return usp_fxt_writer_flush(&dump->output.writer);
}

int usp_flight_dump(struct pool *pool, const char *path)
{
    size_t count = pool->view.chunk_count;
    size_t size =
        sizeof(struct dump) + count * (sizeof(struct listed_chunk) + sizeof(struct nesting));
    void *memory;
    int error = usp_sys_map_zeros(&memory, size);
    if (error)
        return error;
    struct dump *dump = memory;
    dump->streams = (struct nesting *)&dump->chunks[count];
    dump->transcriber.view = pool->view;
    dump->transcriber.writer = &dump->output.writer;
    dump->transcriber.pid = usp_sys_pid();
    error = usp_output_open(&dump->output, path);
    if (!error) {
        error = write_dump(dump);
        usp_output_close(&dump->output);
    }
    usp_sys_unmap(memory, size);
    return error;
}
