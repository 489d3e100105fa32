#include "jit/parsed_log.h"

#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "jit/perf_map.h"
#include "unwind/sites.h"

#define KEY "parsed logs"

enum {
    READ_SIZE = 256 << 10,
    MAX_FILE = 1 << 30,
    MAX_UNPARSED = 64 << 20,
    MAX_CLAIMS = 1 << 20,
    KEPT_UNUSED = 2, /* a map and a jitdump, for a server that forks for each request */
};

static void clear_claim(void *claim)
{
    announced_unref(((struct claim *)claim)->function);
}

static struct parsed_log *new_log(int fd, bool is_jitdump, const struct stat *status)
{
    struct parsed_log *log = g_new(struct parsed_log, 1);
    *log = (struct parsed_log){fd,
                               is_jitdump,
                               .checked = *status,
                               .claims = g_array_new(FALSE, FALSE, sizeof(struct claim)),
                               .unparsed = g_byte_array_new(),
                               .latest = g_hash_table_new(NULL, NULL)};
    g_array_set_clear_func(log->claims, clear_claim);
    return log;
}

static void free_log(void *element)
{
    struct parsed_log *log = element;
    close(log->fd);
    g_byte_array_unref(log->unparsed);
    jitdump_parser_clear(&log->parser);
    g_hash_table_unref(log->latest);
    g_array_unref(log->claims);
    g_free(log);
}

/* The oldest first. */
static GPtrArray *logs_in(GData **common)
{
    if (!g_datalist_get_data(common, KEY))
        g_datalist_set_data_full(common, KEY, g_ptr_array_new_with_free_func(free_log),
                                 (GDestroyNotify)g_ptr_array_unref);
    return g_datalist_get_data(common, KEY);
}

/* Another process with the same id writes the same file anew. */
static bool is_unchanged_so_far(const struct parsed_log *log, const struct stat *status)
{
    if (status->st_size == log->checked.st_size &&
        nanoseconds_of(status->st_mtim) == nanoseconds_of(log->checked.st_mtim))
        return true;
    g_autofree uint8_t *bytes = g_malloc(READ_SIZE);
    uint32_t digest = 0;
    for (uint64_t offset = 0; offset < log->offset;) {
        ssize_t count = pread(log->fd, bytes, MIN(log->offset - offset, READ_SIZE), (off_t)offset);
        if (count <= 0)
            return false;
        digest = crc32(digest, bytes, count);
        offset += count;
    }
    return digest == log->digest;
}

static struct parsed_log *find_log(GPtrArray *logs, const struct stat *status, bool is_jitdump)
{
    for (guint i = logs->len; i-- > 0;) {
        struct parsed_log *log = logs->pdata[i];
        if (log->checked.st_dev != status->st_dev || log->checked.st_ino != status->st_ino ||
            log->is_jitdump != is_jitdump)
            continue;
        bool is_current = !log->is_rewritten && is_unchanged_so_far(log, status);
        log->checked = *status;
        log->is_rewritten = !is_current;
        log->is_refused |= !is_current;
        return is_current ? log : NULL;
    }
    return NULL;
}

struct parsed_log *parsed_log_open(GData **common, int fd, bool is_jitdump)
{
    GPtrArray *logs = logs_in(common);
    struct stat status = {0};
    struct parsed_log *log = fstat(fd, &status) == 0 ? find_log(logs, &status, is_jitdump) : NULL;
    if (log)
        close(fd);
    else
        g_ptr_array_add(logs, log = new_log(fd, is_jitdump, &status));
    log->users++;
    return log;
}

void parsed_log_close(GData **common, struct parsed_log *log)
{
    GPtrArray *logs = logs_in(common);
    log->users--;
    for (guint i = logs->len, unused = 0; i-- > 0;)
        if (((struct parsed_log *)logs->pdata[i])->users == 0 && ++unused > KEPT_UNUSED)
            g_ptr_array_remove_index(logs, i);
}

static void load(void *context, uint64_t time, uint64_t start, struct announced *function)
{
    struct parsed_log *log = context;
    struct claim claim = {{start, start + function->size},
                          log->parser.counts_cycles ? 0 : time,
                          clock_now(),
                          function};
    log->is_refused |= log->claims->len >= MAX_CLAIMS;
    if (log->is_refused || claim.range.end <= start || claim.range.end > MAX_CODE_ADDRESS) {
        announced_unref(function);
        return;
    }
    g_array_append_val(log->claims, claim);
    if (log->is_jitdump)
        g_hash_table_insert(log->latest, GSIZE_TO_POINTER(start), function);
}

static void load_undated(void *log, uint64_t start, struct announced *function)
{
    load(log, 0, start, function);
}

static void move(void *context, uint64_t time, uint64_t from, uint64_t to)
{
    struct parsed_log *log = context;
    struct announced *function = g_hash_table_lookup(log->latest, GSIZE_TO_POINTER(from));
    if (function)
        load(log, time, to, (struct announced *)module_ref(&function->module));
}

void parsed_log_read(struct parsed_log *log)
{
    static const struct jitdump_visitor visitor = {load, move};
    struct stat status;
    if (fstat(log->fd, &status) != 0)
        return;
    log->modified_at = nanoseconds_of(status.st_mtim);
    uint64_t size = status.st_size;
    log->is_rewritten |= size < log->offset;
    log->is_refused |= size > MAX_FILE || log->is_rewritten;

    GByteArray *bytes = log->unparsed;
    for (ssize_t count = 1; log->offset < size && count > 0 && !log->is_refused;) {
        size_t kept = bytes->len, wanted = MIN(size - log->offset, READ_SIZE);
        g_byte_array_set_size(bytes, kept + wanted);
        count = pread(log->fd, bytes->data + kept, wanted, (off_t)log->offset);
        g_byte_array_set_size(bytes, kept + MAX(count, 0));
        log->digest = crc32(log->digest, bytes->data + kept, MAX(count, 0));
        log->offset += MAX(count, 0);
        g_byte_array_remove_range(
            bytes, 0,
            log->is_jitdump ? jitdump_parse(&log->parser, bytes->data, bytes->len, &visitor, log)
                            : perf_map_parse(bytes->data, bytes->len, load_undated, log));
        log->is_refused |= bytes->len > MAX_UNPARSED || log->parser.problem;
    }
}
