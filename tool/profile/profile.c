#include "profile/profile.h"

#include "base/text.h"

static void clear_stack(void *stack)
{
    g_free(((struct profile_stack *)stack)->frames);
}

Profile *profile_new(void)
{
    Profile *profile = g_new(Profile, 1);
    *profile = (Profile){
        .engine = "",
        .command = "",
        .modules = g_array_new(FALSE, FALSE, sizeof(struct profile_module)),
        .functions = g_array_new(FALSE, FALSE, sizeof(struct function)),
        .frames = g_array_new(FALSE, FALSE, sizeof(struct frame)),
        .stacks = g_array_new(FALSE, FALSE, sizeof(struct profile_stack)),
        .threads = g_array_new(FALSE, FALSE, sizeof(struct thread)),
        .losses = g_array_new(FALSE, FALSE, sizeof(struct loss)),
        .samples = g_array_new(FALSE, FALSE, sizeof(struct profile_sample)),
        .instants = g_array_new(FALSE, FALSE, sizeof(struct instant)),
        .spans = g_array_new(FALSE, FALSE, sizeof(struct span)),
        .memory = g_array_new(FALSE, FALSE, sizeof(struct memory_reading)),
        .notices = g_ptr_array_new(),
        .strings = g_string_chunk_new(4096),
        .allocations = g_array_new(FALSE, FALSE, sizeof(struct profile_allocation)),
        .releases = g_array_new(FALSE, FALSE, sizeof(struct release)),
    };
    profile->time_samples = g_array_ref(profile->samples);
    g_array_set_clear_func(profile->stacks, clear_stack);
    return profile;
}

void profile_free(Profile *profile)
{
    GArray *arrays[] = {profile->modules,      profile->functions,   profile->frames,
                        profile->stacks,       profile->threads,     profile->losses,
                        profile->samples,      profile->instants,    profile->spans,
                        profile->time_samples, profile->allocations, profile->releases};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_array_unref(profile->memory);
    g_ptr_array_unref(profile->notices);
    g_string_chunk_free(profile->strings);
    g_free(profile->warning);
    g_free(profile->filter);
    g_free(profile);
}

static bool is_plain(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (!g_ascii_isprint(text[i]))
            return false;
    return true;
}

const char *profile_string(Profile *profile, const void *text, size_t size)
{
    g_autofree char *printable = is_plain(text, size) ? g_strndup(size ? text : "", size)
                                                      : text_printable(text, (gssize)size);
    return g_string_chunk_insert_const(profile->strings, printable);
}

uint64_t profile_weight(const Profile *profile)
{
    uint64_t weight = 0;
    for (guint i = 0; i < profile->samples->len; i++)
        weight += PROFILE_AT(profile, samples, profile_sample, i)->weight;
    return weight;
}

static int compare_times(const void *one, const void *other)
{
    return compare_ascending(*(const uint64_t *)one, *(const uint64_t *)other);
}

void sort_by_time(GArray *array)
{
    size_t size = g_array_get_element_size(array), sorted = 1;
    while (sorted < array->len &&
           compare_times(array->data + (sorted - 1) * size, array->data + sorted * size) <= 0)
        sorted++;
    if (sorted < array->len)
        g_array_sort(array, compare_times);
}
