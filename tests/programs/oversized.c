/*
 * oversized WAY SIZE
 *
 * Runs two functions in turn. `sound` is described as it should be. `suspect` has a description
 * that is SIZE large in some WAY: see `ways`. Each calls a leaf of its own.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "jit_kit.h"
#include "spinning.h"

enum {
    PAGE = 4096,
    NOWHERE = 0x10000000, /* for functions that never run */
};

typedef void caller(void (*leaf)(void));

void __register_frame(void *table);
/* In oversized_x86_64.S. */
caller looping_rule, stacking_rule, long_function, huge_function, many_calls;

static struct jit_function sound, suspect;
static caller *native; /* which takes the place of `suspect` */

static FRAME void leaf_of_sound(void)
{
    SPIN();
}

static FRAME void leaf_of_suspect(void)
{
    for (int i = 0; i < (native ? 200 : 1); i++)
        SPIN();
}

static void *zeroes(size_t size, int protection)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE | protection,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    return memory;
}

static void generate(struct jit_function *function, const char *name, void (*leaf)(void))
{
    jit_begin(function, name, zeroes(PAGE, PROT_EXEC), 24);
    jit_emit_call(function, leaf);
    jit_end(function);
}

/* It comes after SIZE other entries of the list. */
static void crowd_list(size_t size)
{
    jit_tell_debugger(&suspect, false);
    jit_tell_debugger(&sound, false);
    struct jit_code_entry *others = zeroes(size * sizeof *others, 0);
    for (size_t i = 0; i < size; i++)
        others[i] = (struct jit_code_entry){i + 1 < size ? &others[i + 1] : &suspect.entry,
                                            i > 0 ? &others[i - 1] : &sound.entry};
    suspect.entry.previous = &others[size - 1];
    sound.entry.next = others;
}

/* In a long list, an older entry has been left in place for the same code. */
static void leave_old_entry(size_t size)
{
    static struct jit_function old;
    old = suspect;
    old.name = "old";
    jit_tell_debugger(&old, false);
    crowd_list(size);
}

static void close_list_in_a_ring(size_t size)
{
    crowd_list(size);
    suspect.entry.next = &sound.entry;
}

static void pad_object(size_t size)
{
    jit_tell_debugger(&suspect, false);
    suspect.entry.object = memcpy(zeroes(size, 0), suspect.object, sizeof suspect.object);
    suspect.entry.size = size;
    jit_tell_debugger(&sound, false);
}

static void pad_object_in_long_list(size_t size)
{
    crowd_list(10000);
    suspect.entry.object = memcpy(zeroes(size, 0), suspect.object, sizeof suspect.object);
    suspect.entry.size = size;
}

/* Its table starts with a CIE that nothing uses. */
static void pad_table(size_t size)
{
    uint8_t *table = zeroes(size + sizeof suspect.eh_frame, 0);
    memcpy(table, suspect.eh_frame, JIT_FDE_OFFSET);
    memcpy(table, &(uint32_t){size - sizeof(uint32_t)}, sizeof(uint32_t));
    memcpy(table + size, suspect.eh_frame, sizeof suspect.eh_frame);
    __register_frame(table);
    jit_tell_debugger(&sound, false);
}

static FILE *create(const char *prefix, const char *suffix)
{
    char path[64];
    snprintf(path, sizeof path, "%s-%d.%s", prefix, getpid(), suffix);
    return fopen(path, "w+");
}

static void list_in_map(FILE *map, const struct jit_function *function)
{
    fprintf(map, "%p %zx %s\n", function->code, function->size, function->name);
    fflush(map);
}

static void pad_line(size_t size)
{
    FILE *map = create("perf", "map");
    fprintf(map, "%*s", (int)size, "");
    list_in_map(map, &suspect);
    list_in_map(map, &sound);
}

static void crowd_map_by(size_t size, size_t places)
{
    FILE *map = create("perf", "map");
    list_in_map(map, &sound);
    for (size_t i = 0; i < size; i++)
        fprintf(map, "%zx 10 f\n", NOWHERE + i % places * 16);
    list_in_map(map, &suspect);
}

static void crowd_map(size_t size)
{
    crowd_map_by(size, size);
}

static void lengthen_map(size_t size)
{
    crowd_map_by(size, 100);
}

static void list_in_dump(FILE *dump, const struct jit_function *function)
{
    char name[16] = "";
    snprintf(name, sizeof name, "%s", function->name);
    uint64_t code = (uintptr_t)function->code, size = 56 + sizeof name + function->size;
    fwrite((uint64_t[]){size << 32, 0, 0, code, code, function->size, 0}, 56, 1, dump);
    fwrite(name, sizeof name, 1, dump);
    fwrite(function->code, function->size, 1, dump);
}

/* It comes after a record of an unknown type. */
static void pad_dump(size_t size)
{
    FILE *dump = create("jit", "dump");
    fwrite((uint32_t[10]){0x4A695444, 1, 40, 62, 0, getpid()}, 4, 10, dump);
    list_in_dump(dump, &sound);
    fwrite((uint32_t[4]){99, size}, 4, 4, dump);
    fseek(dump, (long)size - 16, SEEK_CUR);
    list_in_dump(dump, &suspect);
    fflush(dump);
    if (mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        abort();
}

static const struct way {
    const char *name;
    void (*describe)(size_t size);
    caller *native;
} ways[] = {
    {"list", crowd_list},
    {"old_entry", leave_old_entry},
    {"late_object", pad_object_in_long_list},
    {"ring", close_list_in_a_ring},
    {"object", pad_object},
    {"table", pad_table},
    {"line", pad_line},
    {"functions", crowd_map},
    {"history", lengthen_map},
    {"record", pad_dump},
    {"looping_rule", .native = looping_rule},
    {"stacking_rule", .native = stacking_rule},
    {"long_function", .native = long_function},
    {"huge_function", .native = huge_function},
    {"many_calls", .native = many_calls},
};

int main(int argc, char **argv)
{
    const struct way *way = ways, *end = ways + sizeof ways / sizeof *ways;
    while (argc == 3 && way < end && strcmp(way->name, argv[1]) != 0)
        way++;
    if (argc != 3 || way == end)
        return EXIT_FAILURE;
    generate(&sound, "sound", leaf_of_sound);
    generate(&suspect, "suspect", leaf_of_suspect);
    if ((native = way->native))
        jit_tell_debugger(&sound, false);
    else
        way->describe(strtoul(argv[2], NULL, 10));
    puts("ready");
    fflush(stdout);
    while (has_time_left(60)) {
        for (int i = 0; i < (native ? 200 : 1); i++)
            ((void (*)(void))sound.code)();
        (native ? native : (caller *)suspect.code)(leaf_of_suspect);
    }
}
