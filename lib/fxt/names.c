#include <unspool/fxt.h>

int usp_fxt_name_process(usp_fxt_writer *writer, uint64_t pid, const char *name)
{
    return usp_fxt_write(writer, &(usp_fxt_record){.type = USP_FXT_KERNEL_OBJECT,
                                                   .kind = USP_FXT_OBJECT_PROCESS,
                                                   .id = pid,
                                                   .name = usp_fxt_text(name)});
}

int usp_fxt_name_thread(usp_fxt_writer *writer, uint64_t pid, uint64_t tid, const char *name)
{
    usp_fxt_arg process = {usp_fxt_text("process"), USP_FXT_KOID, {.u = pid}};
    return usp_fxt_write(writer, &(usp_fxt_record){.type = USP_FXT_KERNEL_OBJECT,
                                                   .kind = USP_FXT_OBJECT_THREAD,
                                                   .id = tid,
                                                   .name = usp_fxt_text(name),
                                                   .args = &process,
                                                   .arg_count = 1});
}
