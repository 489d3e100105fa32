/* `unspool record` runs on Linux alone, so there is nobody to shake hands with. */
#include "trace/recorder.h"

void usp_recorder_load(const char *variable __attribute__((unused)))
{
}

void usp_recorder_answer(void)
{
}

const char *usp_recorder_probes(void)
{
    return "";
}

usp_fxt_string usp_recorder_string(const char *text __attribute__((unused)),
                                   size_t limit __attribute__((unused)))
{
    return usp_fxt_text(NULL);
}

void usp_recorder_after_fork(void)
{
}
