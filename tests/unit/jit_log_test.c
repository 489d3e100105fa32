/* The parsers of perf maps and jitdumps, and the way to a process's folders. */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jit/jitdump_format.h"
#include "jit/parsed_log.h"
#include "jit/perf_map.h"
#include "process/root.h"
#include "unit.h"

static void describe(void *text, uint64_t start, struct announced *function)
{
    g_string_append_printf(text, "%lx+%lx=%s;", start, function->size, function->text);
    for (guint i = 0; function->lines && i < function->lines->len; i++) {
        struct announced_line line = g_array_index(function->lines, struct announced_line, i);
        g_string_append_printf(text, "%lx@%s:%u;", line.offset, line.file, line.line);
    }
    announced_unref(function);
}

TEST(a_perf_map_skips_bad_lines_and_waits_for_a_whole_one)
{
    const char *map = "\ufeff10 a plain\n0x20 0XB with  spaces \r\n\n30 4\nzz 1 bad\n40 0 empty\n"
                      "ffffffffffffffff 2 wraps\n10000000000000000 1 long\n\t50\t1\ttabs\n60 1 hal";
    g_autoptr(GString) text = g_string_new(NULL);
    size_t parsed = perf_map_parse((const uint8_t *)map, strlen(map), describe, text);
    assert_string_equal(text->str, "10+a=plain;20+b=with  spaces;50+1=tabs;");
    assert_string_equal(map + parsed, "60 1 hal");
}

static void describe_load(void *text, uint64_t time, uint64_t start, struct announced *function)
{
    g_string_append_printf(text, "%lu:", time);
    describe(text, start, function);
}

static void describe_move(void *text, uint64_t time, uint64_t from, uint64_t to)
{
    g_string_append_printf(text, "%lu:%lx>%lx;", time, from, to);
}

static const struct jitdump_visitor visitor = {describe_load, describe_move};

static void add_record(GByteArray *file, uint32_t type, const void *body, uint32_t size)
{
    g_byte_array_append(file, (const uint8_t *)(uint32_t[]){type, size + 16, 7, 0}, 16);
    g_byte_array_append(file, body, size);
}

/* Its lines are as V8 writes them: 0x40 too far on, and with 0xff for a file that is repeated. */
static GByteArray *make_jitdump(void)
{
    struct __attribute__((packed)) line {
        uint64_t address;
        uint32_t line, column;
        char file[2];
    };
    struct __attribute__((packed)) {
        uint64_t start, count;
        struct line lines[2];
    } lines = {0x100, 2, {{0x140, 3, 0, "a"}, {0x148, 4, 0, "\xff"}}};
    GByteArray *file = g_byte_array_new();
    g_byte_array_append(file, (const uint8_t *)(uint32_t[10]){0x4A695444, 1, 40}, 40);
    add_record(file, 2, &lines, sizeof lines);
    add_record(file, 99, "unknown", 7);
    add_record(file, 0, (uint64_t[]){0, 0x100, 0x100, 0x10, 1, 'f'}, 48);
    add_record(file, 1, (uint64_t[]){0, 0x200, 0x100, 0x200, 0x10, 1}, 48);
    return file;
}

#define JITDUMP_SAYS "7:100+10=f;0@a:3;8@a:4;7:100>200;"

TEST(a_jitdump_reads_the_same_wherever_it_is_cut)
{
    g_autoptr(GByteArray) file = make_jitdump();
    for (size_t cut = 0; cut <= file->len; cut++) {
        struct jitdump_parser parser = {0};
        g_autoptr(GString) text = g_string_new(NULL);
        size_t done = jitdump_parse(&parser, file->data, cut, &visitor, text);
        done += jitdump_parse(&parser, file->data + done, file->len - done, &visitor, text);
        assert_int_equal(done, file->len);
        assert_string_equal(text->str, JITDUMP_SAYS);
        jitdump_parser_clear(&parser);
    }
}

TEST(a_jitdump_that_ends_badly_keeps_what_came_before)
{
    g_autoptr(GByteArray) file = make_jitdump();
    g_byte_array_append(file, (const uint8_t[64]){0}, 64);
    struct jitdump_parser parser = {0};
    g_autoptr(GString) text = g_string_new(NULL);
    jitdump_parse(&parser, file->data, file->len, &visitor, text);
    assert_string_equal(text->str, JITDUMP_SAYS);
    assert_non_null(parser.problem);
    jitdump_parser_clear(&parser);
}

TEST(links_to_folders_are_read_as_text_and_end_somewhere)
{
    const struct process self = {getpid(), getpid()};
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *link = g_build_filename(folder, "link", NULL);
    const char *targets[] = {"../../../../../../../..", "link"};
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        assert_int_equal(symlink(targets[i], link), 0);
        int fd = process_open_folder(&self, link);
        struct stat found, root;
        assert_int_equal(stat("/", &root), 0);
        assert_true(i == 0 ? fstat(fd, &found) == 0 && found.st_ino == root.st_ino : fd < 0);
        close(fd);
        unlink(link);
    }
    rmdir(folder);
}

static struct parsed_log *read_as_child(GData **common, int fd)
{
    struct parsed_log *log = parsed_log_open(common, dup(fd), false);
    parsed_log_read(log);
    return log;
}

static const char *first_name(const struct parsed_log *log)
{
    return g_array_index(log->claims, struct claim, 0).function->text;
}

TEST(children_share_a_forebears_map_until_it_is_written_anew)
{
    GData *common = NULL;
    int fd = memfd_create("map", 0);
    dprintf(fd, "10 8 old\n");
    struct parsed_log *first = read_as_child(&common, fd);
    const char *name = first_name(first);
    parsed_log_close(&common, first);
    dprintf(fd, "20 8 more\n");
    struct parsed_log *second = read_as_child(&common, fd), *third = read_as_child(&common, fd);
    assert_ptr_equal(second, third);
    assert_ptr_equal(first_name(second), name);
    assert_int_equal(second->claims->len, 2);

    lseek(fd, 0, SEEK_SET);
    dprintf(fd, "10 8 new\n20 8 more\n30 8 last\n");
    parsed_log_read(second);
    struct parsed_log *stranger = read_as_child(&common, fd);
    assert_string_equal(first_name(stranger), "new");
    assert_true(second->is_refused && !stranger->is_refused);
    g_datalist_clear(&common);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_perf_map_skips_bad_lines_and_waits_for_a_whole_one),
        cmocka_unit_test(a_jitdump_reads_the_same_wherever_it_is_cut),
        cmocka_unit_test(a_jitdump_that_ends_badly_keeps_what_came_before),
        cmocka_unit_test(links_to_folders_are_read_as_text_and_end_somewhere),
        cmocka_unit_test(children_share_a_forebears_map_until_it_is_written_anew),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
