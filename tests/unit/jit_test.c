#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#include <unspool/jit.h>

#include "jit/index.h"
#include "unit.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
extern struct {
    uint32_t version, action;
    struct usp_gdb_entry *relevant, *first;
} __jit_debug_descriptor;

enum {
    BOUNDS = 2,
    SIZE = 4096,
    THREADS = 3
};

static const char memory[THREADS][SIZE];

static usp_jit_function function_at(const char *code, size_t size)
{
    return (usp_jit_function){sizeof(usp_jit_function), "f", code, size};
}

static int announce(const char *code, size_t size)
{
    usp_jit_function function = function_at(code, size);
    return usp_jit_announce(&function);
}

static size_t count_listed(void)
{
    size_t count = 0;
    const struct usp_gdb_entry *previous = NULL;
    for (const struct usp_gdb_entry *at = __jit_debug_descriptor.first; at; at = at->next) {
        assert_ptr_equal(at->previous, previous);
        previous = at;
        count++;
    }
    return count - BOUNDS;
}

TEST(refuses_what_makes_no_sense)
{
    const usp_jit_line lines[] = {{4, 1, "a"}, {2, 1}, {16, 1, "a"}};
    const usp_jit_step steps[] = {{4, USP_JIT_BASE}, {2, USP_JIT_BASE}, {17, USP_JIT_BASE}, {0, 4}};
    const size_t size = sizeof(usp_jit_function);
    const usp_jit_function bad[] = {
        {0, "f", memory, 16},
        {size, NULL, memory, 16},
        {size, "", memory, 16},
        {size, "f", NULL, 16},
        {size, "f", memory, 0},
        {size, "f", memory, SIZE_MAX},
        {size, "f", memory, 16, NULL, 1},
        {size, "f", memory, 16, lines, 2},
        {size, "f", memory, 16, lines + 1, 1},
        {size, "f", memory, 16, lines + 2, 1},
        {size, "f", memory, 16, .step_count = 1},
        {size, "f", memory, 16, .steps = steps, 2},
        {size, "f", memory, 16, .steps = steps + 2, 1},
        {size, "f", memory, 16, .steps = steps + 3, 1},
        {size, "f", memory, 16, .steps = steps, 1, memory, 8},
        {size, "f", memory, 16, .eh_frame_size = 8},
    };
    errno = EDOM;
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_int_equal(usp_jit_announce(&bad[i]), -EINVAL);
    assert_int_equal(usp_jit_announce(NULL), -EINVAL);
    assert_int_equal(usp_jit_retire(memory), -ENOENT);
    assert_int_equal(errno, EDOM);
    assert_int_equal(count_listed(), 0);
}

TEST(takes_a_later_structure_unless_it_says_more)
{
    struct {
        usp_jit_function known;
        size_t later;
    } longer = {function_at(memory[0], 16), 1};
    longer.known.struct_size = sizeof longer;
    assert_int_equal(usp_jit_announce(&longer.known), -E2BIG);
    longer.later = 0;
    assert_int_equal(usp_jit_announce(&longer.known), 0);
    assert_int_equal(usp_jit_retire(memory), 0);
}

/* Announces and retires at random, against a plain array of which function has each byte. */
static void *follow_model(void *region)
{
    const char *base = region;
    const char *owners[SIZE] = {0};
    unsigned seed = base - memory[0];
    for (int turn = 0; turn < 20000 + SIZE; turn++) {
        size_t start = turn < 20000 ? rand_r(&seed) % (SIZE - 32) : turn - 20000;
        size_t size = turn < 20000 && turn % 3 ? 1 + rand_r(&seed) % 32 : 0;
        bool is_start = owners[start] == base + start;
        if (size ? announce(base + start, size) != 0
                 : usp_jit_retire(base + start) != (is_start ? 0 : -ENOENT))
            return "disagrees";
        for (size_t at = start; at < start + (size ? size : is_start); at++)
            for (const char *old = owners[at], *byte = old;
                 old && byte < base + SIZE && owners[byte - base] == old; byte++)
                owners[byte - base] = NULL;
        for (size_t at = start; at < start + size; at++)
            owners[at] = base + start;
    }
    return NULL;
}

/* As LLVM does, with no regard to the library's lock. */
static void list_and_unlist(void)
{
    struct usp_gdb_entry entry = {__jit_debug_descriptor.first};
    entry.next->previous = __jit_debug_descriptor.first = &entry;
    __asm__ volatile("" ::: "memory");
    entry.next->previous = NULL;
    __jit_debug_descriptor.first = entry.next;
}

TEST(keeps_its_books_beside_another_jit)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, follow_model, (void *)memory[i]);
    for (int i = 0; i < THREADS; i++) {
        void *complaint;
        while (pthread_tryjoin_np(threads[i], &complaint) != 0)
            list_and_unlist();
        assert_null(complaint);
    }
    assert_int_equal(count_listed(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_what_makes_no_sense),
        cmocka_unit_test(takes_a_later_structure_unless_it_says_more),
        cmocka_unit_test(keeps_its_books_beside_another_jit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
