/*
 * Shares nothing with the library: fields are read by their offsets in the kernel's structures. It
 * is stricter than the kernel wherever the kernel would accept an image and then misbehave.
 */
#include "strict_dof.h"

#include <stdbool.h>
#include <string.h>

#include "check.h"

struct span {
    const uint8_t *bytes;
    uint64_t size;
};

static struct span part(struct span whole, uint64_t offset, uint64_t size)
{
    CHECK(offset <= whole.size && size <= whole.size - offset);
    return (struct span){whole.bytes + offset, size};
}

static uint64_t number(struct span whole, uint64_t offset, int size)
{
    uint64_t value = 0;
    memcpy(&value, part(whole, offset, size).bytes, size);
    return value;
}

static const char *string(struct span table, uint64_t index, size_t room)
{
    const char *text = (const char *)part(table, index, 1).bytes;
    CHECK(strlen(text) < room);
    return text;
}

size_t dof_size(const void *image)
{
    uint64_t size = number((struct span){image, 64}, 40, 8);
    CHECK(size >= 64 && size < 512 * 1024);
    return size;
}

static struct span section_header(struct span image, uint64_t index)
{
    CHECK(index < number(image, 28, 4));
    return part(image, number(image, 32, 8) + index * 32, 32);
}

static struct span section(struct span image, uint64_t index, unsigned type, unsigned alignment,
                           unsigned entry_size)
{
    struct span header = section_header(image, index);
    uint64_t offset = number(header, 16, 8), size = number(header, 24, 8);
    CHECK(number(header, 0, 4) == type);
    CHECK(number(header, 4, 4) == alignment && offset % alignment == 0);
    CHECK(number(header, 8, 4) == 1); /* loadable */
    CHECK(number(header, 12, 4) == entry_size && (!entry_size || size % entry_size == 0));
    return part(image, offset, size);
}

static void check_header(struct span image)
{
    static const uint8_t identification[16] = {0x7f, 'D', 'O', 'F', 2, 1, 3, 2, 8, 8};
    CHECK(memcmp(image.bytes, identification, sizeof identification) == 0);
    CHECK(number(image, 16, 4) == 0);  /* flags */
    CHECK(number(image, 20, 4) == 64); /* the header's size */
    CHECK(number(image, 24, 4) == 32); /* a section header's */
    CHECK(number(image, 32, 8) >= 64 && number(image, 32, 8) % 8 == 0);
    CHECK(number(image, 48, 8) == image.size && number(image, 56, 8) == 0);
}

static void check_no_overlap(struct span image)
{
    static bool used[512 * 1024];
    uint64_t sections = number(image, 28, 4), table = number(image, 32, 8);
    memset(used, false, image.size);
    memset(used, true, 64);
    memset(used + table, true, part(image, table, sections * 32).size);
    for (uint64_t i = 0; i < sections; i++) {
        struct span header = section_header(image, i);
        uint64_t offset = number(header, 16, 8);
        uint64_t size = part(image, offset, number(header, 24, 8)).size;
        CHECK(!memchr(used + offset, true, size));
        memset(used + offset, true, size);
    }
}

struct tables {
    struct span strings, map, fire, enabled;
};

static struct dof_probe read_probe(struct span entry, const struct tables *tables)
{
    struct dof_probe probe = {
        .function = string(tables->strings, number(entry, 8, 4), 128),
        .name = string(tables->strings, number(entry, 12, 4), 64),
        .types = string(tables->strings, number(entry, 16, 4), 128),
        .count = number(entry, 32, 1),
        .fire = number(tables->fire, 4 * number(entry, 28, 4), 4),
        .enabled = number(tables->enabled, 4 * number(entry, 36, 4), 4),
    };
    CHECK(*probe.name && number(entry, 42, 6) == 0);
    CHECK(number(entry, 34, 2) == 1 && number(entry, 40, 2) == 1); /* one site of each kind */

    /* Scripts see only the translated arguments, so those must be the native ones. */
    CHECK(number(entry, 33, 1) == probe.count);
    uint64_t native = number(entry, 16, 4), translated = number(entry, 20, 4);
    struct span map = part(tables->map, number(entry, 24, 4), probe.count);
    for (unsigned i = 0; i < probe.count; i++) {
        const char *type = string(tables->strings, native, 128);
        CHECK(*type && strcmp(type, string(tables->strings, translated, 128)) == 0);
        CHECK(map.bytes[i] == i);
        native += strlen(type) + 1;
        translated += strlen(type) + 1;
    }
    return probe;
}

static void read_provider(struct span image, struct span entry, void (*provider)(const char *),
                          void (*probe)(const struct dof_probe *))
{
    CHECK(entry.size == 44);
    CHECK(number(entry, 40, 4) != 0); /* which would mean that there are no is-enabled sites */
    struct tables tables = {
        .strings = section(image, number(entry, 0, 4), 8, 1, 0),
        .map = section(image, number(entry, 8, 4), 17, 1, 1),
        .fire = section(image, number(entry, 12, 4), 18, 4, 4),
        .enabled = section(image, number(entry, 40, 4), 26, 4, 4),
    };
    CHECK(number(tables.strings, 0, 1) == 0);
    CHECK(number(tables.strings, tables.strings.size - 1, 1) == 0);
    for (int at = 20; at < 40; at += 4)
        CHECK(number(entry, at, 1) == 0 && number(entry, at + 1, 1) <= 5 &&
              number(entry, at + 2, 1) <= 7 && number(entry, at + 3, 1) <= 7);

    const char *name = string(tables.strings, number(entry, 16, 4), 64 - 10);
    CHECK(*name && strcmp(name, "pid") != 0 && strcmp(name, "objc") != 0 &&
          strcmp(name, "oneshot") != 0);
    provider(name);

    struct span probes = section(image, number(entry, 4, 4), 16, 8, 48);
    CHECK(probes.size > 0);
    for (uint64_t at = 0; at < probes.size; at += 48) {
        struct dof_probe found = read_probe(part(probes, at, 48), &tables);
        found.provider = name;
        probe(&found);
    }
}

void dof_read(const void *bytes, void (*provider)(const char *name),
              void (*probe)(const struct dof_probe *))
{
    struct span image = {bytes, dof_size(bytes)};
    check_header(image);
    check_no_overlap(image);
    unsigned providers = 0;
    for (uint64_t i = 0; i < number(image, 28, 4); i++) {
        if (number(section_header(image, i), 0, 4) != 15)
            continue;
        read_provider(image, section(image, i, 15, 4, 0), provider, probe);
        providers++;
    }
    CHECK(providers > 0);
}
