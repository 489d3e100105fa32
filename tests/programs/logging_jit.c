/*
 * A JIT that announces its code in a perf map or a jitdump, and keeps it in a memfd.
 *
 * Two functions, "first one" and "second one", take turns at one address. Each is only ever called
 * by its own C function, so a name from the wrong moment shows.
 *
 * usage: logging_jit FORMAT FILE SECONDS [SCENE], where FILE has %d for the process's id
 *
 * With a scene it announces the first and forks. The child prints its id, and runs it. Meanwhile:
 *   waits       the parent waits
 *   closes      the same, but it had closed the file
 *   nests       the same, but its map had first announced the whole page
 *   generations the same, with another process between them
 *   exits       the parent exits
 *   replaces    the parent announces the second, in its own memory
 *   shares      the same, in memory that they share, and the child runs that
 *   own         halfway, the child announces the second in a file of its own
 *   writes      the same, but at once and in the parent's file
 *   silent      the same, halfway and with no announcement
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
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

static const char *format, *scene = "";
static FILE *file;
static uint8_t *code;

static bool is(const char *wanted)
{
    return strcmp(format, wanted) == 0;
}

static bool is_scene(const char *wanted)
{
    return strcmp(scene, wanted) == 0;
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

static void run_until(double seconds, void (*caller)(void))
{
    while (has_time_left(seconds))
        caller();
}

static void be_child(const char *pattern, double seconds)
{
    if (is_scene("writes"))
        install(1);
    printf("%d\n", getpid());
    fflush(stdout);
    run_until(seconds / 2, is_scene("writes") || is_scene("shares") ? call_second : call_first);
    if (is_scene("own") && create_file(is("map") ? "/tmp/perf-%d.map" : pattern))
        install(1);
    else if (is_scene("silent"))
        memcpy(code, bodies[1], sizeof *bodies);
    run_until(seconds, memcmp(code, bodies[0], sizeof *bodies) ? call_second : call_first);
}

static void play_scene(const char *pattern, double seconds)
{
    int ready[2];
    if (is_scene("nests") && is("map"))
        fprintf(file, "%p %x page\n", (void *)code, PAGE);
    install(0);
    if (is_scene("closes"))
        fclose(file);
    if (is_scene("generations") && fork() > 0) {
        wait(NULL);
        return;
    }
    if (pipe(ready) != 0)
        return;
    pid_t child = fork();
    if (child > 0 && (is_scene("replaces") || is_scene("shares")))
        install(1);
    close(ready[1]);
    if (child == 0 && read(ready[0], &(char){0}, 1) == 0)
        be_child(pattern, seconds);
    else if (!is_scene("exits"))
        wait(NULL);
}

int main(int argc, char **argv)
{
    int memory = memfd_create("code", 0);
    if (argc < 4)
        return 1;
    format = argv[1];
    scene = argv[4] ?: "";
    if (!strstr(argv[2], "%d") || ftruncate(memory, PAGE) || !create_file(argv[2]))
        return 1;
    int sharing = !*scene || is_scene("shares") ? MAP_SHARED : MAP_PRIVATE;
    code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, sharing, memory, 0);
    double seconds = strtod(argv[3], NULL);
    if (*scene)
        play_scene(argv[2], seconds);
    while (!*scene && has_time_left(seconds)) {
        install(0);
        call_first();
        install(1);
        call_second();
    }
}
