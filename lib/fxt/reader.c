/*
 * Streams records through one fixed buffer. Only the providers' tables grow, and they are held to
 * a budget, because a small compressed file can ask for gigabytes of them.
 */
#include <errno.h>
#include <stdlib.h>

#include "fxt/decode.h"
#include "sys/manners.h"

enum {
    BUFFER_SIZE = 128 << 10,
    TABLE_BUDGET = 256 << 20,
    MAX_PROVIDERS = 4096,
};

struct provider {
    uint64_t id;
    uint64_t tick_rate;
    struct fxt_tables tables;
};

struct usp_fxt_reader {
    usp_fxt_source *source;
    void *context;
    size_t start, end;      /* the unread part of the buffer */
    uint64_t next_offset;   /* of `start` in the file */
    uint64_t record_offset; /* of the record in hand */
    bool stopped;
    int error;
    const char *problem;

    struct provider unnamed; /* in force before the first provider record */
    struct provider *providers, *current;
    size_t provider_count;
    size_t table_bytes;

    struct fxt_decoded decoded;
    char buffer[BUFFER_SIZE];
};

static bool stop(usp_fxt_reader *reader, int error, const char *problem)
{
    if (!reader->stopped) {
        reader->stopped = true;
        reader->error = error;
        reader->problem = problem;
    }
    return false;
}

/* Like realloc, but within the budget, and zeroing what is added. */
static void *resize(usp_fxt_reader *reader, const void *old, size_t old_size, size_t size)
{
    if (reader->table_bytes - old_size + size > TABLE_BUDGET) {
        stop(reader, -EFBIG, "the tables of strings and threads exceed 256 MB");
        return NULL;
    }
    USP_KEEP_ERRNO;
    char *resized = realloc((void *)old, size);
    if (!resized) {
        stop(reader, -ENOMEM, "out of memory");
        return NULL;
    }
    if (size > old_size)
        memset(resized + old_size, 0, size - old_size);
    reader->table_bytes += size - old_size;
    return resized;
}

/* One more than its length, so that an empty string differs from an unset slot. */
static size_t stored_size(usp_fxt_string string)
{
    return string.bytes ? string.size + 1 : 0;
}

static void empty_tables(usp_fxt_reader *reader, struct fxt_tables *tables)
{
    for (size_t i = 0; i < tables->string_count; i++) {
        reader->table_bytes -= stored_size(tables->strings[i]) + sizeof *tables->strings;
        free((void *)tables->strings[i].bytes);
    }
    if (tables->threads)
        reader->table_bytes -= FXT_THREAD_SLOTS * sizeof *tables->threads;
    free(tables->strings);
    free(tables->threads);
    *tables = (struct fxt_tables){0};
}

static void define_string(usp_fxt_reader *reader, size_t slot, usp_fxt_string string)
{
    struct fxt_tables *tables = &reader->current->tables;
    if (slot >= tables->string_count) {
        size_t count = 2 * slot + 1;
        usp_fxt_string *strings = resize(
            reader, tables->strings, tables->string_count * sizeof string, count * sizeof string);
        if (!strings)
            return;
        tables->strings = strings;
        tables->string_count = count;
    }
    usp_fxt_string *entry = &tables->strings[slot];
    char *copy = resize(reader, entry->bytes, stored_size(*entry), string.size + 1);
    if (copy)
        *entry = (usp_fxt_string){memcpy(copy, string.bytes, string.size), string.size};
}

static void define_thread(usp_fxt_reader *reader, const usp_fxt_record *entry)
{
    struct fxt_tables *tables = &reader->current->tables;
    if (!tables->threads)
        tables->threads = resize(reader, NULL, 0, FXT_THREAD_SLOTS * sizeof *tables->threads);
    if (tables->threads)
        tables->threads[entry->id] = (struct fxt_thread){entry->pid, entry->tid, true};
}

static bool select_provider(usp_fxt_reader *reader, uint64_t id)
{
    for (size_t i = 0; i < reader->provider_count; i++)
        if (reader->providers[i].id == id) {
            reader->current = &reader->providers[i];
            return true;
        }
    return false;
}

static bool start_provider(usp_fxt_reader *reader, uint64_t id)
{
    if (select_provider(reader, id)) {
        empty_tables(reader, &reader->current->tables);
    } else {
        if (reader->provider_count == MAX_PROVIDERS)
            return stop(reader, -EFBIG, "there are more than 4,096 providers");
        size_t size = reader->provider_count * sizeof(struct provider);
        struct provider *more = resize(reader, reader->providers, size, size + sizeof *more);
        if (!more)
            return false;
        reader->providers = more;
        reader->current = &more[reader->provider_count++];
    }
    *reader->current = (struct provider){id, FXT_DEFAULT_TICK_RATE};
    return true;
}

/* Acts on the records that change how later ones are read. */
static bool apply(usp_fxt_reader *reader, const usp_fxt_record *record)
{
    switch (record->type) {
    case USP_FXT_PROVIDER:
        return start_provider(reader, record->id);
    case USP_FXT_PROVIDER_SECTION:
        return select_provider(reader, record->id) ||
               stop(reader, -EBADMSG, "a section belongs to an unknown provider");
    case USP_FXT_TICK_RATE:
        reader->current->tick_rate = record->id;
        return true;
    default:
        return true;
    }
}

static size_t buffered(const usp_fxt_reader *reader)
{
    return reader->end - reader->start;
}

static bool refill(usp_fxt_reader *reader, size_t size)
{
    memmove(reader->buffer, reader->buffer + reader->start, buffered(reader));
    reader->end = buffered(reader);
    reader->start = 0;
    while (reader->end < size) {
        ptrdiff_t got = reader->source(reader->context, reader->buffer + reader->end,
                                       BUFFER_SIZE - reader->end);
        if (got < 0)
            return stop(reader, (int)got, "the source failed");
        if (got == 0)
            return false;
        reader->end += got;
    }
    return true;
}

static inline bool have(usp_fxt_reader *reader, size_t size)
{
    return buffered(reader) >= size || refill(reader, size);
}

static void consume(usp_fxt_reader *reader, size_t size)
{
    reader->start += size;
    reader->next_offset += size;
}

static bool cut_short(usp_fxt_reader *reader)
{
    return stop(reader, -ENODATA, "the last record is cut short");
}

static void skip(usp_fxt_reader *reader, uint64_t size)
{
    while (size > 0 && (have(reader, 1) || cut_short(reader))) {
        size_t step = size < buffered(reader) ? size : buffered(reader);
        consume(reader, step);
        size -= step;
    }
}

static bool peek_header(usp_fxt_reader *reader, uint64_t *header)
{
    bool first = reader->next_offset == 0;
    reader->record_offset = reader->next_offset;
    if (!have(reader, FXT_WORD)) {
        if (first)
            return stop(reader, -EILSEQ, buffered(reader) ? "it is too short" : "it is empty");
        return buffered(reader) ? cut_short(reader) : stop(reader, 0, NULL);
    }
    memcpy(header, reader->buffer + reader->start, FXT_WORD);
    if (first && *header != FXT_MAGIC)
        return stop(reader, -EILSEQ,
                    *header == __builtin_bswap64(FXT_MAGIC)
                        ? "it is in the other byte order"
                        : "it does not start with the magic number");
    return fxt_record_words(*header) > 0 || stop(reader, -EBADMSG, "a record has no size");
}

/* Consumes one record, and returns whether it is one for the caller. */
static bool advance(usp_fxt_reader *reader)
{
    uint64_t header;
    if (!peek_header(reader, &header))
        return false;
    uint64_t size = (uint64_t)fxt_record_words(header) * FXT_WORD;
    if (fxt_bits(header, 0, 3) == FXT_LARGE) {
        skip(reader, size);
        return false;
    }
    if (!have(reader, size))
        return cut_short(reader);

    const char *bytes = reader->buffer + reader->start;
    const usp_fxt_record *record = &reader->decoded.record;
    consume(reader, size);
    switch (usp_fxt_decode(bytes, &reader->current->tables, &reader->decoded)) {
    case FXT_DECODED_RECORD:
        return apply(reader, record);
    case FXT_DECODED_STRING:
        define_string(reader, record->id, record->data);
        break;
    case FXT_DECODED_THREAD:
        define_thread(reader, record);
        break;
    case FXT_DECODED_DAMAGED:
        stop(reader, -EBADMSG, reader->decoded.problem);
        break;
    case FXT_DECODED_UNKNOWN:
        break;
    }
    return false;
}

usp_fxt_reader *usp_fxt_reader_new(usp_fxt_source *source, void *context)
{
    usp_fxt_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return NULL;
    reader->source = source;
    reader->context = context;
    reader->unnamed.tick_rate = FXT_DEFAULT_TICK_RATE;
    reader->current = &reader->unnamed;
    return reader;
}

void usp_fxt_reader_free(usp_fxt_reader *reader)
{
    if (!reader)
        return;
    empty_tables(reader, &reader->unnamed.tables);
    for (size_t i = 0; i < reader->provider_count; i++)
        empty_tables(reader, &reader->providers[i].tables);
    free(reader->providers);
    free(reader);
}

const usp_fxt_record *usp_fxt_read(usp_fxt_reader *reader)
{
    while (!reader->stopped)
        if (advance(reader))
            return &reader->decoded.record;
    return NULL;
}

int usp_fxt_reader_error(const usp_fxt_reader *reader)
{
    return reader->error;
}

const char *usp_fxt_reader_problem(const usp_fxt_reader *reader)
{
    return reader->problem;
}

uint64_t usp_fxt_reader_offset(const usp_fxt_reader *reader)
{
    return reader->record_offset;
}

uint64_t usp_fxt_reader_nanoseconds(const usp_fxt_reader *reader, uint64_t ticks)
{
    uint64_t rate = reader->current->tick_rate;
    if (rate == FXT_DEFAULT_TICK_RATE)
        return ticks;
    unsigned __int128 nanoseconds = (unsigned __int128)ticks * FXT_DEFAULT_TICK_RATE / rate;
    return nanoseconds > UINT64_MAX ? UINT64_MAX : (uint64_t)nanoseconds;
}
