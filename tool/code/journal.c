#include "code/journal.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "code/ranges.h"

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
        layer_remove(holding->code);
    g_clear_pointer(&holding->code, code_unref);
}

static void free_holding(void *element)
{
    struct holding *holding = element;
    drop_code(holding);
    announced_unref(holding->function);
    g_free(holding);
}

bool journal_init(struct journal *journal, journal_parser *parse)
{
    if (!process_identify(source_process(&journal->source), &journal->identity))
        return false;
    journal->parse = parse;
    journal->fd = -1;
    journal->unparsed = g_byte_array_new();
    journal->holdings = range_tree_new(free_holding);
    return true;
}

void journal_close(struct source *source)
{
    struct journal *journal = (struct journal *)source;
    journal_use_file(journal, -1);
    g_byte_array_unref(journal->unparsed);
    g_queue_clear_full(&journal->queue, free_entry);
    g_tree_unref(journal->holdings);
}

static void rewind_file(struct journal *journal)
{
    journal->offset = 0;
    journal->is_refused = false;
    g_byte_array_set_size(journal->unparsed, 0);
}

void journal_use_file(struct journal *journal, int fd)
{
    if (journal->fd >= 0)
        close(journal->fd);
    journal->fd = fd;
    journal->source.layer.space->has_journal |= fd >= 0;
    journal->seen = (struct stat){0};
    rewind_file(journal);
}

void journal_open_file(struct journal *journal, const char *path, bool may_be_held)
{
    const struct process *process = source_process(&journal->source);
    g_autofree char *name = g_path_get_basename(path);
    int fd = may_be_held ? process_open_held(process, &journal->identity, name) : -1;
    if (fd < 0)
        fd = process_open_own(process, &journal->identity, path);
    /* It may have changed its user since we last looked. */
    if (fd < 0 && errno == EPERM && process_identify(process, &journal->identity))
        fd = process_open_own(process, &journal->identity, path);
    if (fd >= 0)
        journal_use_file(journal, fd);
    else if (errno == EPERM)
        source_notice(&journal->source,
                      "ignored %s: it is not a regular file that belongs to the process's user",
                      path);
}

static bool read_tail(const struct journal *journal, uint8_t *tail)
{
    size_t size = MIN(journal->offset, sizeof journal->tail);
    memset(tail, 0, sizeof journal->tail);
    return pread(journal->fd, tail, size, (off_t)(journal->offset - size)) == (ssize_t)size;
}

static gboolean forget_code(void *key G_GNUC_UNUSED, void *holding, void *unused G_GNUC_UNUSED)
{
    drop_code(holding);
    return FALSE;
}

static void apply_oldest(struct journal *journal);

static void parse_up_to(struct journal *journal, uint64_t end)
{
    GByteArray *bytes = journal->unparsed;
    end = MIN(end, journal->offset + MAX_READ_AT_ONCE);
    for (ssize_t count = 1; journal->offset < end && count > 0 && !journal->is_refused;) {
        size_t kept = bytes->len, wanted = MIN(end - journal->offset, READ_SIZE);
        g_byte_array_set_size(bytes, kept + wanted);
        count = pread(journal->fd, bytes->data + kept, wanted, (off_t)journal->offset);
        g_byte_array_set_size(bytes, kept + MAX(count, 0));
        size_t parsed = journal->parse(journal, bytes->data, bytes->len, journal->offset - kept);
        g_byte_array_remove_range(bytes, 0, parsed);
        journal->offset += MAX(count, 0);
        while (journal->queue.length > MAX_WAITING)
            apply_oldest(journal);
    }
}

static void read_news(struct journal *journal, const struct stat *file)
{
    uint8_t tail[sizeof journal->tail];
    if (journal->offset > 0 &&
        (!read_tail(journal, tail) || memcmp(tail, journal->tail, sizeof tail) != 0))
        rewind_file(journal);
    if (identity_postdates(&journal->identity, file))
        journal->offset = file->st_size;
    parse_up_to(journal, file->st_size);
    read_tail(journal, journal->tail);
}

void journal_read(struct journal *journal)
{
    uint64_t started = clock_now();
    struct stat file;
    if (journal->fd < 0 || fstat(journal->fd, &file) != 0)
        return;
    journal->this_read = clock_now();
    bool was_buffered = journal->is_buffered;
    if (file.st_size != journal->seen.st_size ||
        (journal->offset < (uint64_t)file.st_size && !journal->is_refused) ||
        file.st_mtim.tv_nsec != journal->seen.st_mtim.tv_nsec) {
        read_news(journal, &file);
        journal->changed_at = started;
    }
    journal->seen = file;
    journal->previous_read = started;
    journal->is_buffered |=
        journal->unparsed->len > 0 && started > journal->changed_at + LONGEST_WRITE;
    if (journal->is_buffered && !was_buffered)
        g_tree_foreach(journal->holdings, forget_code, NULL);
}

/* A time is believed if it fits what we saw, since a writer may use a clock other than ours. */
static void enqueue(struct journal *journal, uint64_t time, struct entry entry)
{
    bool is_possible = time > journal->identity.started_at && time <= journal->this_read;
    bool is_late = is_possible && time + LONGEST_WRITE < journal->previous_read;
    journal->is_buffered |= is_late;
    entry.earliest = is_possible ? time : journal->previous_read;
    entry.latest = is_possible ? time : journal->this_read;
    g_queue_push_tail(&journal->queue, g_memdup2(&entry, sizeof entry));
}

void journal_load(struct journal *journal, uint64_t time, uint64_t start,
                  struct announced *function)
{
    enqueue(journal, time, (struct entry){.start = start, .function = function});
}

void journal_move(struct journal *journal, uint64_t time, uint64_t from, uint64_t to)
{
    enqueue(journal, time, (struct entry){.start = to, .moved_from = from});
}

static struct holding *holding_at(const struct journal *journal, uint64_t address)
{
    return range_tree_first(journal->holdings, (struct range){address, address + 1});
}

static void hold(struct journal *journal, struct holding holding, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    holding.range = (struct range){start, end};
    holding.code = NULL;
    module_ref(&holding.function->module);
    range_tree_insert(journal->holdings, g_memdup2(&holding, sizeof holding));
}

/* Others keep what lies outside the range: some runtimes announce a block and then its parts. */
static void vacate(struct journal *journal, struct range range)
{
    for (struct holding *old; (old = range_tree_first(journal->holdings, range));) {
        g_tree_steal(journal->holdings, GSIZE_TO_POINTER(old->range.end));
        hold(journal, *old, old->range.start, range.start);
        hold(journal, *old, range.end, old->range.end);
        free_holding(old);
    }
    sites_forget(journal->source.layer.space->sites, range.start, range.end);
}

static void apply(struct journal *journal, struct entry *entry)
{
    if (!entry->function) {
        uint64_t from = entry->moved_from;
        const struct holding *moved = holding_at(journal, from);
        if (!moved || moved->origin != from)
            return;
        entry->function = (struct announced *)module_ref(&moved->function->module);
        vacate(journal, moved->range);
    }
    struct range range = {entry->start, entry->start + entry->function->size};
    if (range.start >= range.end || range.end > MAX_CODE_ADDRESS)
        return;
    const struct holding *old = range_tree_first(journal->holdings, range);
    bool is_repeat = old && old->origin == range.start && old->range.end == range.end &&
                     strcmp(old->function->text, entry->function->text) == 0;
    struct holding holding = {.origin = range.start, .function = entry->function};
    holding.since = is_repeat ? old->since : old ? entry->latest : entry->earliest;
    vacate(journal, range);
    if (g_tree_nnodes(journal->holdings) < MAX_HOLDINGS) {
        hold(journal, holding, range.start, range.end);
    } else if (!journal->has_overflowed) {
        journal->has_overflowed = true;
        source_notice(&journal->source, "a JIT has more than %d functions; the rest go unnamed",
                      MAX_HOLDINGS);
    }
}

static void apply_oldest(struct journal *journal)
{
    struct entry *entry = g_queue_pop_head(&journal->queue);
    apply(journal, entry);
    free_entry(entry);
}

void journal_advance(struct source *source)
{
    struct journal *journal = (struct journal *)source;
    for (struct entry *next; (next = g_queue_peek_head(&journal->queue)) &&
                             next->earliest <= source->layer.space->time;)
        apply_oldest(journal);
}

/* A runtime may patch a function after announcing it, so a few bytes are allowed to differ. */
static bool is_still_there(const struct journal *journal, const struct holding *holding)
{
    const struct announced *function = holding->function;
    uint8_t bytes[FINGERPRINT_SIZE];
    size_t differences = 0, size = process_read(source_process(&journal->source), holding->origin,
                                                bytes, function->fingerprint_size);
    for (size_t i = 0; i < size; i++)
        differences += bytes[i] != function->fingerprint[i];
    return differences <= size / 4;
}

void journal_search(struct source *source, uint64_t address)
{
    struct journal *journal = (struct journal *)source;
    journal_advance(source);
    struct holding *holding = holding_at(journal, address);
    if (!holding || (holding->code && holding->code->is_broken) ||
        (journal->is_buffered && !is_still_there(journal, holding)))
        return;
    drop_code(holding);
    announced_interpret(holding->function, source->layer.space->dialect);
    struct code *code = code_new(module_ref(&holding->function->module), TENURE_ANNOUNCED);
    code->bias = holding->origin;
    code->first_seen = holding->since;
    code_add_range(code, holding->range.start, holding->range.end);
    if (journal->is_buffered)
        code_witness_start(code, source_process(source));
    layer_add(&source->layer, code);
    holding->code = code;
}

struct journal *journal_of(const struct code *code)
{
    struct source *source = code_source(code);
    return source && source->type->advance == journal_advance ? (struct journal *)source : NULL;
}

const struct announced *journal_latest(struct journal *journal, uint64_t start)
{
    journal_read(journal);
    const struct holding *holding = holding_at(journal, start);
    struct announced *function = holding && holding->origin == start ? holding->function : NULL;
    for (const GList *link = journal->queue.head; link; link = link->next)
        if (((struct entry *)link->data)->start == start)
            function = ((struct entry *)link->data)->function;
    if (function)
        announced_interpret(function, journal->source.layer.space->dialect);
    return function;
}
