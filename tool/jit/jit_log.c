#include "jit/jit_log.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/ranges.h"

#define LONGEST_WRITE (100 * MILLISECOND) /* from taking an entry's time to writing it */

enum {
    READ_SIZE = 256 << 10,
    MAX_READ_AT_ONCE = 1 << 30,
    MAX_WAITING = 65536, /* the oldest entries then take effect early, which can only cost names */
    MAX_HOLDINGS = 1 << 20,
};

struct entry {
    uint64_t earliest, latest; /* when it was written */
    uint64_t start;
    struct announced *function; /* NULL in a move */
    uint64_t moved_from;
};

/* Addresses that a function still holds. */
struct holding {
    struct range range;
    uint64_t origin; /* where the function starts */
    uint64_t since;
    struct announced *function;
    struct code *code; /* once a stack has needed it */
};

static void free_entry(void *element)
{
    struct entry *entry = element;
    g_clear_pointer(&entry->function, announced_unref);
    g_free(entry);
}

static void drop_code(struct holding *holding)
{
    if (holding->code)
        range_map_remove(holding->code);
    g_clear_pointer(&holding->code, code_unref);
}

static void free_holding(void *element)
{
    struct holding *holding = element;
    drop_code(holding);
    announced_unref(holding->function);
    g_free(holding);
}

bool jit_log_init(struct jit_log *jit_log, jit_log_parser *parse)
{
    if (!process_identify(source_process(&jit_log->source), &jit_log->identity))
        return false;
    jit_log->parse = parse;
    jit_log->fd = -1;
    jit_log->unparsed = g_byte_array_new();
    jit_log->holdings = range_tree_new(free_holding);
    return true;
}

void jit_log_close(struct source *source)
{
    struct jit_log *jit_log = (struct jit_log *)source;
    jit_log_use_file(jit_log, -1);
    g_byte_array_unref(jit_log->unparsed);
    g_queue_clear_full(&jit_log->queue, free_entry);
    g_tree_unref(jit_log->holdings);
}

static void rewind_file(struct jit_log *jit_log)
{
    jit_log->offset = 0;
    jit_log->is_refused = false;
    g_byte_array_set_size(jit_log->unparsed, 0);
}

void jit_log_use_file(struct jit_log *jit_log, int fd)
{
    if (jit_log->fd >= 0)
        close(jit_log->fd);
    jit_log->fd = fd;
    jit_log->source.map.context->has_jit_log |= fd >= 0;
    jit_log->seen = (struct stat){0};
    rewind_file(jit_log);
}

void jit_log_open_file(struct jit_log *jit_log, const char *path, bool may_be_held)
{
    const struct process *process = source_process(&jit_log->source);
    g_autofree char *name = g_path_get_basename(path);
    int fd = may_be_held ? process_open_held(process, &jit_log->identity, name) : -1;
    if (fd < 0)
        fd = process_open_own(process, &jit_log->identity, path);
    /* It may have changed its user since we last looked. */
    if (fd < 0 && errno == EPERM && process_identify(process, &jit_log->identity))
        fd = process_open_own(process, &jit_log->identity, path);
    if (fd >= 0)
        jit_log_use_file(jit_log, fd);
    else if (errno == EPERM)
        source_notice(&jit_log->source,
                      "ignored %s: it is not a regular file that belongs to the process's user",
                      path);
}

static bool read_tail(const struct jit_log *jit_log, uint8_t *tail)
{
    size_t size = MIN(jit_log->offset, sizeof jit_log->tail);
    memset(tail, 0, sizeof jit_log->tail);
    return pread(jit_log->fd, tail, size, (off_t)(jit_log->offset - size)) == (ssize_t)size;
}

static gboolean forget_code(void *key G_GNUC_UNUSED, void *holding, void *unused G_GNUC_UNUSED)
{
    drop_code(holding);
    return FALSE;
}

static void apply_oldest(struct jit_log *jit_log);

static void parse_up_to(struct jit_log *jit_log, uint64_t end)
{
    GByteArray *bytes = jit_log->unparsed;
    end = MIN(end, jit_log->offset + MAX_READ_AT_ONCE);
    for (ssize_t count = 1; jit_log->offset < end && count > 0 && !jit_log->is_refused;) {
        size_t kept = bytes->len, wanted = MIN(end - jit_log->offset, READ_SIZE);
        g_byte_array_set_size(bytes, kept + wanted);
        count = pread(jit_log->fd, bytes->data + kept, wanted, (off_t)jit_log->offset);
        g_byte_array_set_size(bytes, kept + MAX(count, 0));
        size_t parsed = jit_log->parse(jit_log, bytes->data, bytes->len, jit_log->offset - kept);
        g_byte_array_remove_range(bytes, 0, parsed);
        jit_log->offset += MAX(count, 0);
        while (jit_log->queue.length > MAX_WAITING)
            apply_oldest(jit_log);
    }
}

static void read_news(struct jit_log *jit_log, const struct stat *file)
{
    uint8_t tail[sizeof jit_log->tail];
    if (jit_log->offset > 0 &&
        (!read_tail(jit_log, tail) || memcmp(tail, jit_log->tail, sizeof tail) != 0))
        rewind_file(jit_log);
    if (identity_postdates(&jit_log->identity, file))
        jit_log->offset = file->st_size;
    parse_up_to(jit_log, file->st_size);
    read_tail(jit_log, jit_log->tail);
}

void jit_log_read(struct jit_log *jit_log)
{
    uint64_t started = clock_now();
    struct stat file;
    if (jit_log->fd < 0 || fstat(jit_log->fd, &file) != 0)
        return;
    jit_log->this_read = clock_now();
    bool was_buffered = jit_log->is_buffered;
    if (file.st_size != jit_log->seen.st_size ||
        (jit_log->offset < (uint64_t)file.st_size && !jit_log->is_refused) ||
        file.st_mtim.tv_nsec != jit_log->seen.st_mtim.tv_nsec) {
        read_news(jit_log, &file);
        jit_log->changed_at = started;
    }
    jit_log->seen = file;
    jit_log->previous_read = started;
    jit_log->is_buffered |=
        jit_log->unparsed->len > 0 && started > jit_log->changed_at + LONGEST_WRITE;
    if (jit_log->is_buffered && !was_buffered)
        g_tree_foreach(jit_log->holdings, forget_code, NULL);
}

/* A time is believed if it fits what we saw, since a writer may use a clock other than ours. */
static void enqueue(struct jit_log *jit_log, uint64_t time, struct entry entry)
{
    bool is_possible = time > jit_log->identity.started_at && time <= jit_log->this_read;
    bool is_late = is_possible && time + LONGEST_WRITE < jit_log->previous_read;
    jit_log->is_buffered |= is_late;
    entry.earliest = is_possible ? time : jit_log->previous_read;
    entry.latest = is_possible ? time : jit_log->this_read;
    g_queue_push_tail(&jit_log->queue, g_memdup2(&entry, sizeof entry));
}

void jit_log_load(struct jit_log *jit_log, uint64_t time, uint64_t start,
                  struct announced *function)
{
    enqueue(jit_log, time, (struct entry){.start = start, .function = function});
}

void jit_log_move(struct jit_log *jit_log, uint64_t time, uint64_t from, uint64_t to)
{
    enqueue(jit_log, time, (struct entry){.start = to, .moved_from = from});
}

static struct holding *holding_at(const struct jit_log *jit_log, uint64_t address)
{
    return range_tree_first(jit_log->holdings, (struct range){address, address + 1});
}

static void hold(struct jit_log *jit_log, struct holding holding, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    holding.range = (struct range){start, end};
    holding.code = NULL;
    module_ref(&holding.function->module);
    range_tree_insert(jit_log->holdings, g_memdup2(&holding, sizeof holding));
}

/* Others keep what lies outside the range: some runtimes announce a block and then its parts. */
static void vacate(struct jit_log *jit_log, struct range range)
{
    for (struct holding *old; (old = range_tree_first(jit_log->holdings, range));) {
        g_tree_steal(jit_log->holdings, GSIZE_TO_POINTER(old->range.end));
        hold(jit_log, *old, old->range.start, range.start);
        hold(jit_log, *old, range.end, old->range.end);
        free_holding(old);
    }
    sites_forget(jit_log->source.map.context->sites, range.start, range.end);
}

static void apply(struct jit_log *jit_log, struct entry *entry)
{
    if (!entry->function) {
        uint64_t from = entry->moved_from;
        const struct holding *moved = holding_at(jit_log, from);
        if (!moved || moved->origin != from)
            return;
        entry->function = (struct announced *)module_ref(&moved->function->module);
        vacate(jit_log, moved->range);
    }
    struct range range = {entry->start, entry->start + entry->function->size};
    if (range.start >= range.end || range.end > MAX_CODE_ADDRESS)
        return;
    const struct holding *old = range_tree_first(jit_log->holdings, range);
    bool is_repeat = old && old->origin == range.start && old->range.end == range.end &&
                     strcmp(old->function->text, entry->function->text) == 0;
    struct holding holding = {.origin = range.start, .function = entry->function};
    holding.since = is_repeat ? old->since : old ? entry->latest : entry->earliest;
    vacate(jit_log, range);
    if (g_tree_nnodes(jit_log->holdings) < MAX_HOLDINGS) {
        hold(jit_log, holding, range.start, range.end);
    } else if (!jit_log->has_overflowed) {
        jit_log->has_overflowed = true;
        source_notice(&jit_log->source, "a JIT has more than %d functions; the rest go unnamed",
                      MAX_HOLDINGS);
    }
}

static void apply_oldest(struct jit_log *jit_log)
{
    struct entry *entry = g_queue_pop_head(&jit_log->queue);
    apply(jit_log, entry);
    free_entry(entry);
}

void jit_log_advance(struct source *source)
{
    struct jit_log *jit_log = (struct jit_log *)source;
    for (struct entry *next; (next = g_queue_peek_head(&jit_log->queue)) &&
                             next->earliest <= source->map.context->time;)
        apply_oldest(jit_log);
}

/* A runtime may patch a function after announcing it, so a few bytes are allowed to differ. */
static bool is_still_there(const struct jit_log *jit_log, const struct holding *holding)
{
    const struct announced *function = holding->function;
    uint8_t bytes[FINGERPRINT_SIZE];
    size_t differences = 0, size = process_read(source_process(&jit_log->source), holding->origin,
                                                bytes, function->fingerprint_size);
    for (size_t i = 0; i < size; i++)
        differences += bytes[i] != function->fingerprint[i];
    return differences <= size / 4;
}

void jit_log_search(struct source *source, uint64_t address)
{
    struct jit_log *jit_log = (struct jit_log *)source;
    jit_log_advance(source);
    struct holding *holding = holding_at(jit_log, address);
    if (!holding || (holding->code && holding->code->is_broken) ||
        (jit_log->is_buffered && !is_still_there(jit_log, holding)))
        return;
    drop_code(holding);
    announced_interpret(holding->function, source->map.context->dialect);
    struct code *code = code_new(module_ref(&holding->function->module), LIFETIME_ANNOUNCED);
    code->bias = holding->origin;
    code->first_seen = holding->since;
    code_add_range(code, holding->range.start, holding->range.end);
    if (jit_log->is_buffered)
        code_fingerprint_start(code, source_process(source));
    range_map_add(&source->map, code);
    holding->code = code;
}
