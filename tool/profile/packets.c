/*
 * The file has a frame for each address, and tells only later which calls are inlined there. The
 * profile has a frame for each call. So stacks are kept as runs of addresses ("places") until the
 * stream has ended, and are then expanded. That multiplies sizes which the file chooses, so it has
 * a budget in proportion to the file.
 */
#include "profile/packets.h"

#include <string.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "profile/activities.h"
#include "profile/format.h"
#include "profile/identity.h"
#include "profile/own_code.h"
#include "profile/perfetto.pb-c.h"

enum {
    PACKET_TAG = 0x0a, /* field 1, with a length */
    MAX_PACKET = 16 << 20,
    SCRATCH_SIZE = 4096,
    MAX_INLINED = 256,
    MAX_DEPTH = 1 << 20,
    INLINED_FOR_EACH_PLACE = 16, /* on average, beyond the first so many: */
    SPARE_INLINED = 16 << 20,
};

/* No address space holds a larger object, and a larger sum would overflow in a percentage. */
#define MAX_ALLOCATION (UINT64_C(1) << 48)
#define MAX_ALLOCATED (UINT64_C(1) << 56)

/* A frame as the file has it: one address, which stands for a run of the profile's frames. */
struct place {
    uint32_t module;
    uint64_t address;
    enum frame_kind kind;
    enum frame_tier tier;
    uint32_t first_frame, frame_count;
};

/* Nearly every packet is unpacked within this, which saves a tenth of the time of loading. */
struct scratch {
    size_t used;
    bool has_spilled; /* into the heap */
    _Alignas(uint64_t) uint8_t bytes[SCRATCH_SIZE];
};

struct packets {
    Profile *profile;
    uint32_t (*find_thread)(void *context, uint64_t pid, uint64_t tid);
    void *context;
    GByteArray *pending;
    GArray *places;
    GArray *namings;       /* for each of the profile's frames */
    GByteArray *states;    /* for each of its samples */
    uint64_t spare_frames; /* that inlining may still add to stacks */
    uint64_t allocated;

    /* From the file's ids to strings, or to an index plus one. */
    GHashTable *names, *paths, *build_ids, *modules, *place_ids, *stacks;
    GPtrArray *places_by_address; /* a table for each module */
    struct scratch scratch;
};

struct packets *packets_new(Profile *profile, uint32_t (*find_thread)(void *, uint64_t, uint64_t),
                            void *context)
{
    struct packets *self = g_new(struct packets, 1);
    *self = (struct packets){
        profile,
        find_thread,
        context,
        g_byte_array_new(),
        g_array_new(FALSE, FALSE, sizeof(struct place)),
        g_array_new(FALSE, FALSE, sizeof(struct naming)),
        g_byte_array_new(),
        .spare_frames = SPARE_INLINED,
        .places_by_address = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref)};
    GHashTable **tables[] = {&self->names,   &self->paths,     &self->build_ids,
                             &self->modules, &self->place_ids, &self->stacks};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        *tables[i] = g_hash_table_new(NULL, NULL);
    return self;
}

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
    if (!*naming.name)
        naming.name = profile_string(profile, "[unknown]", strlen("[unknown]"));
    g_array_append_val(self->namings, naming);
    frame.module = place->module;
    frame.address = place->address;
    frame.kind = place->kind;
    frame.tier = place->tier;
    g_array_append_val(profile->frames, frame);
}

static bool add_place(struct packets *self, const Perfetto__Frame *frame)
{
    struct place place = {
        .address = frame->rel_pc, .first_frame = self->profile->frames->len, .frame_count = 1};
    place.kind = frame->has_kind && frame->kind < FRAME_KIND_COUNT ? frame->kind : FRAME_NATIVE;
    place.tier = frame->tier < TIER_COUNT ? frame->tier : TIER_UNKNOWN;
    if (!get_index(self->modules, frame->mapping_id, &place.module))
        return false;
    add_frame(self, &place, (struct naming){get_string(self->names, frame->function_name_id)},
              (struct frame){0});
    set_index(self->place_ids, frame->iid, self->places->len);
    set_index(self->places_by_address->pdata[place.module], place.address, self->places->len);
    g_array_append_val(self->places, place);
    return true;
}

static const char *string_of(struct packets *self, const char *text)
{
    return text ? profile_string(self->profile, text, strlen(text)) : NULL;
}

static void add_line(struct packets *self, const struct place *place, const Perfetto__Line *line,
                     bool is_inlined)
{
    const char *name = line->function_name ?: "";
    g_autofree char *method = line->parameters ? g_strconcat(name, line->parameters, NULL) : NULL;
    struct frame frame = {.file = string_of(self, line->source_file_name),
                          .line = line->line_number,
                          .inlined = is_inlined,
                          .method = string_of(self, method)};
    const char *home = line->home && !*line->home ? frame.file : string_of(self, line->home);
    add_frame(self, place,
              (struct naming){string_of(self, name), string_of(self, line->scope), home}, frame);
}

static void add_lines(struct packets *self, uint32_t module,
                      const Perfetto__AddressSymbols *symbols)
{
    uint32_t index;
    if (symbols->n_lines == 0 ||
        !get_index(self->places_by_address->pdata[module], symbols->address, &index))
        return;
    struct place *place = &g_array_index(self->places, struct place, index);
    place->first_frame = self->profile->frames->len;
    place->frame_count = MIN(symbols->n_lines, MAX_INLINED);
    for (uint32_t i = 0; i < place->frame_count; i++)
        add_line(self, place, symbols->lines[symbols->n_lines - 1 - i], i > 0);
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

static bool add_packet(struct packets *self, const Perfetto__TracePacket *packet)
{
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

    const Perfetto__PerfSample *message = packet->perf_sample;
    if (!message || !message->has_callstack_iid)
        return true;
    struct profile_sample sample = {packet->timestamp, .task = message->task, .weight = 1};
    if (!get_index(self->stacks, message->callstack_iid, &sample.stack))
        return false;
    sample.thread = self->find_thread(self->context, message->pid, message->tid);
    g_array_append_val(self->profile->samples, sample);
    uint8_t state = (message->cpu_mode == CPU_MODE_KERNEL) * SAMPLE_IN_KERNEL |
                    !!message->waiting * SAMPLE_WAITS | message->has_cpu * SAMPLE_HAS_CPU;
    state |= message->wait < WAIT_KIND_COUNT ? message->wait * SAMPLE_WAIT_KIND : 0;
    g_byte_array_append(self->states, &state, 1);
    return true;
}

static void *scratch_take(void *context, size_t size)
{
    struct scratch *scratch = context;
    if (size >= sizeof scratch->bytes - scratch->used) {
        scratch->has_spilled = true;
        return malloc(size);
    }
    void *start = scratch->bytes + scratch->used;
    scratch->used += (size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
    return start;
}

static void scratch_give_back(void *context, void *start)
{
    if ((uintptr_t)start - (uintptr_t)context >= sizeof(struct scratch))
        free(start);
}

static bool unpack_packet(struct packets *self, const uint8_t *bytes, size_t size)
{
    struct scratch *scratch = &self->scratch;
    scratch->used = scratch->has_spilled = 0;
    ProtobufCAllocator allocator = {scratch_take, scratch_give_back, scratch};
    Perfetto__TracePacket *packet = perfetto__trace_packet__unpack(&allocator, size, bytes);
    bool sound = packet && add_packet(self, packet);
    if (scratch->has_spilled)
        perfetto__trace_packet__free_unpacked(packet, &allocator);
    return sound;
}

bool packets_feed(struct packets *self, const void *bytes, size_t size)
{
    GByteArray *pending = g_byte_array_append(self->pending, bytes, size);
    struct cursor rest = cursor_of(pending->data, pending->len);
    size_t done = 0;
    bool sound = true;
    while (rest.left && sound) {
        bool is_packet = cursor_u8(&rest) == PACKET_TAG, has_room = rest.left >= MAX_VARINT;
        uint64_t length = cursor_varint(&rest);
        sound = is_packet && length <= MAX_PACKET && !(has_room && rest.has_failed);
        const uint8_t *start = cursor_take(&rest, length);
        if (!sound || rest.has_failed) /* the rest of it may be yet to come */
            break;
        sound = unpack_packet(self, start, length);
        done = pending->len - rest.left;
    }
    g_byte_array_remove_range(pending, 0, done);
    return sound;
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
        g_array_append_val(profile->samples, allocations[i].sample);
        g_byte_array_append(self->states, &(uint8_t){SAMPLE_HAS_CPU}, 1);
    }
    profile_find_functions(profile, (const struct naming *)self->namings->data);
    profile_find_activities(profile, self->states->data);
    for (guint i = 0; i < profile->allocations->len; i++)
        allocations[i].sample = *PROFILE_AT(profile, samples, profile_sample, first + i);
    g_array_set_size(profile->samples, first);
}

void packets_finish(struct packets *self)
{
    for (guint i = 0; i < self->profile->stacks->len; i++)
        expand_stack(self, PROFILE_AT(self->profile, stacks, profile_stack, i));
    find_functions_and_activities(self);
    profile_find_own_code(self->profile);

    GHashTable *tables[] = {self->names,   self->paths,     self->build_ids,
                            self->modules, self->place_ids, self->stacks};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    g_ptr_array_unref(self->places_by_address);
    g_array_unref(self->places);
    g_array_unref(self->namings);
    g_byte_array_unref(self->states);
    g_byte_array_unref(self->pending);
    g_free(self);
}
