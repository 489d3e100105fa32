#include "probe/dof_describe.h"

#include <string.h>

#include "probe/backend.h"
#include "probe/dof_sites.h"

const size_t usp_backend_provider_name_max = USP_DOF_PROVIDER_NAME_MAX;
const size_t usp_backend_probe_name_max = USP_DOF_PROBE_NAME_MAX;

_Static_assert((int)USP_ARGUMENTS_MAX <= USP_DOF_ARGUMENTS_MAX, "the argument map covers them");

static const char own_provider[] = "unspool";

static void copy(char *to, size_t longest, const char *from, size_t length)
{
    length = length < longest ? length : longest;
    memcpy(to, from, length);
    to[length] = '\0';
}

/* As `dtrace -h` does, so that compile__end is compile-end however it was defined. */
static void hyphenate(char *to, const char *from)
{
    while (*from) {
        bool pair = from[0] == '_' && from[1] == '_';
        *to++ = pair ? '-' : *from;
        from += 1 + pair;
    }
    *to = '\0';
}

static void start(struct usp_dof_probe *result, const char *provider, uint32_t site)
{
    *result = (struct usp_dof_probe){
        .provider = provider,
        .function = "usp_probe_fire",
        .fire = usp_dof_sites[site] + USP_DOF_RECORDED_FIRE,
        .enabled = usp_dof_sites[site] + USP_DOF_RECORDED_ENABLED,
    };
}

void usp_dof_describe(const struct usp_probe *probe, uint32_t site, struct usp_dof_probe *result)
{
    start(result, probe->provider->name, site);
    const char *first = strchr(probe->name, ':'), *last = strrchr(probe->name, ':');
    if (first != last) {
        copy(result->function, USP_DOF_FUNCTION_NAME_MAX, first + 1, last - first - 1);
        copy(result->name, USP_DOF_PROBE_NAME_MAX, last + 1, strlen(last + 1));
    } else {
        hyphenate(result->name, probe->name);
    }
    result->count = probe->signature->count;
    for (unsigned i = 0; i < result->count; i++) {
        enum usp_type type = probe->signature->types[i];
        /* D has no bool. */
        result->types[i] = usp_types[type == USP_TYPE_BOOL ? USP_TYPE_UINT8 : type].name;
    }
}

void usp_dof_module(const struct usp_probe *probe, char module[USP_DOF_MODULE_NAME_MAX + 1])
{
    const char *name = strchr(probe->name, ':') ? probe->name : USP_DOF_OWN_MODULE;
    copy(module, USP_DOF_MODULE_NAME_MAX, name, strcspn(name, ":"));
}

void usp_dof_describe_anchor(struct usp_dof_probe *result)
{
    start(result, own_provider, USP_DOF_ANCHOR_SITE);
    hyphenate(result->name, "anchor");
}

bool usp_dof_provider_is_allowed(const char *name)
{
    static const char *const reserved[] = {"pid", "objc", "oneshot", own_provider};
    for (size_t i = 0; i < sizeof reserved / sizeof *reserved; i++)
        if (strcmp(name, reserved[i]) == 0)
            return false;
    return true;
}
