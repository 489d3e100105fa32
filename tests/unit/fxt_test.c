#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include <unspool/fxt.h>

#include "unit.h"

#define UNUSED __attribute__((unused))
#define CUT_MARK "\xe2\x80\xa6"

/* A file in memory, with a writer and then a reader that gets it in pieces of `step` bytes. */
static struct {
    char *bytes;
    size_t size, position, step;
    FILE *stream;
    usp_fxt_writer *writer;
    usp_fxt_reader *reader;
} file;

static int sink(void *context UNUSED, const void *bytes, size_t size)
{
    return fwrite(bytes, 1, size, file.stream) == size ? 0 : -EIO;
}

static ptrdiff_t source(void *context UNUSED, void *buffer, size_t size)
{
    size_t left = file.size - file.position;
    size = size < file.step ? size : file.step;
    size = size < left ? size : left;
    memcpy(buffer, file.bytes + file.position, size);
    file.position += size;
    return size;
}

static int close_file(void **state UNUSED)
{
    usp_fxt_reader_free(file.reader);
    free(file.bytes);
    memset(&file, 0, sizeof file);
    return 0;
}

static void start_writing(void)
{
    close_file(NULL);
    file.stream = open_memstream(&file.bytes, &file.size);
    file.writer = usp_fxt_writer_new(sink, NULL);
}

static void start_reading(size_t step)
{
    if (file.writer) {
        assert_int_equal(usp_fxt_writer_free(file.writer), 0);
        fclose(file.stream);
        file.writer = NULL;
    }
    usp_fxt_reader_free(file.reader);
    file.reader = usp_fxt_reader_new(source, NULL);
    file.position = 0;
    file.step = step;
}

static size_t count_records(void)
{
    size_t count = 0;
    while (usp_fxt_read(file.reader))
        count++;
    return count;
}

#define WRITE(...) usp_fxt_write(file.writer, &(usp_fxt_record){__VA_ARGS__})

static uint64_t seed;
static char noise[1 << 20];

static uint64_t any_word(void)
{
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return seed ^ seed >> 29;
}

static uint64_t below(uint64_t limit)
{
    return (any_word() >> 16) % limit;
}

/* Empty, familiar, new, and now and then as long as the limit allows. */
static usp_fxt_string any_string(size_t limit)
{
    if (below(2))
        return (usp_fxt_string){noise + below(8), below(4) * 5};
    return (usp_fxt_string){noise + below(sizeof noise / 2),
                            below(500) ? below(30) : limit - below(limit / 8)};
}

static usp_fxt_arg any_arg(bool is_number)
{
    usp_fxt_arg arg = {any_string(USP_FXT_MAX_STRING), is_number ? 1 + below(5) : below(11)};
    switch (arg.type) {
    case USP_FXT_NULL:
        break;
    case USP_FXT_INT32:
        arg.value.i = (int32_t)any_word();
        break;
    case USP_FXT_UINT32:
    case USP_FXT_BOOL:
        arg.value.u = any_word() >> (arg.type == USP_FXT_BOOL ? 63 : 32);
        break;
    case USP_FXT_STRING:
    case USP_FXT_BYTES:
        arg.value.s = any_string(arg.type == USP_FXT_BYTES ? 2000 : USP_FXT_MAX_STRING);
        break;
    default:
        arg.value.u = any_word();
    }
    return arg;
}

static void add_args(usp_fxt_record *record)
{
    static usp_fxt_arg args[USP_FXT_MAX_ARGS];
    record->args = args;
    record->arg_count = below(USP_FXT_MAX_ARGS + 1);
    for (size_t i = 0; i < record->arg_count; i++)
        args[i] = any_arg(record->type == USP_FXT_COUNTER);
}

static usp_fxt_record any_record(void)
{
    usp_fxt_type type = below(17);
    uint64_t time = any_word() / 2, pid = below(3), tid = below(400), id = any_word();
    usp_fxt_string name = any_string(USP_FXT_MAX_STRING), other = any_string(USP_FXT_MAX_STRING);
    uint16_t kind = below(6), cpu = any_word();
    usp_fxt_record others[] = {
        {USP_FXT_BLOB, kind, .name = name, .data = other},
        {USP_FXT_LOG, .time = time, .pid = pid, .tid = tid, .data = other},
        {USP_FXT_USERSPACE_OBJECT, .pid = pid, .id = id, .name = name},
        {USP_FXT_KERNEL_OBJECT, kind, .id = id, .name = name},
        {USP_FXT_CONTEXT_SWITCH, kind, cpu, time, .tid = tid, .id = id},
        {USP_FXT_WAKEUP, 0, cpu, time, .tid = tid},
    };
    usp_fxt_record record = {type, .time = time, .pid = pid, .tid = tid, 0, other, name};
    if (type > USP_FXT_FLOW_END)
        record = others[type - USP_FXT_FLOW_END - 1];
    else if (type == USP_FXT_COMPLETE)
        record.end_time = time + id / 2;
    else if (type == USP_FXT_COUNTER || type >= USP_FXT_ASYNC_BEGIN)
        record.id = id;
    if (record.type != USP_FXT_BLOB && record.type != USP_FXT_LOG)
        add_args(&record);
    return record;
}

/* With `switching`, three providers are introduced and then take turns. */
static usp_fxt_record nth_record(size_t n, bool switching)
{
    if (switching && n < 3)
        return (usp_fxt_record){USP_FXT_PROVIDER, .id = n, .name = any_string(255)};
    if (switching && below(20) == 0) {
        usp_fxt_type type = USP_FXT_PROVIDER + below(4);
        return (usp_fxt_record){type, .id = below(3) + (type == USP_FXT_TICK_RATE)};
    }
    return any_record();
}

static void assert_same_string(usp_fxt_string a, usp_fxt_string b)
{
    assert_int_equal(a.size, b.size);
    assert_memory_equal(a.bytes, b.bytes, a.size);
}

static void assert_same_record(const usp_fxt_record *a, const usp_fxt_record *b)
{
    assert_non_null(a);
    assert_memory_equal(a, b, offsetof(usp_fxt_record, category));
    assert_same_string(a->category, b->category);
    assert_same_string(a->name, b->name);
    assert_same_string(a->data, b->data);
    assert_int_equal(a->arg_count, b->arg_count);
    for (size_t i = 0; i < b->arg_count; i++) {
        assert_same_string(a->args[i].name, b->args[i].name);
        assert_int_equal(a->args[i].type, b->args[i].type);
        if (b->args[i].type == USP_FXT_STRING || b->args[i].type == USP_FXT_BYTES)
            assert_same_string(a->args[i].value.s, b->args[i].value.s);
        else
            assert_int_equal(a->args[i].value.u, b->args[i].value.u);
    }
}

static void write_random_file(uint64_t first_seed, size_t count, bool switching)
{
    start_writing();
    seed = first_seed;
    for (size_t n = 0; n < count; n++) {
        usp_fxt_record record = nth_record(n, switching);
        assert_int_equal(usp_fxt_write(file.writer, &record), 0);
    }
}

TEST(what_is_written_is_read)
{
    for (uint64_t trial = 0; trial < 6; trial++) {
        bool switching = trial % 2;
        size_t count = switching ? 3000 : 20000; /* enough to reuse every slot twice */
        write_random_file(trial, count, switching);
        start_reading(trial < 2 ? 61 : SIZE_MAX);
        seed = trial;
        for (size_t n = 0; n < count; n++) {
            usp_fxt_record expected = nth_record(n, switching);
            assert_same_record(usp_fxt_read(file.reader), &expected);
        }
        assert_null(usp_fxt_read(file.reader));
        assert_int_equal(usp_fxt_reader_error(file.reader), 0);
    }
}

TEST(every_prefix_is_whole_or_cut_short)
{
    write_random_file(7, 8, true);
    start_reading(SIZE_MAX);
    size_t whole = file.size, previous = 0;
    for (file.size = 8; file.size <= whole; file.size += 4) {
        start_reading(SIZE_MAX);
        size_t count = count_records();
        bool at_boundary = usp_fxt_reader_offset(file.reader) == file.size;
        assert_int_equal(usp_fxt_reader_error(file.reader), at_boundary ? 0 : -ENODATA);
        assert_in_range(count, previous, previous + 1);
        previous = count;
    }
    assert_int_equal(previous, 8);
}

TEST(damage_is_survived_and_never_blamed_on_an_earlier_record)
{
    write_random_file(8, 20, true);
    start_reading(SIZE_MAX);
    size_t noticed = 0;
    for (int trial = 0; trial < 3000; trial++) {
        size_t at = 8 + below(file.size - 8);
        char before = file.bytes[at];
        file.bytes[at] = any_word();
        start_reading(SIZE_MAX);
        count_records();
        if (usp_fxt_reader_error(file.reader) != 0) {
            noticed++;
            assert_non_null(usp_fxt_reader_problem(file.reader));
            uint64_t header, offset = usp_fxt_reader_offset(file.reader);
            memcpy(&header, file.bytes + offset, sizeof header);
            assert_true(offset + 8 + (header >> 4 & 0xfff) * 8 > at);
        }
        file.bytes[at] = before;
    }
    assert_true(noticed > 100);
}

TEST(long_strings_are_cut_between_characters)
{
    static char text[40004];
    for (size_t shift = 0; shift < 4; shift++) {
        memset(text, 'a', shift);
        for (size_t i = shift; i + 4 < sizeof text; i += 4)
            memcpy(text + i, (char[]){'\xf0', '\x9f', '\xa7', '\xb5'}, 4);
        usp_fxt_string string = {text, 40000};
        usp_fxt_arg args[USP_FXT_MAX_ARGS];
        for (size_t i = 0; i < USP_FXT_MAX_ARGS; i++)
            args[i] = (usp_fxt_arg){string, USP_FXT_STRING, {.s = string}};
        start_writing();
        assert_int_equal(WRITE(.category = string, .name = string, .args = args, .arg_count = 15),
                         0);
        start_reading(SIZE_MAX);

        const usp_fxt_record *record = usp_fxt_read(file.reader);
        size_t kept = record->name.size - 3;
        assert_in_range(record->name.size, USP_FXT_MAX_STRING - 3, USP_FXT_MAX_STRING);
        assert_int_equal(kept % 4, shift);
        assert_memory_equal(record->name.bytes, text, kept);
        assert_memory_equal(record->name.bytes + kept, CUT_MARK, 3);
        assert_same_string(record->args[14].value.s, record->name);
    }
}

TEST(a_large_blob_becomes_several)
{
    start_writing();
    assert_int_equal(WRITE(USP_FXT_BLOB, .data = {noise, 100001}), 0);
    start_reading(SIZE_MAX);
    size_t size = 0;
    for (const usp_fxt_record *piece; (piece = usp_fxt_read(file.reader)); size += piece->data.size)
        assert_memory_equal(piece->data.bytes, noise + size, piece->data.size);
    assert_int_equal(size, 100001);
}

TEST(what_the_format_cannot_say_is_refused_without_a_trace)
{
    usp_fxt_arg many[16] = {{{"x", 1}}};
    usp_fxt_arg huge = {.type = USP_FXT_BYTES, .value.s = {noise, 33000}};
    usp_fxt_arg wide = {.type = USP_FXT_INT32, .value.i = INT64_C(1) << 31};
    start_writing();
    assert_int_equal(WRITE(.args = many, .arg_count = 16), -E2BIG);
    assert_int_equal(WRITE(.args = &huge, .arg_count = 1), -EMSGSIZE);
    assert_int_equal(WRITE(.args = &wide, .arg_count = 1), -EINVAL);
    assert_int_equal(WRITE(USP_FXT_COUNTER, .args = many, .arg_count = 1), -EINVAL);
    assert_int_equal(WRITE(USP_FXT_COMPLETE, .time = 2, .end_time = 1), -EINVAL);
    assert_int_equal(WRITE(USP_FXT_CONTEXT_SWITCH, .kind = 6), -EINVAL);
    assert_int_equal(WRITE(USP_FXT_PROVIDER_SECTION, .id = 1), -EINVAL);
    assert_int_equal(WRITE(USP_FXT_TICK_RATE, .id = 0), -EINVAL);
    assert_int_equal(WRITE(USP_FXT_FLOW_END + 1), -EINVAL);
    start_reading(SIZE_MAX);
    assert_int_equal(file.size, 8);
}

TEST(encoded_records_must_stand_alone)
{
    const uint64_t instant[] = {4 | 5 << 4 | UINT64_C(0x8002) << 48, 9, 1, 2, 'h' | 'i' << 8};
    const uint64_t by_reference[] = {4 | 2 << 4 | 1 << 24, 9};
    const uint64_t string[] = {2 | 1 << 4 | 1 << 16};
    start_writing();
    assert_int_equal(usp_fxt_write_encoded(file.writer, instant, sizeof instant - 8), -EINVAL);
    assert_int_equal(usp_fxt_write_encoded(file.writer, by_reference, sizeof by_reference),
                     -EINVAL);
    assert_int_equal(usp_fxt_write_encoded(file.writer, string, sizeof string), -EINVAL);
    assert_int_equal(usp_fxt_write_encoded(file.writer, instant, sizeof instant), 0);
    start_reading(SIZE_MAX);
    assert_same_record(usp_fxt_read(file.reader),
                       &(usp_fxt_record){.time = 9, .pid = 1, .tid = 2, .name = {"hi", 2}});
    assert_int_equal(count_records(), 0);
}

TEST(old_context_switches_and_unknown_arguments_are_understood)
{
    const uint64_t old_switch[] = {8 | 6 << 4 | 3 << 16 | 2 << 24, 9, 1, 11, 1, 12};
    const uint64_t instant[] = {4 | 7 << 4 | 2 << 20, 9, 1, 2, 14 | 2 << 4, 0, 0 | 1 << 4};
    start_writing();
    assert_int_equal(usp_fxt_write_encoded(file.writer, old_switch, sizeof old_switch), 0);
    assert_int_equal(usp_fxt_write_encoded(file.writer, instant, sizeof instant), 0);
    start_reading(SIZE_MAX);
    assert_same_record(usp_fxt_read(file.reader),
                       &(usp_fxt_record){USP_FXT_CONTEXT_SWITCH, 2, 3, 9, .tid = 11, .id = 12});
    assert_int_equal(usp_fxt_read(file.reader)->arg_count, 1);
}

static int failing_sink(void *calls, const void *bytes UNUSED, size_t size UNUSED)
{
    ++*(int *)calls;
    return -ENOSPC;
}

TEST(a_failed_sink_is_never_called_again)
{
    int calls = 0;
    usp_fxt_writer *writer = usp_fxt_writer_new(failing_sink, &calls);
    assert_int_equal(usp_fxt_writer_flush(writer), -ENOSPC);
    assert_int_equal(usp_fxt_name_process(writer, 1, "late"), -ENOSPC);
    assert_int_equal(usp_fxt_writer_free(writer), -ENOSPC);
    assert_int_equal(calls, 1);
}

/* An endless file in which each new provider defines the last string slot. */
static ptrdiff_t greedy_source(void *count, void *buffer, size_t size UNUSED)
{
    uint64_t words[] = {0x0016547846040010, 1 << 4 | 1 << 16 | ++*(uint64_t *)count << 20,
                        2 | 1 << 4 | UINT64_C(0x7fff) << 16};
    memcpy(buffer, words, sizeof words);
    return sizeof words;
}

TEST(tables_are_held_to_a_budget)
{
    uint64_t providers = 0;
    usp_fxt_reader *reader = usp_fxt_reader_new(greedy_source, &providers);
    while (usp_fxt_read(reader)) {
    }
    assert_int_equal(usp_fxt_reader_error(reader), -EFBIG);
    assert_in_range(providers, 200, 600);
    usp_fxt_reader_free(reader);
}

int main(void)
{
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = any_word() >> 32;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_is_read),
        cmocka_unit_test(every_prefix_is_whole_or_cut_short),
        cmocka_unit_test(damage_is_survived_and_never_blamed_on_an_earlier_record),
        cmocka_unit_test(long_strings_are_cut_between_characters),
        cmocka_unit_test(a_large_blob_becomes_several),
        cmocka_unit_test(what_the_format_cannot_say_is_refused_without_a_trace),
        cmocka_unit_test(encoded_records_must_stand_alone),
        cmocka_unit_test(old_context_switches_and_unknown_arguments_are_understood),
        cmocka_unit_test(a_failed_sink_is_never_called_again),
        cmocka_unit_test(tables_are_held_to_a_budget),
    };
    return cmocka_run_group_tests(tests, NULL, close_file);
}
