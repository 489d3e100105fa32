/* /tmp/perf-PID.map, in which a JIT lists its functions: names, but no times, lines or rules. */
#include "jit/perf_map.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "jit/jit_log.h"
#include "jit/sources.h"

/* Code that has no name also makes us look, so this is for a map that is written afterwards. */
#define SHORTEST_LOOK_INTERVAL (10 * MILLISECOND)
#define LONGEST_LOOK_INTERVAL (100 * MILLISECOND)

enum {
    MAX_LINE = 1 << 20,
    LOOKS_IN_AGE = 16,
};

struct perf_map {
    struct jit_log jit_log;
    uint64_t looked_at, look_further_at;
    bool is_in_long_line;
};

/* Whether there were any. */
static bool skip_blanks(struct cursor *line)
{
    size_t before = line->left;
    while (line->left && g_ascii_isspace(cursor_peek(line)))
        cursor_u8(line);
    return line->left < before;
}

static void skip_prefix(struct cursor *line, const char *prefix)
{
    size_t size = strlen(prefix);
    if (line->left > size && g_ascii_strncasecmp((const char *)line->at, prefix, size) == 0)
        cursor_take(line, size);
}

/* Reads a number and the blanks after it, of which there must be some. */
static bool read_number(struct cursor *line, uint64_t *number)
{
    skip_prefix(line, "0x");
    size_t before = line->left;
    for (*number = 0; g_ascii_isxdigit(cursor_peek(line)) && *number >> 60 == 0;)
        *number = *number << 4 | g_ascii_xdigit_value((char)cursor_u8(line));
    return line->left < before && skip_blanks(line);
}

size_t perf_map_parse(const uint8_t *bytes, size_t size, perf_map_visitor *visit, void *context)
{
    size_t done = 0;
    for (const uint8_t *end; done < size && (end = memchr(bytes + done, '\n', size - done));) {
        struct cursor line = cursor_of(bytes + done, end - bytes - done);
        done = end + 1 - bytes;
        while (line.left && g_ascii_isspace(line.at[line.left - 1]))
            line.left--;
        skip_prefix(&line, "\ufeff");
        skip_blanks(&line);
        uint64_t start, length;
        if (read_number(&line, &start) && read_number(&line, &length) && length > 0 &&
            start + length > start)
            visit(context, start, announced_new((const char *)line.at, line.left, length));
    }
    return done;
}

static void load(void *jit_log, uint64_t start, struct announced *function)
{
    jit_log_load(jit_log, UNDATED, start, function);
}

/* Only the first line can be too long, since the JIT log reads less than that at a time. */
static size_t parse(struct jit_log *jit_log, const uint8_t *bytes, size_t size, uint64_t offset)
{
    struct perf_map *self = (struct perf_map *)jit_log;
    const uint8_t *end = size ? memchr(bytes, '\n', size) : NULL;
    size_t first_line = end ? (size_t)(end + 1 - bytes) : size;
    bool was_in_long_line = self->is_in_long_line && offset > 0;
    if (first_line > MAX_LINE && !was_in_long_line)
        source_notice(&jit_log->source, "ignored a line of over 1 MB in a perf map");
    size_t skipped = first_line > MAX_LINE || was_in_long_line ? first_line : 0;
    self->is_in_long_line = (skipped || was_in_long_line) && !end;
    return skipped == size
               ? size
               : skipped + perf_map_parse(bytes + skipped, size - skipped, load, jit_log);
}

/*
 * A runtime can be told to put its map elsewhere than /tmp. It then has it open, but a process may
 * have many descriptors, so those are searched only each time that its age doubles.
 */
static void look_for_file(struct perf_map *self, uint64_t now)
{
    g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", self->jit_log.identity.inner_pid);
    bool looks_further = self->jit_log.fd < 0 && now > self->look_further_at;
    jit_log_open_file(&self->jit_log, path, looks_further);
    self->looked_at = now;
    if (looks_further)
        self->look_further_at = now + (now - self->jit_log.identity.started_at);
}

static void poll_map(struct source *source)
{
    struct perf_map *self = (struct perf_map *)source;
    uint64_t now = clock_now();
    uint64_t age = self->jit_log.fd < 0 ? now - self->jit_log.identity.started_at : 0;
    uint64_t interval = CLAMP(age / LOOKS_IN_AGE, SHORTEST_LOOK_INTERVAL, LONGEST_LOOK_INTERVAL);
    /* One that has lost its name may have been replaced. */
    if (self->jit_log.seen.st_nlink == 0 && now > self->looked_at + interval)
        look_for_file(self, now);
    jit_log_read(&self->jit_log);
}

static void search_map(struct source *source, uint64_t address)
{
    struct perf_map *self = (struct perf_map *)source;
    if (self->jit_log.fd < 0) {
        look_for_file(self, clock_now());
        jit_log_read(&self->jit_log);
    }
    jit_log_search(source, address);
}

static bool open_map(struct source *source)
{
    return jit_log_init((struct jit_log *)source, parse);
}

const struct source_type perf_map_source = {
    .size = sizeof(struct perf_map),
    .rank = RANK_LOG,
    .open = open_map,
    .poll = poll_map,
    .search = search_map,
    .close = jit_log_close,
    .advance = jit_log_advance,
    .is_process_wide = true,
};
