#include "views/labels.h"

#include <inttypes.h>

#include "base/clock.h"
#include "code/module.h"
#include "views/amounts.h"

/*
 * Glue that a runtime generated for itself, and that no tier compiled from the program. Code that
 * is known only to lie in generated memory may be anything.
 */
static bool is_stub(const Profile *profile, const struct frame *frame)
{
    return frame->kind == FRAME_JIT && frame->tier == TIER_UNKNOWN &&
           PROFILE_AT(profile, functions, function, frame->function)->origin == ORIGIN_RUNTIME &&
           !g_str_equal(module_name(profile, frame->module), JIT_PATH);
}

unsigned category_of(const Profile *profile, const struct frame *frame)
{
    if (is_stub(profile, frame))
        return FRAME_NATIVE;
    if (frame->kind != FRAME_MARKER)
        return frame->kind;
    const char *name = PROFILE_AT(profile, functions, function, frame->function)->name;
    if (g_str_has_prefix(name, INCOMPLETE_PREFIX))
        return CATEGORY_INCOMPLETE;
    return g_str_equal(name, "[kernel]") ? FRAME_KERNEL : FRAME_MARKER;
}

const char *category_name(unsigned category)
{
    static const char *const names[CATEGORY_COUNT] = {
        [FRAME_MARKER] = "other",  [FRAME_NATIVE] = "native",
        [FRAME_KERNEL] = "kernel", [FRAME_INTERPRETED] = "interpreted",
        [FRAME_JIT] = "JIT",       [CATEGORY_INCOMPLETE] = "incomplete",
    };
    return names[category];
}

const char *profile_title(const Profile *profile)
{
    return *profile->command ? profile->command : "Trace";
}

char *short_title(const Profile *profile)
{
    g_autoptr(GRegex) folders = g_regex_new("(?<![^ ])/[^ ]*/(?=[^ ])", G_REGEX_RAW, 0, NULL);
    return g_regex_replace_literal(folders, profile_title(profile), -1, 0, "", 0, NULL)
               ?: g_strdup(profile_title(profile));
}

static const char *why_no_samples(const Profile *profile)
{
    if (profile->measure == MEASURE_LIVE && profile->allocations->len > 0)
        return "No sampled block is still live";
    if (profile->filter)
        return "No samples match";
    return profile->measure == MEASURE_TIME ? "There are no samples in this recording"
                                            : "There are no allocation samples in this recording";
}

char *profile_summary(const Profile *profile)
{
    uint64_t count = profile_count(profile);
    double seconds = (double)(profile->end_time - profile->start_time) / SECOND;
    if (count == 0)
        return g_strdup(why_no_samples(profile));
    if (profile->measure == MEASURE_TIME)
        return g_strdup_printf("%" PRIu64 " samples of %s time at %u Hz over %.1f s", count,
                               profile->wall ? "wall" : "CPU", profile->frequency, seconds);
    return g_strdup_printf("%s %s %.1f s, from %" PRIu64 " sample%s",
                           amount_in_bytes((double)profile_weight(profile)).text,
                           profile->measure == MEASURE_LIVE ? "of native memory still live after"
                                                            : "allocated in",
                           seconds, count, count == 1 ? "" : "s");
}

char *thread_label(const struct thread *thread)
{
    return g_strdup_printf("%s (%" PRIu64 ")", *thread->name ? thread->name : "thread",
                           thread->tid);
}

const char *module_name(const Profile *profile, uint32_t module)
{
    const char *path = PROFILE_AT(profile, modules, profile_module, module)->path;
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *function_home(const Profile *profile, const struct function *function)
{
    if (function->kind == FRAME_MARKER)
        return g_strdup("-");
    const char *name = module_name(profile, function->module), *version = strstr(name, ".so.");
    size_t length = version ? version - name + strlen(".so") : strlen(name);
    return g_strdup_printf("%.*s%s", (int)length, name, function->has_other_modules ? " +" : "");
}
