/*
 *   header | section table | probes | providers | fire offsets | enabled offsets | map | strings
 *
 * The last four sections are shared by all providers. Each provider adds two of its own: its entry,
 * and its run of the probes. The map sends every argument to itself, so one copy serves all probes.
 */
#include "probe/dof.h"

#include <string.h>

/* The strings come first because a provider cannot name section 0 as its enabled offsets. */
enum {
    STRINGS,
    ARGUMENT_MAP,
    FIRE_OFFSETS,
    ENABLED_OFFSETS,
    SHARED_SECTIONS,
    SECTIONS_PER_PROVIDER = 2,
};

/* Private/Private/Unknown, as for a provider without `#pragma D attributes`. */
enum {
    DEFAULT_ATTRIBUTES = 0x01010000
};

struct layout {
    size_t sections, probes, providers, fire_offsets, enabled_offsets, map, strings, end;
};

static struct layout lay_out(const struct usp_dof_plan *plan)
{
    struct layout at = {.sections = SHARED_SECTIONS + SECTIONS_PER_PROVIDER * plan->providers};
    at.probes = sizeof(struct usp_dof_header) + at.sections * sizeof(struct usp_dof_section);
    at.providers = at.probes + plan->probes * sizeof(struct usp_dof_probe_entry);
    at.fire_offsets = at.providers + plan->providers * sizeof(struct usp_dof_provider_entry);
    at.enabled_offsets = at.fire_offsets + plan->probes * sizeof(int32_t);
    at.map = at.enabled_offsets + plan->probes * sizeof(int32_t);
    at.strings = at.map + USP_DOF_ARGUMENTS_MAX;
    at.end = at.strings + 1 + plan->string_bytes; /* the table starts with an empty string */
    return at;
}

void usp_dof_plan_add(struct usp_dof_plan *plan, const struct usp_dof_probe *probe)
{
    if (probe->provider != plan->last_provider) {
        plan->last_provider = probe->provider;
        plan->providers++;
        plan->string_bytes += strlen(probe->provider) + 1;
    }
    plan->probes++;
    plan->string_bytes += strlen(probe->function) + 1 + strlen(probe->name) + 1;
    for (unsigned i = 0; i < probe->count; i++)
        plan->string_bytes += strlen(probe->types[i]) + 1;
}

size_t usp_dof_plan_size(const struct usp_dof_plan *plan)
{
    return lay_out(plan).end;
}

static struct usp_dof_section *section(const struct usp_dof_writer *writer, uint32_t index)
{
    return (struct usp_dof_section *)(writer->image + sizeof(struct usp_dof_header)) + index;
}

static void *contents(const struct usp_dof_writer *writer, uint32_t index)
{
    return writer->image + section(writer, index)->offset;
}

static struct usp_dof_section table(uint32_t type, uint32_t entry_size, size_t from, size_t to)
{
    return (struct usp_dof_section){type, entry_size, USP_DOF_LOADED, entry_size, from, to - from};
}

void usp_dof_start(struct usp_dof_writer *writer, void *image, const struct usp_dof_plan *plan)
{
    struct layout at = lay_out(plan);
    *writer = (struct usp_dof_writer){
        .image = image, .providers_offset = at.providers, .probes_offset = at.probes};
    *(struct usp_dof_header *)image = (struct usp_dof_header){
        .magic = {0x7f, 'D', 'O', 'F'},
        .model = USP_DOF_MODEL_64_BIT,
        .encoding = USP_DOF_LITTLE_ENDIAN,
        .version = USP_DOF_VERSION,
        .dif_version = 2,
        .dif_registers = 8,
        .dif_tuple_registers = 8,
        .header_size = sizeof(struct usp_dof_header),
        .section_size = sizeof(struct usp_dof_section),
        .section_count = at.sections,
        .section_offset = sizeof(struct usp_dof_header),
        .loaded_size = at.end,
        .file_size = at.end,
    };
    *section(writer, STRINGS) = (struct usp_dof_section){
        USP_DOF_STRINGS, 1, USP_DOF_LOADED, 0, at.strings, at.end - at.strings};
    *section(writer, ARGUMENT_MAP) = table(USP_DOF_ARGUMENT_MAP, 1, at.map, at.strings);
    *section(writer, FIRE_OFFSETS) =
        table(USP_DOF_FIRE_OFFSETS, sizeof(int32_t), at.fire_offsets, at.enabled_offsets);
    *section(writer, ENABLED_OFFSETS) =
        table(USP_DOF_ENABLED_OFFSETS, sizeof(int32_t), at.enabled_offsets, at.map);
    writer->image[at.strings] = '\0';
    for (int i = 0; i < USP_DOF_ARGUMENTS_MAX; i++)
        writer->image[at.map + i] = i;
}

static uint32_t add_string(struct usp_dof_writer *writer, const char *text)
{
    uint32_t index = 1 + writer->done.string_bytes;
    size_t size = strlen(text) + 1;
    memcpy((char *)contents(writer, STRINGS) + index, text, size);
    writer->done.string_bytes += size;
    return index;
}

/* The index of the section that holds the latest provider's probes. Its entry is in the next. */
static uint32_t probes_section(const struct usp_dof_writer *writer)
{
    return SHARED_SECTIONS + SECTIONS_PER_PROVIDER * (writer->done.providers - 1);
}

static void add_provider(struct usp_dof_writer *writer, const char *name)
{
    struct usp_dof_provider_entry entry = {
        .strings = STRINGS,
        .argument_map = ARGUMENT_MAP,
        .fire_offsets = FIRE_OFFSETS,
        .enabled_offsets = ENABLED_OFFSETS,
        .name = add_string(writer, name),
    };
    for (size_t i = 0; i < sizeof entry.attributes / sizeof *entry.attributes; i++)
        entry.attributes[i] = DEFAULT_ATTRIBUTES;
    size_t offset = writer->providers_offset + writer->done.providers++ * sizeof entry;
    size_t probe_size = sizeof(struct usp_dof_probe_entry);
    entry.probes = probes_section(writer);
    writer->done.last_provider = name;

    *section(writer, entry.probes) =
        (struct usp_dof_section){USP_DOF_PROBES, 8, USP_DOF_LOADED, probe_size,
                                 writer->probes_offset + writer->done.probes * probe_size};
    *section(writer, entry.probes + 1) =
        (struct usp_dof_section){USP_DOF_PROVIDER, 4, USP_DOF_LOADED, 0, offset, sizeof entry};
    memcpy(writer->image + offset, &entry, sizeof entry);
}

static void set_offset(struct usp_dof_writer *writer, uint32_t table_index, const void *site)
{
    int32_t *offsets = contents(writer, table_index);
    offsets[writer->done.probes] = (intptr_t)site - (intptr_t)writer->image;
}

void usp_dof_add(struct usp_dof_writer *writer, const struct usp_dof_probe *probe)
{
    if (probe->provider != writer->done.last_provider)
        add_provider(writer, probe->provider);

    struct usp_dof_probe_entry entry = {
        .first_fire_offset = writer->done.probes,
        .fire_offset_count = 1,
        .first_enabled_offset = writer->done.probes,
        .enabled_offset_count = 1,
        .native_count = probe->count,
        .translated_count = probe->count,
    };
    entry.function = add_string(writer, probe->function);
    entry.name = add_string(writer, probe->name);
    for (unsigned i = 0; i < probe->count; i++) {
        uint32_t index = add_string(writer, probe->types[i]);
        if (i == 0)
            entry.native_types = entry.translated_types = index;
    }
    set_offset(writer, FIRE_OFFSETS, probe->fire);
    set_offset(writer, ENABLED_OFFSETS, probe->enabled);

    struct usp_dof_section *probes = section(writer, probes_section(writer));
    memcpy(writer->image + probes->offset + probes->size, &entry, sizeof entry);
    probes->size += sizeof entry;
    writer->done.probes++;
}
