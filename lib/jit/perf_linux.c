/*
 * The formats are in Linux's tools/perf/Documentation: jit-interface.txt and
 * jitdump-specification.txt.
 */
#include "jit/perf.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "jit/bytes.h"
#include "jit/machine.h"
#include "sys/clock.h"
#include "sys/environment.h"
#include "sys/image_linux.h"

enum {
    JITDUMP_MAGIC = 0x4a695444,
    JITDUMP_HEADER_SIZE = 40,
    RECORD_LOAD = 0,
    RECORD_LINES = 2,
};

struct file {
    bool is_open;
    int fd;
    struct usp_file_id id;
    uint64_t size;
};

static bool has_read_environment;
static struct file map, dump;

struct announcement {
    const usp_jit_function *function;
    uint64_t serial, time;
};

typedef void writer(struct usp_bytes *out, const struct announcement *announcement);

static void close_file(struct file *file)
{
    if (file->is_open)
        usp_sys_close_if_file(file->fd, file->id);
    file->is_open = false;
}

static void open_file(struct file *file, const char *path, int flags)
{
    *file =
        (struct file){.fd = usp_sys_open(path, flags | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0600)};
    file->is_open = file->fd >= 0 && usp_sys_identify(file->fd, &file->id) == 0;
}

/* In one piece, since other JITs in the process may be adding to the same map. */
static void append(struct file *file, writer *put, const struct announcement *announcement)
{
    if (!file->is_open)
        return;
    struct usp_bytes out = {0};
    put(&out, announcement);
    if (!(out = (struct usp_bytes){malloc(out.size)}).start)
        return;
    put(&out, announcement);
    if (!usp_sys_is_file(file->fd, file->id) ||
        usp_sys_write_at(file->fd, out.start, out.size, file->size) != 0)
        close_file(file);
    file->size += out.size;
    free(out.start);
}

static void put_map_line(struct usp_bytes *out, const struct announcement *announcement)
{
    const usp_jit_function *function = announcement->function;
    char range[40];
    usp_put(out, range,
            snprintf(range, sizeof range, "%" PRIxPTR " %zx ", (uintptr_t)function->code,
                     function->code_size));
    for (const char *at = function->name; *at; at++)
        usp_put_byte(out, *at == '\n' ? ' ' : *at);
    usp_put_byte(out, '\n');
}

static void put_dump_header(struct usp_bytes *out, const struct announcement *announcement)
{
    const uint32_t words[] = {JITDUMP_MAGIC, 1, JITDUMP_HEADER_SIZE, usp_jit_machine.elf_machine, 0,
                              usp_sys_pid()};
    usp_put(out, words, sizeof words);
    usp_put(out, (uint64_t[]){announcement->time, 0}, 16);
}

static void put_record(struct usp_bytes *out, uint32_t type, writer *put_body,
                       const struct announcement *announcement)
{
    struct usp_bytes body = {0};
    put_body(&body, announcement);
    usp_put(out, (uint32_t[]){type, 16 + body.size}, 8);
    usp_put_number(out, announcement->time, 8);
    put_body(out, announcement);
}

static void put_line(struct usp_bytes *out, const usp_jit_function *function, usp_jit_line line)
{
    usp_put_number(out, (uintptr_t)function->code + line.offset, 8);
    usp_put(out, (uint32_t[]){line.line, 0}, 8);
    usp_put_string(out, line.file);
}

static void put_lines(struct usp_bytes *out, const struct announcement *announcement)
{
    const usp_jit_function *function = announcement->function;
    usp_put(out, (uint64_t[]){(uintptr_t)function->code, function->line_count + 1}, 16);
    usp_jit_line line = {.file = ""};
    for (size_t i = 0; i < function->line_count; i++) {
        const usp_jit_line *next = &function->lines[i];
        line = (usp_jit_line){next->offset, next->line, next->file ? next->file : line.file};
        put_line(out, function, line);
    }
    /* perf ends its table at the last entry. */
    line.offset = function->code_size;
    put_line(out, function, line);
    usp_align(out);
}

static void put_load(struct usp_bytes *out, const struct announcement *announcement)
{
    const usp_jit_function *function = announcement->function;
    uint64_t start = (uintptr_t)function->code;
    usp_put(out, (uint32_t[]){usp_sys_pid(), usp_sys_tid()}, 8);
    usp_put(out, (uint64_t[]){start, start, function->code_size, announcement->serial}, 32);
    usp_put_string(out, function->name);
    usp_put(out, function->code, function->code_size);
}

/* No unwind table: perf would take it to lie just after the code, over the next function. */
static void put_records(struct usp_bytes *out, const struct announcement *announcement)
{
    if (announcement->function->line_count)
        put_record(out, RECORD_LINES, put_lines, announcement);
    put_record(out, RECORD_LOAD, put_load, announcement);
}

static void open_files(const struct announcement *first)
{
    const char *wanted = usp_sys_getenv("UNSPOOL_JIT_PERF"), *folder = usp_sys_getenv("JITDUMPDIR");
    char path[PATH_MAX];
    if (wanted && strstr(wanted, "map")) {
        snprintf(path, sizeof path, "/tmp/perf-%d.map", usp_sys_pid());
        open_file(&map, path, O_WRONLY | O_APPEND);
    }
    if (wanted && strstr(wanted, "jitdump") &&
        snprintf(path, sizeof path, "%s/jit-%d.dump", folder && *folder ? folder : "/tmp",
                 usp_sys_pid()) < (int)sizeof path) {
        open_file(&dump, path, O_RDWR | O_TRUNC);
        append(&dump, put_dump_header, first);
        /* perf learns of the file by seeing it mapped as code. */
        void *marker = NULL;
        if (dump.is_open)
            usp_sys_map(&marker, JITDUMP_HEADER_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump.fd,
                        0);
    }
}

void usp_perf_announce(const usp_jit_function *function, uint64_t serial)
{
    struct announcement announcement = {function, serial, usp_sys_now()};
    if (!has_read_environment)
        open_files(&announcement);
    has_read_environment = true;
    append(&map, put_map_line, &announcement);
    append(&dump, put_records, &announcement);
}

void usp_perf_forked(void)
{
    close_file(&map);
    close_file(&dump);
    has_read_environment = false;
}
