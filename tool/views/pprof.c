/*
 * Protobuf messages merge when they are joined, so each string, function, location and sample is
 * written, when first met, as a profile of its own. Only the numberings are held in memory.
 */
#include "views/pprof.h"

#include <inttypes.h>
#include <math.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/progress_bar.h"
#include "profile/measure.h"
#include "views/allocation_totals.h"
#include "views/export.h"
#include "views/labels.h"
#include "views/numbering.h"
#include "views/pprof.pb-c.h"
#include "views/totals.h"

#define TOO_DEEP INCOMPLETE_PREFIX "too deep for the server]"

enum {
    MOST_VALUES = 4
};

struct column {
    const char *type, *unit;
};

/* What a profile's values are. */
struct header {
    struct column columns[MOST_VALUES], period_type;
    size_t column_count;
    int64_t period;
    const char *first_shown; /* or NULL for the last column */
};

/* The samples of one thread that have one stack and type. */
struct row {
    uint32_t thread, stack;
    const char *type; /* or NULL */
    uint64_t samples;
    int64_t values[MOST_VALUES];
};

struct encoder {
    const Profile *profile;
    const struct header *header;
    GByteArray *bytes;
    GHashTable *strings; /* to an index plus one */
    Numbering *functions, *locations;
    uint64_t *ends; /* past each module's highest address; 0 if it is unused */
    bool is_for_server;
    unsigned max_depth;
};

static void emit(struct encoder *self, const Pprof__Profile *piece)
{
    guint start = self->bytes->len;
    g_byte_array_set_size(self->bytes, start + pprof__profile__get_packed_size(piece));
    pprof__profile__pack(piece, self->bytes->data + start);
}

#define EMIT(self, field, element)                          \
    do {                                                    \
        Pprof__Profile piece = PPROF__PROFILE__INIT;        \
        piece.n_##field = 1;                                \
        piece.field = &(__typeof__(*piece.field)){element}; \
        emit(self, &piece);                                 \
    } while (0)

static int64_t string_index(struct encoder *self, const char *text)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(self->strings, text));
    if (!number) {
        number = g_hash_table_size(self->strings) + 1;
        g_hash_table_insert(self->strings, g_strdup(text), GUINT_TO_POINTER(number));
        EMIT(self, string_table, (char *)text);
    }
    return number - 1;
}

/* With no system name, pprof leaves a name alone instead of trying to simplify it as C++. */
static uint64_t function_id(struct encoder *self, const struct frame *frame)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.filename = string_index(self, frame->file ? frame->file : "");
    uint32_t number;
    if (numbering_add(self->functions, pair_of(frame->function, function.filename), &number)) {
        function.id = number + 1;
        function.name = string_index(
            self, PROFILE_AT(self->profile, functions, function, frame->function)->name);
        EMIT(self, function, &function);
    }
    return number + 1;
}

/* A location is one address: a frame and those that are inlined into it. */
static uint64_t location_id(struct encoder *self, const uint32_t *frames, uint32_t count)
{
    uint32_t number;
    if (!numbering_add(self->locations, pair_of(frames[count - 1], count), &number))
        return number + 1;
    g_autofree Pprof__Line *lines = g_new(Pprof__Line, count);
    g_autofree Pprof__Line **innermost_first = g_new(Pprof__Line *, count);
    for (uint32_t i = 0; i < count; i++) {
        const struct frame *frame = PROFILE_AT(self->profile, frames, frame, frames[i]);
        pprof__line__init(innermost_first[count - 1 - i] = &lines[i]);
        lines[i].function_id = function_id(self, frame);
        lines[i].line = frame->line;
    }
    const struct frame *outermost = PROFILE_AT(self->profile, frames, frame, frames[0]);
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = number + 1;
    location.mapping_id = outermost->module + 1;
    location.address = outermost->address;
    location.n_line = count;
    location.line = innermost_first;
    EMIT(self, location, &location);
    self->ends[outermost->module] = MAX(self->ends[outermost->module], (location.address + 1) | 1);
    return location.id;
}

static uint64_t too_deep_id(struct encoder *self)
{
    const uint64_t key = pair_of(UINT32_MAX, 0);
    uint32_t number, function_number;
    if (!numbering_add(self->locations, key, &number))
        return number + 1;
    numbering_add(self->functions, key, &function_number);
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.id = function_number + 1;
    function.name = string_index(self, TOO_DEEP);
    EMIT(self, function, &function);
    Pprof__Line line = PPROF__LINE__INIT;
    line.function_id = function.id;
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = number + 1;
    location.n_line = 1;
    location.line = (Pprof__Line *[]){&line};
    EMIT(self, location, &location);
    return location.id;
}

static bool is_inlined_into(const Profile *profile, uint32_t inner, uint32_t outer)
{
    const struct frame *callee = PROFILE_AT(profile, frames, frame, inner);
    const struct frame *caller = PROFILE_AT(profile, frames, frame, outer);
    return callee->inlined && inner > outer && callee->module == caller->module &&
           callee->address == caller->address;
}

static Pprof__Label label(struct encoder *self, const char *key, const char *value)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = string_index(self, key);
    label.str = string_index(self, *value ? value : "?");
    return label;
}

static void add_sample(struct encoder *self, const struct row *row)
{
    const struct profile_stack *stack =
        PROFILE_AT(self->profile, stacks, profile_stack, row->stack);
    g_autofree uint64_t *locations = g_new(uint64_t, stack->depth);
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    for (uint32_t end = stack->depth, start; end > 0; end = start) {
        start = end - 1;
        while (start > 0 &&
               is_inlined_into(self->profile, stack->frames[start], stack->frames[start - 1]))
            start--;
        if (start > 0 && sample.n_location_id + 1 == self->max_depth) {
            locations[sample.n_location_id++] = too_deep_id(self);
            break;
        }
        locations[sample.n_location_id++] = location_id(self, stack->frames + start, end - start);
    }
    /* Ids are text, since pprof would add up or round a number. */
    const struct thread *thread = PROFILE_AT(self->profile, threads, thread, row->thread);
    g_autofree char *tid = g_strdup_printf("%" PRIu64, thread->tid);
    g_autofree char *pid = g_strdup_printf("%" PRIu64, thread->pid);
    Pprof__Label labels[5] = {label(self, "process", thread->process_name)};
    sample.n_label = 1;
    if (!self->is_for_server) {
        labels[sample.n_label++] = label(self, "pid", pid);
        labels[sample.n_label++] = label(self, "thread", thread->name);
        labels[sample.n_label++] = label(self, "tid", tid);
    }
    if (row->type)
        labels[sample.n_label++] = label(self, "type", row->type);
    sample.location_id = locations;
    sample.n_value = self->header->column_count;
    sample.value = (int64_t *)row->values;
    sample.label = (Pprof__Label *[]){&labels[0], &labels[1], &labels[2], &labels[3], &labels[4]};
    EMIT(self, sample, &sample);
}

static bool is_program(const Profile *profile, uint32_t module)
{
    const char *name = module_name(profile, module);
    return *name != '[' && !strstr(name, ".so");
}

/* Claiming that a mapping has everything stops pprof from looking for its file. */
static void add_mappings(struct encoder *self, bool programs)
{
    for (guint i = 0; i < self->profile->modules->len; i++) {
        if (!self->ends[i] || is_program(self->profile, i) != programs)
            continue;
        const struct profile_module *module = PROFILE_AT(self->profile, modules, profile_module, i);
        Pprof__Mapping mapping = PPROF__MAPPING__INIT;
        mapping.id = i + 1;
        mapping.memory_limit = self->ends[i];
        mapping.filename = string_index(self, module->path);
        mapping.build_id = string_index(self, module->build_id);
        mapping.has_functions = mapping.has_filenames = true;
        mapping.has_line_numbers = mapping.has_inline_frames = true;
        EMIT(self, mapping, &mapping);
    }
}

static Pprof__ValueType value_type(struct encoder *self, struct column column)
{
    Pprof__ValueType value = PPROF__VALUE_TYPE__INIT;
    value.type = string_index(self, column.type);
    value.unit = string_index(self, column.unit);
    return value;
}

static void add_header(struct encoder *self, uint64_t date)
{
    string_index(self, "");
    Pprof__ValueType types[MOST_VALUES];
    for (size_t i = 0; i < self->header->column_count; i++)
        types[i] = value_type(self, self->header->columns[i]);
    Pprof__ValueType period_type = value_type(self, self->header->period_type);
    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.n_sample_type = self->header->column_count;
    header.sample_type = (Pprof__ValueType *[]){&types[0], &types[1], &types[2], &types[3]};
    header.default_sample_type = string_index(self, self->header->first_shown ?: "");
    header.period_type = &period_type;
    header.period = self->header->period;
    header.time_nanos = (int64_t)date;
    header.duration_nanos = (int64_t)(self->profile->end_time - self->profile->start_time);
    header.n_comment = !self->is_for_server;
    header.comment =
        (int64_t[]){header.n_comment ? string_index(self, profile_title(self->profile)) : 0};
    emit(self, &header);
}

static GBytes *gzip(const GByteArray *plain)
{
    enum {
        WITH_GZIP_HEADER = 16,
        MEMORY_LEVEL = 8
    };
    z_stream stream = {.next_in = plain->data, .avail_in = plain->len};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory");
    stream.avail_out = deflateBound(&stream, plain->len);
    void *packed = stream.next_out = g_malloc(stream.avail_out);
    deflate(&stream, Z_FINISH);
    deflateEnd(&stream);
    return g_bytes_new_take(packed, stream.total_out);
}

static GArray *time_rows(const Profile *profile, struct header *header)
{
    struct column time = {profile->wall ? "wall" : "cpu", "nanoseconds"};
    int64_t period = profile->frequency ? (int64_t)(SECOND / profile->frequency) : 0;
    *header = (struct header){{{"samples", "count"}, time}, time, 2, period};
    g_autoptr(GArray) totals = stack_totals(profile, true);
    GArray *rows = g_array_sized_new(FALSE, FALSE, sizeof(struct row), totals->len);
    for (guint i = 0; i < totals->len; i++) {
        const struct stack_total *total = &g_array_index(totals, struct stack_total, i);
        struct row row = {total->thread,
                          total->stack,
                          NULL,
                          total->samples,
                          {(int64_t)total->weight, (int64_t)total->weight * period}};
        g_array_append_val(rows, row);
    }
    return rows;
}

/* The two measures of bytes are one profile, whose columns are those of other heap profilers. */
static GArray *allocation_rows(const Profile *profile, bool by_type, struct header *header)
{
    *header = (struct header){{{"alloc_objects", "count"},
                               {"alloc_space", "bytes"},
                               {"inuse_objects", "count"},
                               {"inuse_space", "bytes"}},
                              {"space", "bytes"},
                              4,
                              (int64_t)profile->alloc_interval,
                              profile->measure == MEASURE_LIVE ? "inuse_space" : "alloc_space"};
    g_autoptr(Numbering) places = numbering_new();
    g_autoptr(Numbering) types = numbering_new();
    g_autoptr(Numbering) keys = numbering_new();
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    g_autoptr(GArray) objects = g_array_new(FALSE, TRUE, sizeof(double[2])); /* not yet rounded */
    for (guint i = 0; i < profile->allocations->len; i++) {
        const struct profile_allocation *allocation =
            PROFILE_AT(profile, allocations, profile_allocation, i);
        const struct profile_sample *sample = &allocation->sample;
        const char *type = by_type ? allocation->type : NULL;
        uint32_t place = number_of(places, pair_of(sample->thread, sample->stack)), number;
        if (numbering_add(keys, pair_of(place, number_of(types, GPOINTER_TO_SIZE(type))),
                          &number)) {
            g_array_append_val(rows, ((struct row){sample->thread, sample->stack, type}));
            g_array_set_size(objects, rows->len);
        }
        struct row *row = &g_array_index(rows, struct row, number);
        row->samples += !allocation->is_carried;
        for (size_t pair = 0; pair < 2; pair++) {
            if (!allocation_counts_as(allocation, pair ? MEASURE_LIVE : MEASURE_ALLOCATED))
                continue;
            double *count = &g_array_index(objects, double, 2 * (size_t)number + pair);
            row->values[2 * pair] = llround(*count += objects_of(allocation));
            row->values[2 * pair + 1] += (int64_t)sample->weight;
        }
    }
    return rows;
}

static GArray *rows_of(const Profile *profile, bool is_for_server, struct header *header)
{
    return profile->measure == MEASURE_TIME ? time_rows(profile, header)
                                            : allocation_rows(profile, !is_for_server, header);
}

/* Encodes the rows from `*next` on: all of them if there are no limits. */
static struct pprof_part encode(const Profile *profile, const struct header *header,
                                const GArray *rows, guint *next, const struct pprof_limits *limits,
                                uint64_t date)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    g_autoptr(GHashTable) strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(Numbering) functions = numbering_new();
    g_autoptr(Numbering) locations = numbering_new();
    g_autofree uint64_t *ends = g_new0(uint64_t, profile->modules->len);
    struct encoder self = {profile, header,         bytes,
                           strings, functions,      locations,
                           ends,    limits != NULL, limits ? limits->depth : UINT_MAX};

    add_header(&self, date);
    uint64_t samples = 0;
    for (guint count = 1; *next < rows->len; count++) {
        if (!limits)
            progress_bar_show("writing", *next, rows->len);
        const struct row *row = &g_array_index(rows, struct row, (*next)++);
        add_sample(&self, row);
        samples += row->samples;
        if (limits && (count == limits->stacks || bytes->len >= limits->bytes))
            break;
    }
    add_mappings(&self, true); /* pprof takes the first for the main program */
    add_mappings(&self, false);
    return (struct pprof_part){gzip(bytes), bytes->len, samples};
}

GArray *pprof_encode_parts(const Profile *profile, const struct pprof_limits *limits, uint64_t date)
{
    struct header header;
    g_autoptr(GArray) rows = rows_of(profile, true, &header);
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(struct pprof_part));
    for (guint next = 0; next < rows->len; date += MILLISECOND) {
        struct pprof_part part = encode(profile, &header, rows, &next, limits, date);
        g_array_append_val(parts, part);
    }
    return parts;
}

void export_pprof(const Profile *profile, const struct export_options *options G_GNUC_UNUSED,
                  FILE *out)
{
    struct header header;
    g_autoptr(GArray) rows = rows_of(profile, false, &header);
    uint64_t date = profile_date(profile, profile->start_time);
    g_autoptr(GBytes) bytes = encode(profile, &header, rows, &(guint){0}, NULL, date).body;
    progress_bar_clear();
    fwrite(g_bytes_get_data(bytes, NULL), 1, g_bytes_get_size(bytes), out);
}
