/* jit-PID.dump, which a JIT may put anywhere, and points out by mapping it as if it were code. */
#include "base/clock.h"
#include "jit/jit_log.h"
#include "jit/jitdump_format.h"
#include "jit/sources.h"
#include "trace/timebase.h"

struct jitdump {
    struct jit_log jit_log;
    struct jitdump_parser parser;
    char *path;
    struct timebase timebase;
    bool knows_clock;
    int64_t clock_lead; /* the process's */
};

/* The timebase does not reach back before its first mark, but older records need only an order. */
static uint64_t convert_time(struct jitdump *self, uint64_t time)
{
    if (!self->parser.counts_cycles)
        return self->knows_clock && time != UNDATED ? time - self->clock_lead : UNDATED;
    const struct timebase *timebase = &self->timebase;
    bool is_covered =
        time >= timebase->marks[0].ticks && time <= timebase->marks[timebase->count - 1].ticks;
    return is_covered ? usp_timebase_convert(timebase, time) - our_clock_lead : UNDATED;
}

static void load(void *self, uint64_t time, uint64_t start, struct announced *function)
{
    jit_log_load(self, convert_time(self, time), start, function);
}

static void move(void *self, uint64_t time, uint64_t from, uint64_t to)
{
    jit_log_move(self, convert_time(self, time), from, to);
}

static size_t parse(struct jit_log *jit_log, const uint8_t *bytes, size_t size, uint64_t offset)
{
    static const struct jitdump_visitor visitor = {load, move};
    struct jitdump *self = (struct jitdump *)jit_log;
    if (offset == 0)
        jitdump_parser_clear(&self->parser);
    usp_timebase_mark_now(&self->timebase);
    jit_log->this_read = clock_now();
    bool was_sound = !self->parser.problem;
    size_t parsed = jitdump_parse(&self->parser, bytes, size, &visitor, self);
    if (was_sound && self->parser.problem)
        source_notice(&jit_log->source, "stopped reading %s: %s", self->path, self->parser.problem);
    jit_log->is_refused = self->parser.problem;
    return parsed;
}

/* A forked child also has its parent's marker, but that file is for inherited.c. */
static void look_for_marker(struct jitdump *self)
{
    GPtrArray *paths = self->jit_log.source.map.context->marked_files;
    for (guint i = 0; i < paths->len; i++) {
        g_autofree char *name = g_strdup_printf("/jit-%d.dump", self->jit_log.identity.inner_pid);
        const char *path = paths->pdata[i], *last = strrchr(path, '/');
        if (!last || !g_str_has_prefix(last, name))
            continue;
        g_free(self->path);
        self->path = g_strndup(path, last - path + strlen(name));
        self->knows_clock =
            time_namespace_lead(source_process(&self->jit_log.source)->tid, &self->clock_lead);
        jit_log_open_file(&self->jit_log, self->path, true);
    }
    g_ptr_array_set_size(paths, 0);
}

static void poll_dump(struct source *source)
{
    look_for_marker((struct jitdump *)source);
    jit_log_read((struct jit_log *)source);
}

static bool open_dump(struct source *source)
{
    usp_timebase_mark_now(&((struct jitdump *)source)->timebase);
    return jit_log_init((struct jit_log *)source, parse);
}

static void close_dump(struct source *source)
{
    struct jitdump *self = (struct jitdump *)source;
    jitdump_parser_clear(&self->parser);
    g_free(self->path);
    jit_log_close(source);
}

const struct source_type jitdump_source = {
    .size = sizeof(struct jitdump),
    .rank = RANK_LOG,
    .open = open_dump,
    .poll = poll_dump,
    .search = jit_log_search,
    .close = close_dump,
    .advance = jit_log_advance,
    .is_process_wide = true,
};
