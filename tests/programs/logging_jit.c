/*
 * A JIT that announces its code in a perf map or a jitdump, and keeps it in a memfd.
 *
 * Two functions, "first one" and "second one", take turns at one address. Each is only ever called
 * by its own C function, so a name from the wrong moment shows.
 *
 * usage: logging_jit FORMAT FILE SECONDS, where FILE has %d for the process's id
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <x86intrin.h>

#include "spinning.h"

enum {
    PAGE = 4096,
    ELSEWHERE = 256,
    CALLS_PER_TURN = 400,
    LOAD = 0,
    MOVE = 1,
    LINES = 2,
    UNWINDING = 4,
};

/* sub $24,%rsp; call *%rdi; add $24,%rsp; ret. The second has a frame of 40 bytes. */
static const uint8_t bodies[2][16] = {
    {0x48, 0x83, 0xec, 24, 0xff, 0xd7, 0x48, 0x83, 0xc4, 24, 0xc3, 0x90, 0x90, 0x90, 0x90, 0x90},
    {0x48, 0x83, 0xec, 40, 0xff, 0xd7, 0x48, 0x83, 0xc4, 40, 0xc3, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc},
};
static const char names[2][12] = {"first one", "second one"};

static const char *format;
static FILE *file;
static uint8_t *code;

static bool is(const char *wanted)
{
    return strcmp(format, wanted) == 0;
}

static void put_record(uint32_t type, const void *body, uint32_t size)
{
    struct timespec now;
    clock_gettime(is("jitdump-realtime") ? CLOCK_REALTIME : CLOCK_MONOTONIC, &now);
    uint64_t time = is("jitdump-cycles") ? __rdtsc() : now.tv_sec * 1000000000ULL + now.tv_nsec;
    fwrite((uint64_t[]){type | (uint64_t)(size + 16) << 32, time}, 8, 2, file);
    fwrite(body, size, 1, file);
}

static void put_details(int which, uint64_t address)
{
    struct {
        uint64_t start, count, address;
        uint32_t line, column;
        char file[8];
    } lines = {address, 1, address, 10 + which, 0, "toy.src"};
    put_record(LINES, &lines, sizeof lines);

    /* A CIE, and an FDE that starts 44 bytes before its own address field. */
    struct {
        uint64_t size, header_size, mapped_size;
        uint8_t table[48];
    } unwinding = {48, 0, 0,
                   "\x10\0\0\0\0\0\0\0\1zR\0\1\x78\x10\1\x1b\x0c\7\x08"
                   "\x18\0\0\0\x18\0\0\0\xd4\xff\xff\xff\x10\0\0\0\0\x90\1\x44\x0e?\x46\x0e\x08"};
    *(uint8_t *)memchr(unwinding.table, '?', sizeof unwinding.table) = bodies[which][3] + 8;
    put_record(UNWINDING, &unwinding, sizeof unwinding);
}

static void announce(int which, uint8_t *place)
{
    uint64_t address = (uint64_t)place;
    memcpy(place, bodies[which], sizeof bodies[which]);
    if (is("map")) {
        fprintf(file, "not a line\n%s%lx 10 %s\n", which ? "0x" : "", address, names[which]);
    } else {
        struct {
            uint64_t ids, mapped_at, start, size, index;
            char name[sizeof *names], body[sizeof *bodies];
        } __attribute__((packed)) load = {0, address, address, sizeof load.body};
        memcpy(load.name, names[which], sizeof load.name);
        memcpy(load.body, place, sizeof load.body);
        put_details(which, address);
        put_record(LOAD, &load, sizeof load);
    }
    fflush(file);
}

static void install(int which)
{
    if (!is("jitdump-moves")) {
        announce(which, code);
        return;
    }
    announce(which, code + ELSEWHERE);
    memcpy(code, code + ELSEWHERE, sizeof *bodies);
    uint64_t to = (uint64_t)code, move[] = {0, to, to + ELSEWHERE, to, sizeof *bodies, 0};
    put_record(MOVE, move, sizeof move);
    fflush(file);
}

static FRAME void leaf(void)
{
    SPIN();
}

#define CALLER(name)                                           \
    static FRAME void name(void)                               \
    {                                                          \
        for (int call = 0; call < CALLS_PER_TURN; call++)      \
            ((void (*)(void (*)(void)))(uintptr_t)code)(leaf); \
    }

CALLER(call_first)
CALLER(call_second)

static bool create_file(const char *pattern)
{
    const char *mark = strstr(pattern, "%d");
    char path[PAGE];
    snprintf(path, sizeof path, "%.*s%d%s", (int)(mark - pattern), pattern, getpid(), mark + 2);
    file = fopen(path, "w+");
    if (!file || is("map"))
        return file;
    fwrite((uint32_t[10]){0x4A695444, 1, 40, 62, 0, getpid(), [8] = is("jitdump-cycles")}, 4, 10,
           file);
    fflush(file);
    return mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) != MAP_FAILED;
}

int main(int argc, char **argv)
{
    int memory = memfd_create("code", 0);
    format = argv[1];
    if (argc != 4 || !strstr(argv[2], "%d") || ftruncate(memory, PAGE) || !create_file(argv[2]))
        return 1;
    code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_SHARED, memory, 0);
    for (double seconds = strtod(argv[3], NULL); has_time_left(seconds);) {
        install(0);
        call_first();
        install(1);
        call_second();
    }
}
