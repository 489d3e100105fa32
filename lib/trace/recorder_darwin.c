/* `unspool record` runs on Linux alone, so there is nobody to shake hands with. */
#include "trace/recorder.h"

#include "sys/compiler.h"

void usp_recorder_load(USP_UNUSED const char *variable)
{
}

void usp_recorder_answer(void)
{
}

const char *usp_recorder_probes(void)
{
    return "";
}

usp_fxt_string usp_recorder_string(USP_UNUSED const char *text, USP_UNUSED size_t limit)
{
    return usp_fxt_text(NULL);
}

void usp_recorder_after_fork(void)
{
}
