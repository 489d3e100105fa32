/*
 * A forked child runs code that only a forebear's perf map or jitdump names. But that file goes on
 * growing, with the forebear's later code at the very addresses that the child keeps or fills
 * otherwise, and perhaps with the child's own, through the descriptor that it was given. A perf map
 * has no times, and the fork is dated only to a tick.
 *
 * So an entry is merely a claim to its addresses. Claims are ruled out by their time, and by
 * comparing the child's instructions with those in a jitdump or in the forebear. An address is
 * named if one claim is left, and for as long as the instructions stay the same.
 */
#include "base/clock.h"
#include "base/ranges.h"
#include "base/time_namespace.h"
#include "jit/forebears.h"
#include "jit/parsed_log.h"
#include "jit/sources.h"
#include "process/mappings.h"

#define FILE_TIME_LAG (10 * MILLISECOND) /* files are dated by a coarse clock */

enum {
    MAX_RIVALS = 64,
    COMPARED = 256, /* bytes at the start of a function */
};

enum era {
    BEFORE_FORK,
    EITHER_SIDE,
    AFTER_FORK,
};

/* What a forebear's file means for this child. */
struct log {
    struct forebear_file file;
    struct parsed_log *parsed; /* which has taken the descriptor */
    bool has_been_read;
    guint first_count; /* of the claims that were there when it was first read */
    enum era undated;  /* of those */
    bool knows_clock;
    int64_t clock_lead;
    GHashTable *seen; /* a claim's number to the instructions that were first given its name */
};

struct inherited {
    struct source source;
    GPtrArray *logs; /* NULL until they are needed */
    GArray *shared;  /* the struct range of code that the fork did not copy */
};

static guint number_of(const struct log *log, const struct claim *claim)
{
    return claim - (const struct claim *)log->parsed->claims->data;
}

static GBytes *seen_of(const struct log *log, const struct claim *claim)
{
    return g_hash_table_lookup(log->seen, GUINT_TO_POINTER(number_of(log, claim)));
}

static enum era era_of(const struct log *log, const struct claim *claim)
{
    uint64_t ours = claim->time - log->clock_lead;
    if (claim->time && log->knows_clock && ours <= claim->read_at)
        return ours < log->file.earliest_fork ? BEFORE_FORK
               : ours > log->file.latest_fork ? AFTER_FORK
                                              : EITHER_SIDE;
    if (claim->read_at < log->file.earliest_fork)
        return BEFORE_FORK;
    return number_of(log, claim) < log->first_count ? log->undated : AFTER_FORK;
}

static void read_news(struct log *log)
{
    uint64_t since_fork = clock_now() - log->file.earliest_fork, today = clock_read(CLOCK_REALTIME);
    parsed_log_read(log->parsed);
    if (log->has_been_read)
        return;
    bool is_older = log->parsed->modified_at + FILE_TIME_LAG + since_fork < today;
    log->undated = is_older ? BEFORE_FORK : EITHER_SIDE;
    log->first_count = log->parsed->claims->len;
    log->has_been_read = true;
}

static void open_logs(struct inherited *self)
{
    struct process_context *context = self->source.map.context;
    self->logs = g_ptr_array_new_with_free_func(g_free);
    self->shared = g_array_new(FALSE, FALSE, sizeof(struct range));
    if (!is_only_forked(&context->process))
        return;
    g_autoptr(GArray) mappings = process_mappings(&context->process);
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        if (mapping->is_shared)
            g_array_append_val(self->shared, ((struct range){mapping->start, mapping->end}));
    }
    g_autoptr(GArray) files = forebear_files(context, mappings);
    for (guint i = 0; i < files->len; i++) {
        struct log *log = g_new(struct log, 1);
        struct forebear_file file = g_array_index(files, struct forebear_file, i);
        *log = (struct log){
            file, parsed_log_open(context->common, file.fd, file.is_jitdump),
            .seen = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref)};
        log->knows_clock = time_namespace_lead(context->process.tid, &log->clock_lead);
        g_ptr_array_add(self->logs, log);
        context->has_jit_log = true;
    }
}

static bool has_same_range(const struct claim *one, const struct claim *other)
{
    return one->range.start == other->range.start && one->range.end == other->range.end;
}

static bool is_repeat(const struct claim *one, const struct claim *other)
{
    const struct announced *its = one->function, *theirs = other->function;
    return has_same_range(one, other) && strcmp(its->text, theirs->text) == 0 &&
           memcmp(its->fingerprint, theirs->fingerprint, FINGERPRINT_SIZE) == 0;
}

/*
 * The claims to an address, oldest first, less those that had been superseded by the fork.
 * Narrows `extent` to the addresses around it that have the same ones.
 */
static GPtrArray *list_claims(const struct log *log, uint64_t address, struct range *extent)
{
    GPtrArray *found = g_ptr_array_new();
    for (guint i = 0; i < log->parsed->claims->len; i++) {
        struct claim *claim = &g_array_index(log->parsed->claims, struct claim, i);
        if (claim->range.start > address) {
            extent->end = MIN(extent->end, claim->range.start);
        } else if (claim->range.end <= address) {
            extent->start = MAX(extent->start, claim->range.end);
        } else {
            *extent = (struct range){MAX(extent->start, claim->range.start),
                                     MIN(extent->end, claim->range.end)};
            if (era_of(log, claim) == BEFORE_FORK)
                g_ptr_array_set_size(found, 0);
            if (found->len == 0 || !is_repeat(found->pdata[found->len - 1], claim))
                g_ptr_array_add(found, claim);
        }
    }
    return found;
}

/* NULL if they cannot be read. */
static GBytes *read_instructions(const struct process *process, const struct claim *claim)
{
    size_t size = MIN(claim->function->size, COMPARED);
    void *bytes = process->pid ? process_copy(process, claim->range.start, size) : NULL;
    return bytes ? g_bytes_new_take(bytes, size) : NULL;
}

/* What a claim's function is known to start with, or NULL. A live forebear has the last one. */
static GBytes *expected_instructions(const struct inherited *self, const struct log *log,
                                     const struct claim *claim, bool is_last)
{
    const struct announced *function = claim->function;
    if (seen_of(log, claim))
        return g_bytes_ref(seen_of(log, claim));
    if (function->fingerprint_size)
        return g_bytes_new(function->fingerprint, function->fingerprint_size);
    return is_last && log->file.writer.pid &&
                   are_kin(source_process(&self->source), &log->file.writer)
               ? read_instructions(&log->file.writer, claim)
               : NULL;
}

/* A runtime may patch its code, so a few bytes may differ if nothing else casts doubt on a claim.
 */
static bool is_possible(const struct inherited *self, const struct log *log,
                        const struct claim *claim, bool is_last)
{
    g_autoptr(GBytes) found = read_instructions(source_process(&self->source), claim);
    g_autoptr(GBytes) expected = expected_instructions(self, log, claim, is_last);
    if (!found || !expected)
        return found;
    size_t size, differences = 0;
    const uint8_t *theirs = g_bytes_get_data(expected, &size),
                  *ours = g_bytes_get_data(found, NULL);
    for (size_t i = 0; i < size; i++)
        differences += ours[i] != theirs[i];
    bool is_sure = is_last && (era_of(log, claim) == BEFORE_FORK || seen_of(log, claim));
    return differences <= (is_sure ? size / 4 : 0);
}

/*
 * A JIT may overwrite the end of one function with the next, or announce a block and then its
 * parts. The last claim then wins if the forebear has the same instructions. That settles nothing
 * between claims to one range, since stubs can differ in their names alone.
 */
static bool is_vouched_for(const struct inherited *self, const struct log *log, GPtrArray *claims)
{
    const struct claim *last = claims->pdata[claims->len - 1];
    for (guint i = 0; i + 1 < claims->len; i++)
        if (has_same_range(claims->pdata[i], last))
            return false;
    if (log->file.is_jitdump || era_of(log, last) == AFTER_FORK)
        return false;
    g_autoptr(GBytes) expected = expected_instructions(self, log, last, true);
    return expected && is_possible(self, log, last, true);
}

static struct claim *choose(const struct inherited *self, const struct log *log, GPtrArray *claims)
{
    struct claim *chosen = NULL, *last = claims->pdata[claims->len - 1];
    if (claims->len > 1 && is_vouched_for(self, log, claims))
        return last;
    if (claims->len > MAX_RIVALS)
        return NULL;
    for (guint i = 0; i < claims->len; i++) {
        struct claim *claim = claims->pdata[i];
        if (era_of(log, claim) == AFTER_FORK || !is_possible(self, log, claim, claim == last))
            continue;
        if (chosen)
            return NULL;
        chosen = claim;
    }
    /* If it has won only because the others are not the child's, that had better be so. */
    bool is_unproven =
        chosen && chosen != last && !seen_of(log, chosen) && !chosen->function->fingerprint_size;
    if (is_unproven && may_have_written(source_process(&self->source), log->parsed->fd,
                                        strlen(last->function->text) + sizeof "0 1 "))
        return NULL;
    return chosen;
}

static void add_code(struct inherited *self, struct log *log, const struct claim *claim,
                     struct range extent, bool is_old)
{
    g_autoptr(GBytes) instructions = read_instructions(source_process(&self->source), claim);
    if (!instructions)
        return;
    if (!seen_of(log, claim))
        g_hash_table_insert(log->seen, GUINT_TO_POINTER(number_of(log, claim)),
                            g_bytes_ref(instructions));
    announced_interpret(claim->function, self->source.map.context->dialect);
    g_autoptr(Code) code = code_new(module_ref(&claim->function->module), LIFETIME_ANNOUNCED);
    code->bias = claim->range.start;
    if (is_old)
        code->first_seen = 0;
    code_add_range(code, extent.start, extent.end);
    code_add_fingerprint(code, claim->range.start, g_bytes_get_data(instructions, NULL),
                         g_bytes_get_size(instructions));
    range_map_add(&self->source.map, code);
}

/* The nearest forebear to have claimed the address in time has the last word. */
static void search(struct source *source, uint64_t address)
{
    struct inherited *self = (struct inherited *)source;
    if (!self->logs)
        open_logs(self);
    bool is_shared = ranges_find(self->shared, address);
    for (guint i = 0; i < self->logs->len; i++) {
        struct log *log = self->logs->pdata[i];
        read_news(log);
        if (log->parsed->is_refused)
            return;
        struct range extent = {0, UINT64_MAX};
        g_autoptr(GPtrArray) claims = list_claims(log, address, &extent);
        if (claims->len == 0 || (!is_shared && era_of(log, claims->pdata[0]) == AFTER_FORK))
            continue;
        /* In memory that they share, the forebear's later code is the child's too. */
        struct claim *last = claims->pdata[claims->len - 1];
        struct claim *claim = !is_shared                           ? choose(self, log, claims)
                              : is_possible(self, log, last, true) ? last
                                                                   : NULL;
        if (claim)
            add_code(self, log, claim, extent, !is_shared || claims->len == 1);
        return;
    }
}

static bool open_inherited(struct source *source G_GNUC_UNUSED)
{
    return true;
}

static void close_inherited(struct source *source)
{
    struct inherited *self = (struct inherited *)source;
    for (guint i = 0; self->logs && i < self->logs->len; i++) {
        struct log *log = self->logs->pdata[i];
        parsed_log_close(source->map.context->common, log->parsed);
        g_hash_table_unref(log->seen);
    }
    g_clear_pointer(&self->logs, g_ptr_array_unref);
    g_clear_pointer(&self->shared, g_array_unref);
}

/* It is asked after the process's own files. */
const struct source_type inherited_source = {
    .size = sizeof(struct inherited),
    .rank = RANK_LOG,
    .open = open_inherited,
    .search = search,
    .close = close_inherited,
    .is_process_wide = true,
};
