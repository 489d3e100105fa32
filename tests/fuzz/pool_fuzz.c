/*
 * The memory that a traced program shares with its recorder. An input gives the parts of a pool
 * that are in use, and gives them again, as the program has changed them since the last look.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "records.h"
#include "spans/pool_reader.h"
#include "sys/handover_linux.h"
#include "trace/encode.h"

enum {
    SECRET = 77,
    CHUNKS = 2,
    WORDS = 96,
};

struct moment {
    struct pool_header header;
    struct chunk chunks[CHUNKS];
    uint64_t shapes[WORDS], words[CHUNKS][WORDS];
};

static void exchange(void *in_moment, void *in_pool, size_t size, bool into_pool)
{
    memcpy(into_pool ? in_pool : in_moment, into_pool ? in_moment : in_pool, size);
}

static void copy_moment(struct moment *moment, const struct pool_view *view, bool into_pool)
{
    exchange(&moment->header, view->header, sizeof moment->header, into_pool);
    exchange(moment->chunks, view->chunks, sizeof moment->chunks, into_pool);
    exchange(moment->shapes, view->shapes, sizeof moment->shapes, into_pool);
    for (size_t i = 0; i < CHUNKS; i++)
        exchange(moment->words[i], view->words + i * CHUNK_WORDS, sizeof *moment->words, into_pool);
}

static struct pool *new_pool(int *fd)
{
    struct pool *pool;
    *fd = usp_sys_shareable_memory("pool", POOL_MIN_SIZE);
    g_assert_true(usp_pool_new(&pool, SESSION_RECORDER, POOL_MIN_SIZE, *fd) == 0);
    pool->view.header->secret = SECRET;
    return pool;
}

static bool is_anyone(uint64_t pid G_GNUC_UNUSED, uint64_t tid)
{
    return tid % 8;
}

static void check_and_empty(int output)
{
    g_autoptr(GByteArray) file = g_byte_array_new();
    g_byte_array_set_size(file, lseek(output, 0, SEEK_CUR));
    g_assert_true(pread(output, file->data, file->len, 0) == file->len);
    count_sound_records(file);
    lseek(output, 0, SEEK_SET);
}

static void collect(const uint8_t *bytes, size_t size, struct diagnostics *diagnostics, int output)
{
    int fd;
    struct pool *pool = new_pool(&fd);
    struct timebase timebase = {0};
    usp_timebase_mark_now(&timebase);
    pool->view.header->uses_counter = size % 2;
    struct pool_reader *reader =
        pool_reader_new(getpid(), fd, SECRET, diagnostics, &timebase, NULL);
    for (size_t at = 0; at < size; at += sizeof(struct moment)) {
        struct moment moment = {0};
        memcpy(&moment, bytes + at, MIN(size - at, sizeof moment));
        copy_moment(&moment, &pool->view, true);
        pool_reader_drain(reader);
        shared_writer_free(
            shared_writer_move_on(diagnostics->shared_writer, output, at, is_anyone));
        check_and_empty(output);
    }
    pool_reader_finish(reader);
    pool_reader_free(reader);
    usp_pool_put(pool);
    close(fd);
}

void fuzz(const uint8_t *bytes, size_t size)
{
    int output = memfd_create("output", 0);
    struct diagnostics diagnostics;
    diagnostics_init(&diagnostics);
    diagnostics.shared_writer = shared_writer_new(output);
    shared_writer_expect_more_files(diagnostics.shared_writer);
    collect(bytes, size, &diagnostics, output);
    shared_writer_free(diagnostics.shared_writer);
    check_and_empty(output);
    diagnostics_clear(&diagnostics);
    close(output);
}

void fuzz_make_seeds(void)
{
    int fd;
    struct lane lane = {new_pool(&fd)};
    const usp_fxt_arg args[] = {USP_INT("number", 1), USP_STRING("text", "some")};
    usp_trace_site site = {"shop", "checkout"};
    uint64_t shapes[2] = {0};
    const struct event events[] = {
        {USP_FXT_BEGIN, &site, site.category, site.name, 0, args, 2},
        {USP_FXT_INSTANT, NULL, "shop", "sale__start", 0, args, 2, &shapes[0]},
        {USP_FXT_ASYNC_BEGIN, NULL, "shop", "delivery", 7, args, 1},
        {USP_FXT_INSTANT, NULL, "shop", "sale__end", 0, args, 1, &shapes[1]},
        {USP_FXT_COUNTER, NULL, "shop", "queue", 0, args, 1},
        {USP_FXT_ASYNC_END, NULL, "shop", "delivery", 7},
        {USP_FXT_END},
    };
    struct moment moments[2];
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
        g_assert_true(usp_encode(&lane, &events[i]));
        copy_moment(&moments[i > 2], &lane.pool->view, false);
    }
    fuzz_add_seed(moments, sizeof moments);
    usp_lane_leave(&lane);
    close(fd);
}
