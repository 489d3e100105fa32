/* Which hits become spans, among a thread's own spans. */
#include <glib.h>

#include <sys/mman.h>
#include <unistd.h>

#include "spans/pairs.h"
#include "unit.h"

static ptrdiff_t take(void *file, void *buffer, size_t size)
{
    return read(*(int *)file, buffer, size);
}

struct line {
    uint64_t time;
    char text[32];
};

static int compare_times(const void *one, const void *other)
{
    return (int)(((const struct line *)one)->time - ((const struct line *)other)->time);
}

/* In order of time: `(NAME` and `)` for a span, `<NAME` and `>NAME` for an async one. */
static char *describe(int file)
{
    static const char *const marks[] = {
        [USP_FXT_INSTANT] = "",      [USP_FXT_BEGIN] = "(",     [USP_FXT_END] = ")",
        [USP_FXT_ASYNC_BEGIN] = "<", [USP_FXT_ASYNC_END] = ">",
    };
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct line));
    lseek(file, 0, SEEK_SET);
    usp_fxt_reader *reader = usp_fxt_reader_new(take, &file);
    for (const usp_fxt_record *event; (event = usp_fxt_read(reader));) {
        struct line line = {event->time};
        g_snprintf(line.text, sizeof line.text, "%s%.*s ", marks[event->type],
                   event->type == USP_FXT_END ? 0 : (int)event->name.size, event->name.bytes ?: "");
        g_array_append_val(lines, line);
    }
    usp_fxt_reader_free(reader);
    close(file);
    g_array_sort(lines, compare_times);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < lines->len; i++)
        g_string_append(text, g_array_index(lines, struct line, i).text);
    return g_strchomp(g_string_free(text, FALSE));
}

/* Words are hits, but `(` and `)` are the thread's own span, `!` a gap, and `@` another thread. */
static char *pair(const char *script, uint64_t time_step)
{
    int file = memfd_create("pairs", 0);
    struct shared_writer *shared_writer = shared_writer_new(file);
    struct pairs *pairs = pairs_new(shared_writer);
    g_auto(GStrv) words = g_strsplit(script, " ", 0);
    usp_fxt_record event = {.tid = 1, .category = usp_fxt_text("p")};
    for (char **word = words; *word; word++, event.time += time_step) {
        event.type = **word == '(' ? USP_FXT_BEGIN : **word == ')' ? USP_FXT_END : USP_FXT_INSTANT;
        event.name = usp_fxt_text(event.type == USP_FXT_INSTANT ? *word : "own");
        usp_fxt_record copy = event;
        if (**word == '@')
            event.tid++;
        else if (**word == '!')
            pairs_interrupt(pairs, event.tid);
        else if (event.type == USP_FXT_INSTANT)
            pairs_add_hit(pairs, &copy);
        else
            pairs_write_event(pairs, &copy);
    }
    pairs_finish(pairs);
    pairs_free(pairs);
    shared_writer_free(shared_writer);
    return describe(file);
}

static void assert_paired(const char *script, uint64_t time_step, const char *expected)
{
    g_autofree char *result = pair(script, time_step);
    assert_string_equal(result, expected);
}

TEST(pairs_nest_with_spans_even_on_one_tick)
{
    for (uint64_t step = 0; step < 2; step++)
        assert_paired("( a__start b-begin ( ) b-done a__end ) c_entry c_return", step,
                      "(own (p:a (p:b (own ) ) ) ) (p:c )");
}

TEST(a_pair_that_overlaps_is_async)
{
    assert_paired("( a__start ) ( a__end )", 1, "(own <p:a ) (own >p:a )");
    assert_paired("a__start ( a__end )", 1, "<p:a (own >p:a )");
    assert_paired("a__start b__start a__end b__end", 1, "(p:a <p:b ) >p:b");
}

TEST(hits_without_a_partner_are_instants)
{
    assert_paired("( a__start ) a__stop restart", 1, "(own p:a__start ) p:a__stop p:restart");
    assert_paired("a__start ! a__end", 1, "p:a__start p:a__end");
    assert_paired("a__start @ a__end", 1, "p:a__start p:a__end");
    assert_paired("a__start ab__end", 1, "p:a__start p:ab__end");
}

TEST(starts_that_never_end_are_all_written)
{
    g_autoptr(GString) script = g_string_new("b__start");
    for (int i = 0; i < 3000; i++)
        g_string_append(script, " a__start");
    g_autofree char *result = pair(script->str, 1);
    g_auto(GStrv) words = g_strsplit(result, " ", 0);
    assert_int_equal(g_strv_length(words), 3001);
    assert_null(strchr(result, '('));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pairs_nest_with_spans_even_on_one_tick),
        cmocka_unit_test(a_pair_that_overlaps_is_async),
        cmocka_unit_test(hits_without_a_partner_are_instants),
        cmocka_unit_test(starts_that_never_end_are_all_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
