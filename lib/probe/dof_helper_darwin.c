#include "probe/dof_helper.h"

#include <fcntl.h>
#include <string.h>

#include "probe/dof_format.h"
#include "sys/darwin.h"
#include "sys/sys.h"

/* From <sys/dtrace.h>, which cross-compilers do not carry. */
#define DTRACEHIOC_REMOVE 0x20006802ul
#define DTRACEHIOC_ADDDOF 0x80086804ul

struct registration {
    uint64_t count;
    char module[USP_DOF_MODULE_NAME_MAX + 1];
    uint64_t base;  /* of the image's offsets; a deferred image must also lie here */
    uint64_t image; /* replaced by its generation */
};

int usp_dof_helper_open(void)
{
    return usp_sys_open("/dev/dtracehelper", O_RDWR, 0);
}

int usp_dof_helper_add(int helper, const void *image, const char *module)
{
    struct registration registration = {1, "", (uintptr_t)image, (uintptr_t)image};
    memcpy(registration.module, module, strnlen(module, USP_DOF_MODULE_NAME_MAX));
    uint64_t address = (uintptr_t)&registration;
    int error = usp_sys_control(helper, DTRACEHIOC_ADDDOF, (uintptr_t)&address);
    return error ?: (int)(registration.image & INT32_MAX);
}

void usp_dof_helper_remove(int helper, int generation)
{
    /* It fails only for a generation that the kernel does not hold. */
    usp_sys_control(helper, DTRACEHIOC_REMOVE, generation);
}
