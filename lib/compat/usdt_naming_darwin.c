#include "compat/usdt_naming.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "probe/define.h"
#include "probe/dof_format.h"
#include "probe/message.h"

usp_probe *usp_usdt_define(const usdt_provider_t *provider, const usdt_probedef_t *probedef,
                           const char *signature)
{
    if (strlen(probedef->function) > USP_DOF_FUNCTION_NAME_MAX || !*probedef->name ||
        strlen(probedef->name) > USP_DOF_PROBE_NAME_MAX || strchr(probedef->name, ':')) {
        usp_probe_fail(EINVAL,
                       "probe \"%.64s\" needs a name of 1 to %d bytes without ':', and a function "
                       "of at most %d",
                       probedef->name, USP_DOF_PROBE_NAME_MAX, USP_DOF_FUNCTION_NAME_MAX);
        return NULL;
    }
    char name[USP_DOF_MODULE_NAME_MAX + USP_DOF_FUNCTION_NAME_MAX + USP_DOF_PROBE_NAME_MAX + 3];
    int module_length = strcspn(provider->module, ":");
    snprintf(name, sizeof name, "%.*s:%s:%s",
             module_length < USP_DOF_MODULE_NAME_MAX ? module_length : USP_DOF_MODULE_NAME_MAX,
             provider->module, probedef->function, probedef->name);
    return usp_probe_define(provider->file, name, signature);
}
