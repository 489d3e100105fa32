/* The recorder against pools that are damaged, or not pools at all. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spans/pool_reader.h"
#include "sys/handover_linux.h"
#include "trace/encode.h"
#include "unit.h"

enum {
    SECRET = 77,
    EVENTS = 1000,
};

static ptrdiff_t take(void *fd, void *buffer, size_t size)
{
    return read(*(int *)fd, buffer, size);
}

static struct pool_reader *open_source(int fd, struct diagnostics *diagnostics, GError **error)
{
    struct timebase timebase = {0};
    usp_timebase_mark_now(&timebase);
    return pool_reader_new(getpid(), fd, SECRET, diagnostics, &timebase, error);
}

static struct pool *new_pool(int *fd)
{
    struct pool *pool;
    *fd = usp_sys_shareable_memory("test", POOL_MIN_SIZE);
    assert_int_equal(usp_pool_new(&pool, SESSION_RECORDER, POOL_MIN_SIZE, *fd), 0);
    pool->view.header->secret = SECRET;
    return pool;
}

static void fill(struct lane *lane)
{
    usp_trace_site site = {"category", "name"};
    const usp_fxt_arg args[] = {USP_INT("number", 1), USP_STRING("text", "some")};
    for (int i = 0; i < EVENTS; i++) {
        struct event event = {i % 2 ? USP_FXT_ASYNC_BEGIN : USP_FXT_BEGIN,
                              i % 3 ? &site : NULL,
                              site.category,
                              site.name,
                              i,
                              args,
                              G_N_ELEMENTS(args)};
        uint64_t shape = 0;
        if (i % 5 == 0)
            event = (struct event){USP_FXT_INSTANT,
                                   .category = "shop",
                                   .name = i % 2 ? "sale__end" : "sale__start",
                                   .args = args,
                                   .arg_count = G_N_ELEMENTS(args),
                                   .probe_shape = &shape};
        assert_true(usp_encode(lane, &event));
    }
}

/* Aims at the parts that are in use, with values that are nearly right as well as wild ones. */
static void scribble(GRand *random, const struct pool_view *view)
{
    uint64_t *parts[] = {(uint64_t *)&view->header->next_ticket, (uint64_t *)view->chunks,
                         view->shapes, view->words};
    const int sizes[] = {20, 16 * sizeof(struct chunk) / FXT_WORD, 16, 12 * CHUNK_WORDS};
    int part = g_rand_int_range(random, 0, G_N_ELEMENTS(parts));
    uint64_t *word = parts[part] + g_rand_int_range(random, 0, sizes[part]);
    uint64_t bit = UINT64_C(1) << g_rand_int_range(random, 0, 64);
    *word = g_rand_boolean(random) ? *word ^ bit : -bit;
}

/* Returns the records written, which must all be valid. */
static size_t collect_after_scribbles(int seed, int scribbles, uint64_t *damaged)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct diagnostics diagnostics;
    int fd, output = memfd_create("output", 0);
    diagnostics_init(&diagnostics);
    diagnostics.shared_writer = shared_writer_new(output);
    struct lane lane = {new_pool(&fd)};
    struct pool_reader *reader = open_source(fd, &diagnostics, NULL);
    fill(&lane);
    for (int i = 0; i < scribbles; i++) {
        scribble(random, &lane.pool->view);
        if (i == scribbles / 2)
            pool_reader_drain(reader);
    }
    assert_false(pool_reader_has_ended(reader));
    usp_lane_leave(&lane);
    close(fd);
    assert_true(pool_reader_has_ended(reader));
    pool_reader_finish(reader);
    pool_reader_free(reader);
    for (struct log_entry *entry; (entry = diagnostics_next(&diagnostics)); g_free(entry))
        *damaged += entry->type == LOST_IN_LIBRARY + LOSS_DAMAGED ? entry->lost : 0;
    shared_writer_free(diagnostics.shared_writer);
    diagnostics_clear(&diagnostics);

    size_t count = 0;
    lseek(output, 0, SEEK_SET);
    usp_fxt_reader *file = usp_fxt_reader_new(take, &output);
    while (usp_fxt_read(file))
        count++;
    assert_int_equal(usp_fxt_reader_error(file), 0);
    usp_fxt_reader_free(file);
    close(output);
    return count;
}

TEST(damage_is_counted_and_the_output_stays_valid_and_bounded)
{
    uint64_t damaged = 0;
    assert_int_equal(collect_after_scribbles(0, 0, &damaged), EVENTS);
    assert_int_equal(damaged, 0);
    for (int seed = 1; seed < 400; seed++)
        assert_in_range(collect_after_scribbles(seed, seed, &damaged), 0, 4 * EVENTS);
    assert_true(damaged > 0);
}

static void assert_refused(int fd, const char *words)
{
    g_autoptr(GError) error = NULL;
    assert_null(open_source(fd, NULL, &error));
    assert_non_null(strstr(error->message, words));
    close(fd);
}

TEST(only_a_sealed_pool_with_the_secret_is_accepted)
{
    assert_refused(open("/dev/null", O_RDWR), "not a trace buffer");
    assert_refused(usp_sys_shareable_memory("small", 4096), "not a trace buffer");
    assert_refused(usp_sys_shareable_memory("no secret", POOL_MIN_SIZE), "not a trace buffer");

    int fd = memfd_create("can shrink", 0);
    assert_int_equal(ftruncate(fd, POOL_MIN_SIZE), 0);
    assert_int_equal(write(fd, (uint64_t[]){POOL_MAGIC, SECRET}, 16), 16);
    assert_refused(fd, "not a trace buffer");

    struct pool *pool = new_pool(&fd);
    pool->view.header->magic++;
    assert_refused(fd, "another version");
    usp_pool_put(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damage_is_counted_and_the_output_stays_valid_and_bounded),
        cmocka_unit_test(only_a_sealed_pool_with_the_secret_is_accepted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
