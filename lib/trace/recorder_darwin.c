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

void usp_recorder_after_fork(void)
{
}
