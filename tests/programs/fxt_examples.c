/* Writes an FXT file to standard output: `kinds`, with a record of every type, or `limits`. */
#include <stdio.h>
#include <stdlib.h>

#include <unspool/fxt.h>

/* clang-format off */
#define TEXT(literal) {literal, sizeof(literal) - 1}
/* clang-format on */
#define WRITE(...) check(usp_fxt_write(writer, &(usp_fxt_record){__VA_ARGS__}))
#define ON(thread) .pid = 10, .tid = (thread)
#define ARGS(array) .args = (array), .arg_count = sizeof(array) / sizeof *(array)

static usp_fxt_writer *writer;

static void check(int error)
{
    if (error)
        exit(-error);
}

static int write_out(void *unused __attribute__((unused)), const void *bytes, size_t size)
{
    return fwrite(bytes, 1, size, stdout) == size ? 0 : -1;
}

static void write_kinds(void)
{
    const usp_fxt_arg all[] = {
        {TEXT("null"), USP_FXT_NULL},
        {TEXT("int32"), USP_FXT_INT32, {.i = -32}},
        {TEXT("uint32"), USP_FXT_UINT32, {.u = 4000000000}},
        {TEXT("int64"), USP_FXT_INT64, {.i = -5000000000}},
        {TEXT("uint64"), USP_FXT_UINT64, {.u = 6000000000}},
        {TEXT("double"), USP_FXT_DOUBLE, {.d = 0.25}},
        {TEXT("string"), USP_FXT_STRING, {.s = TEXT("tea")}},
        {TEXT("pointer"), USP_FXT_POINTER, {.u = 0xbeef}},
        {TEXT("koid"), USP_FXT_KOID, {.u = 12}},
        {TEXT("bool"), USP_FXT_BOOL, {.u = 1}},
    };
    const usp_fxt_arg depth[] = {{TEXT("depth"), USP_FXT_INT32, {.i = 3}}};
    const usp_fxt_arg odd[] = {
        {TEXT("x"), USP_FXT_BYTES, {.s = TEXT("\0\1\2")}},
        {TEXT("x"), USP_FXT_UINT64, {.u = UINT64_MAX}},
        {TEXT("x"), USP_FXT_DOUBLE, {.d = __builtin_inf()}},
    };
    WRITE(USP_FXT_PROVIDER, .id = 1, .name = TEXT("microseconds"));
    WRITE(USP_FXT_TICK_RATE, .id = 1000000);
    check(usp_fxt_name_process(writer, 10, "shop"));
    check(usp_fxt_name_thread(writer, 10, 11, "fiber a"));
    check(usp_fxt_name_thread(writer, 10, 12, "fiber b"));
    WRITE(USP_FXT_BEGIN, .time = 1, ON(11), .category = TEXT("c"), .name = TEXT("outer"),
          ARGS(all));
    WRITE(USP_FXT_BEGIN, .time = 1, ON(11), .name = TEXT("same tick"));
    WRITE(USP_FXT_FLOW_BEGIN, .time = 2, ON(11), .id = 5);
    WRITE(USP_FXT_END, .time = 3, ON(11));
    WRITE(USP_FXT_FLOW_STEP, .time = 4, ON(11), .id = 5);
    WRITE(USP_FXT_INSTANT, .time = 5, ON(11), .name = TEXT("instant"));
    WRITE(USP_FXT_COUNTER, .time = 5, ON(11), .name = TEXT("queue"), .id = 2, ARGS(depth));
    WRITE(USP_FXT_ASYNC_BEGIN, .time = 6, ON(11), .name = TEXT("async"), .id = 6);

    WRITE(USP_FXT_PROVIDER, .id = 2, .name = TEXT("nanoseconds"));
    WRITE(USP_FXT_COMPLETE, .time = 7000, .end_time = 9000, ON(12), .name = TEXT("complete"));
    WRITE(USP_FXT_FLOW_END, .time = 8000, ON(12), .id = 5);
    WRITE(USP_FXT_PROVIDER_EVENT, .id = 2, .kind = USP_FXT_PROVIDER_BUFFER_FULL);

    WRITE(USP_FXT_PROVIDER_SECTION, .id = 1);
    WRITE(USP_FXT_ASYNC_INSTANT, .time = 8, ON(12), .name = TEXT("midway"), .id = 6);
    WRITE(USP_FXT_ASYNC_END, .time = 10, ON(12), .name = TEXT("async"), .id = 6);
    WRITE(USP_FXT_END, .time = 11, ON(11));
    WRITE(USP_FXT_CONTEXT_SWITCH, .time = 1, .cpu = 1, .tid = 12, .id = 11,
          .kind = USP_FXT_THREAD_BLOCKED);
    WRITE(USP_FXT_WAKEUP, .time = 6, .cpu = 1, .tid = 12);
    WRITE(USP_FXT_CONTEXT_SWITCH, .time = 7, .cpu = 1, .tid = 11, .id = 12,
          .kind = USP_FXT_THREAD_RUNNING);
    WRITE(USP_FXT_LOG, .time = 12, ON(11), .data = TEXT("a\033[2J\n\xff"));
    WRITE(USP_FXT_USERSPACE_OBJECT, .pid = 10, .id = 99, .name = TEXT("promise"), ARGS(odd));
    WRITE(USP_FXT_BLOB, .kind = USP_FXT_BLOB_RAW, .name = TEXT("blob"), .data = TEXT("bytes"));
}

static void write_limits(void)
{
    static char name[1 << 20];
    for (uint64_t i = 0; i < 80000; i++) {
        snprintf(name, sizeof name, "%d on %d", (int)(i % 40000), (int)(1000 + i % 40000 % 300));
        WRITE(USP_FXT_INSTANT, .time = i, ON(1000 + i % 40000 % 300), .name = usp_fxt_text(name));
    }
    memset(name, 'x', sizeof name - 1);
    WRITE(USP_FXT_INSTANT, .time = 80000, ON(1000), .name = usp_fxt_text(name));
}

int main(int argc, char **argv)
{
    writer = usp_fxt_writer_new(write_out, NULL);
    if (argc > 1 && strcmp(argv[1], "limits") == 0)
        write_limits();
    else
        write_kinds();
    return -usp_fxt_writer_free(writer);
}
