/*
 * The file has a frame for each address, and tells only later which calls are inlined there. The
 * profile has a frame for each call. So stacks are kept as runs of addresses ("places") until the
 * stream has ended, and are then expanded. That multiplies sizes which the file chooses, so it has
 * a budget in proportion to the file.
 */
#include "profile/packets.h"

#include <string.h>

#include "base/clock.h"
#include "profile/activities.h"
#include "profile/format.h"
#include "profile/identity.h"
#include "profile/own_code.h"
#include "profile/packet_reader.h"
#include "profile/runs.h"

enum {
    MAX_INLINED = 256,
    MAX_DEPTH = 1 << 20,
    INLINED_FOR_EACH_PLACE = 16, /* on average, beyond the first so many: */
    SPARE_INLINED = 16 << 20,
};

/* No address space holds a larger object, and a larger sum would overflow in a percentage. */
#define MAX_ALLOCATION (UINT64_C(1) << 48)
#define MAX_ALLOCATED (UINT64_C(1) << 56)
#define MAX_PERIODS (UINT64_C(1) << 48) /* in all */

#define UNKNOWN_NAME "[unknown]"

/* A frame as the file has it: one address, which stands for a run of the profile's frames. */
struct place {
    uint32_t module;
    uint64_t address;
    enum frame_kind kind;
    enum frame_tier tier;
    uint32_t first_frame, frame_count;
    uint32_t bare_frame; /* the one that it has without lines */
    uint64_t name_id;
};

/* What a line says of its function. The strings are the profile's, and the first two are the key.
 */
struct details {
    const char *name, *file;
    const char *scope, *home, *method;
};

struct packets {
    Profile *profile;
    thread_finder *find_thread;
    void *context;
    struct packet_reader *reader;
    GArray *places;
    GArray *namings;    /* for each of the profile's frames */
    GByteArray *states; /* for each of its samples */
    GArray *runs;
    uint64_t spare_frames; /* that inlining may still add to stacks */
    uint64_t allocated, periods;

    /* From the file's ids to strings, or to an index plus one. */
    GHashTable *names, *paths, *build_ids, *modules, *place_ids, *stacks;
    GPtrArray *places_by_address; /* a table for each module */
    GHashTable *details;          /* a set: the last that were given for each function */
};

static void set_index(GHashTable *table, uint64_t id, uint32_t index)
{
    g_hash_table_insert(table, GSIZE_TO_POINTER(id), GUINT_TO_POINTER(index + 1));
}

static bool get_index(GHashTable *table, uint64_t id, uint32_t *index)
{
    *index = GPOINTER_TO_UINT(g_hash_table_lookup(table, GSIZE_TO_POINTER(id))) - 1;
    return *index != UINT32_MAX;
}

static const char *get_string(GHashTable *table, uint64_t id)
{
    const char *string = g_hash_table_lookup(table, GSIZE_TO_POINTER(id));
    return string ? string : "";
}

static void add_strings(struct packets *self, GHashTable *table, Perfetto__InternedString **strings,
                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        g_hash_table_insert(
            table, GSIZE_TO_POINTER(strings[i]->iid),
            (void *)profile_string(self->profile, strings[i]->str.data, strings[i]->str.len));
}

static void add_build_id(struct packets *self, const Perfetto__InternedString *id)
{
    size_t prefix = strlen(MADE_UP_BUILD_ID);
    if (id->str.len >= prefix && memcmp(id->str.data, MADE_UP_BUILD_ID, prefix) == 0)
        return;
    g_autoptr(GString) hex = g_string_new(NULL);
    for (size_t i = 0; i < id->str.len; i++)
        g_string_append_printf(hex, "%02x", id->str.data[i]);
    g_hash_table_insert(self->build_ids, GSIZE_TO_POINTER(id->iid),
                        (void *)profile_string(self->profile, hex->str, hex->len));
}

static void add_module(struct packets *self, const Perfetto__Mapping *mapping)
{
    enum {
        MAX_PATH = 8192
    };
    g_autoptr(GString) path = g_string_new(NULL);
    for (size_t i = 0; i < mapping->n_path_string_ids && path->len < MAX_PATH; i++) {
        const char *part = get_string(self->paths, mapping->path_string_ids[i]);
        g_string_append_printf(path, "%s%s", i == 0 && part[0] == '[' ? "" : "/", part);
    }
    struct profile_module module = {profile_string(self->profile, path->str, path->len),
                                    get_string(self->build_ids, mapping->build_id)};
    set_index(self->modules, mapping->iid, self->profile->modules->len);
    g_array_append_val(self->profile->modules, module);
    g_ptr_array_add(self->places_by_address, g_hash_table_new(NULL, NULL));
}

static void add_frame(struct packets *self, const struct place *place, struct naming naming,
                      struct frame frame)
{
    Profile *profile = self->profile;
    g_array_append_val(self->namings, naming);
    frame.module = place->module;
    frame.address = place->address;
    frame.kind = place->kind;
    frame.tier = place->tier;
    g_array_append_val(profile->frames, frame);
}

static bool add_place(struct packets *self, const Perfetto__Frame *frame)
{
    uint32_t index = self->profile->frames->len;
    struct place place = {.address = frame->rel_pc,
                          .first_frame = index,
                          .frame_count = 1,
                          .bare_frame = index,
                          .name_id = frame->function_name_id};
    place.kind = frame->has_kind && frame->kind < FRAME_KIND_COUNT ? frame->kind : FRAME_NATIVE;
    place.tier = frame->tier < TIER_COUNT ? frame->tier : TIER_UNKNOWN;
    if (!get_index(self->modules, frame->mapping_id, &place.module))
        return false;
    add_frame(self, &place, (struct naming){0}, (struct frame){0});
    set_index(self->place_ids, frame->iid, self->places->len);
    set_index(self->places_by_address->pdata[place.module], place.address, self->places->len);
    g_array_append_val(self->places, place);
    return true;
}

static const char *string_of(struct packets *self, const char *text)
{
    return text ? profile_string(self->profile, text, strlen(text)) : NULL;
}

static guint hash_function(const void *pointer)
{
    const struct details *details = pointer;
    size_t hash = (size_t)details->name * 1000003 + (size_t)details->file;
    return hash ^ hash >> 32;
}

static gboolean functions_equal(const void *one, const void *other)
{
    return memcmp(one, other, offsetof(struct details, scope)) == 0;
}

static struct details details_of(struct packets *self, const Perfetto__Line *line)
{
    const char *name = line->function_name ?: "";
    struct details details = {string_of(self, *name ? name : UNKNOWN_NAME),
                              string_of(self, line->source_file_name)};
    if (line->as_before) {
        const struct details *last = g_hash_table_lookup(self->details, &details);
        return last ? *last : details;
    }
    g_autofree char *method = line->parameters ? g_strconcat(name, line->parameters, NULL) : NULL;
    details.method = string_of(self, method);
    details.scope = string_of(self, line->scope);
    details.home = line->home && !*line->home ? details.file : string_of(self, line->home);
    if (line->scope || line->home || line->parameters)
        g_hash_table_add(self->details, g_memdup2(&details, sizeof details));
    return details;
}

static void add_lines(struct packets *self, uint32_t module,
                      const Perfetto__AddressSymbols *symbols)
{
    /* Every line is read, and in this order, since a later one may refer to it. */
    struct details outermost_first[MAX_INLINED];
    size_t count = symbols->n_lines;
    for (size_t i = 0; i < count; i++)
        outermost_first[MIN(count - 1 - i, MAX_INLINED - 1)] = details_of(self, symbols->lines[i]);
    uint32_t index;
    if (count == 0 || !get_index(self->places_by_address->pdata[module], symbols->address, &index))
        return;
    struct place *place = &g_array_index(self->places, struct place, index);
    place->first_frame = self->profile->frames->len;
    place->frame_count = MIN(count, MAX_INLINED);
    for (uint32_t i = 0; i < place->frame_count; i++) {
        const struct details *line = &outermost_first[i];
        add_frame(self, place, (struct naming){line->name, line->scope, line->home},
                  (struct frame){.file = line->file,
                                 .line = symbols->lines[count - 1 - i]->line_number,
                                 .inlined = i > 0,
                                 .method = line->method});
    }
}

/* Until the end, a stack's frames are indexes of places. */
static bool add_stack(struct packets *self, const Perfetto__Callstack *callstack)
{
    g_autofree uint32_t *places = g_new(uint32_t, callstack->n_frame_ids);
    for (size_t i = 0; i < callstack->n_frame_ids; i++)
        if (!get_index(self->place_ids, callstack->frame_ids[i], &places[i]))
            return false;
    if (callstack->n_frame_ids == 0)
        return false;
    self->spare_frames += INLINED_FOR_EACH_PLACE * callstack->n_frame_ids;
    set_index(self->stacks, callstack->iid, self->profile->stacks->len);
    struct profile_stack stack = {g_steal_pointer(&places), callstack->n_frame_ids,
                                  callstack->inferred};
    g_array_append_val(self->profile->stacks, stack);
    return true;
}

static bool add_interned(struct packets *self, const Perfetto__InternedData *data)
{
    add_strings(self, self->names, data->function_names, data->n_function_names);
    add_strings(self, self->paths, data->mapping_paths, data->n_mapping_paths);
    for (size_t i = 0; i < data->n_build_ids; i++)
        add_build_id(self, data->build_ids[i]);
    for (size_t i = 0; i < data->n_mappings; i++)
        add_module(self, data->mappings[i]);
    bool sound = true;
    for (size_t i = 0; sound && i < data->n_frames; i++)
        sound = add_place(self, data->frames[i]);
    for (size_t i = 0; sound && i < data->n_callstacks; i++)
        sound = add_stack(self, data->callstacks[i]);
    return sound;
}

static bool add_allocation(struct packets *self, uint64_t time, const Perfetto__Allocation *message)
{
    Profile *profile = self->profile;
    struct profile_allocation allocation = {{time, .task = message->task, message->bytes},
                                            message->size,
                                            .block = message->block,
                                            NEVER};
    if (!get_index(self->stacks, message->callstack_iid, &allocation.sample.stack))
        return false;
    bool is_possible = message->bytes <= MIN(MAX_ALLOCATION, MAX_ALLOCATED - self->allocated);
    if (!is_possible && !profile->warning)
        profile->warning = g_strdup("allocations of impossible sizes are left out");
    if (!is_possible || message->bytes == 0)
        return true;
    self->allocated += message->bytes;
    allocation.sample.thread = self->find_thread(self->context, message->pid, message->tid);
    allocation.type = message->type && *message->type ? string_of(self, message->type) : NULL;
    g_array_append_val(profile->allocations, allocation);
    profile->has_allocations = true;
    profile->has_blocks |= allocation.block != 0;
    return true;
}

static bool add_sample(struct packets *self, uint64_t time, const Perfetto__PerfSample *message)
{
    struct profile_sample sample = {time, .task = message->task, message->periods};
    uint64_t extent;
    if (!get_index(self->stacks, message->callstack_iid, &sample.stack) || sample.weight == 0 ||
        sample.weight > MAX_PERIODS - self->periods ||
        !g_uint64_checked_mul(&extent, sample.weight - 1, message->spacing) || extent > time)
        return false;
    self->periods += sample.weight;
    if (sample.weight > 1)
        g_array_append_val(self->runs,
                           ((struct run){self->profile->samples->len, message->spacing}));
    sample.thread = self->find_thread(self->context, message->pid, message->tid);
    g_array_append_val(self->profile->samples, sample);
    uint8_t state = (message->cpu_mode == CPU_MODE_KERNEL) * SAMPLE_IN_KERNEL |
                    !!message->waiting * SAMPLE_WAITS | message->has_cpu * SAMPLE_HAS_CPU;
    state |= message->wait < WAIT_KIND_COUNT ? message->wait * SAMPLE_WAIT_KIND : 0;
    g_byte_array_append(self->states, &state, 1);
    return true;
}

static bool add_packet(void *context, const Perfetto__TracePacket *packet)
{
    struct packets *self = context;
    if (packet->interned_data && !add_interned(self, packet->interned_data))
        return false;
    const Perfetto__ModuleSymbols *symbols = packet->module_symbols ?: packet->allocation_symbols;
    uint32_t module;
    if (symbols && get_index(self->modules, symbols->mapping_id, &module))
        for (size_t i = 0; i < symbols->n_address_symbols; i++)
            add_lines(self, module, symbols->address_symbols[i]);

    if (packet->allocation && !add_allocation(self, packet->timestamp, packet->allocation))
        return false;
    if (packet->released_block)
        g_array_append_val(self->profile->releases,
                           ((struct release){packet->released_block, packet->timestamp}));

    const Perfetto__PerfSample *sample = packet->perf_sample;
    return !sample || !sample->has_callstack_iid || add_sample(self, packet->timestamp, sample);
}

struct packets *packets_new(Profile *profile, uint64_t file_size, thread_finder *find_thread,
                            void *context)
{
    struct packets *self = g_new(struct packets, 1);
    *self = (struct packets){
        profile,
        find_thread,
        context,
        packet_reader_new(file_size, add_packet, self),
        g_array_new(FALSE, FALSE, sizeof(struct place)),
        g_array_new(FALSE, FALSE, sizeof(struct naming)),
        g_byte_array_new(),
        g_array_new(FALSE, FALSE, sizeof(struct run)),
        .spare_frames = SPARE_INLINED,
        .places_by_address = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref),
        .details = g_hash_table_new_full(hash_function, functions_equal, g_free, NULL)};
    GHashTable **tables[] = {&self->names,   &self->paths,     &self->build_ids,
                             &self->modules, &self->place_ids, &self->stacks};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        *tables[i] = g_hash_table_new(NULL, NULL);
    return self;
}

bool packets_feed(struct packets *self, const void *bytes, size_t size)
{
    return packet_reader_feed(self->reader, bytes, size);
}

/* A name may come after its frame. */
static void name_places(struct packets *self)
{
    const char *unknown = string_of(self, UNKNOWN_NAME);
    for (guint i = 0; i < self->places->len; i++) {
        const struct place *place = &g_array_index(self->places, struct place, i);
        const char *name = get_string(self->names, place->name_id);
        g_array_index(self->namings, struct naming, place->bare_frame).name =
            *name ? name : unknown;
    }
}

static void expand_stack(struct packets *self, struct profile_stack *stack)
{
    GArray *frames = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), stack->depth);
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct place *place = &g_array_index(self->places, struct place, stack->frames[i]);
        uint32_t count =
            frames->len < MAX_DEPTH && self->spare_frames >= MAX_INLINED ? place->frame_count : 1;
        self->spare_frames -= count - 1;
        if (count < place->frame_count && !self->profile->warning)
            self->profile->warning = g_strdup("too many inlined frames; some are left out");
        for (uint32_t frame = place->first_frame; frame < place->first_frame + count; frame++)
            g_array_append_val(frames, frame);
    }
    enum frame_kind root_kind = g_array_index(self->places, struct place, stack->frames[0]).kind;
    g_free(stack->frames);
    stack->depth = frames->len;
    stack->frames = (uint32_t *)g_array_free(frames, FALSE);

    const char *root = g_array_index(self->namings, struct naming, stack->frames[0]).name;
    if (root_kind == FRAME_MARKER && g_str_has_prefix(root, INCOMPLETE_PREFIX)) {
        const char *reason = root + strlen(INCOMPLETE_PREFIX);
        stack->incomplete = profile_string(self->profile, reason, strcspn(reason, "]"));
    }
}

/* Allocations are among the samples meanwhile, since their stacks need the same. */
static void find_functions_and_activities(struct packets *self)
{
    Profile *profile = self->profile;
    struct profile_allocation *allocations =
        (struct profile_allocation *)profile->allocations->data;
    guint first = profile->samples->len;
    for (guint i = 0; i < profile->allocations->len; i++) {
        struct profile_sample sample = allocations[i].sample;
        sample.weight = 1;
        g_array_append_val(profile->samples, sample);
        g_byte_array_append(self->states, &(uint8_t){SAMPLE_HAS_CPU}, 1);
    }
    profile_find_functions(profile, (const struct naming *)self->namings->data);
    profile_find_activities(profile, self->states->data);
    for (guint i = 0; i < profile->allocations->len; i++)
        allocations[i].sample.stack =
            PROFILE_AT(profile, samples, profile_sample, first + i)->stack;
    g_array_set_size(profile->samples, first);
}

void packets_finish(struct packets *self)
{
    packet_reader_free(self->reader);
    name_places(self);
    for (guint i = 0; i < self->profile->stacks->len; i++)
        expand_stack(self, PROFILE_AT(self->profile, stacks, profile_stack, i));
    find_functions_and_activities(self);
    profile_find_own_code(self->profile);
    profile_spread_runs(self->profile, self->runs);

    GHashTable *tables[] = {self->names,     self->paths,  self->build_ids, self->modules,
                            self->place_ids, self->stacks, self->details};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    g_ptr_array_unref(self->places_by_address);
    g_array_unref(self->places);
    g_array_unref(self->namings);
    g_byte_array_unref(self->states);
    g_array_unref(self->runs);
    g_free(self);
}
