#include "capture/engine.h"

#include "base/error.h"
#include "base/table.h"

/* Perf events disturb a program least, but they see a thread only while it runs. */
static struct engine *open_without_bpf(const struct capture_plan *plan, GError **error)
{
    g_autoptr(GError) first = NULL;
    g_autoptr(GError) second = NULL;
    struct engine *engine =
        plan->wall ? pause_engine_open(plan, &first) : perf_engine_open_assisted(plan, &first);
    if (engine)
        return engine;
    engine = plan->wall ? perf_engine_open(plan, &second) : pause_engine_open(plan, &second);
    if (engine)
        engine->remark = g_strdup(first->message);
    else
        error_set(error, second->code, "no engine works here: %s. Also, %s", first->message,
                  second->message);
    return engine;
}

static struct engine *open_best(const struct capture_plan *plan, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    struct engine *engine = bpf_engine_open_assisted(plan, &refusal);
    if (engine)
        return engine;
    engine = open_without_bpf(plan, error);
    /* Whatever stops the next choice is the greater obstacle, and one line is enough. */
    if (engine && !engine->remark)
        engine->remark = g_strconcat("no kernel frames: ", refusal->message, NULL);
    return engine;
}

static const struct engine_type types[] = {
    {"auto", open_best},
    {"perf", perf_engine_open},
    {"pause", pause_engine_open},
    {"bpf", bpf_engine_open},
};

const struct engine_type *engine_type_named(const char *name)
{
    return TABLE_FIND(types, name);
}

char *engine_type_names(void)
{
    return TABLE_NAMES(types);
}

void engine_free(struct engine *engine)
{
    g_free(engine->remark);
    engine->ops->free(engine);
}
