/* The native method of tests/workloads/Stacks.java: it calls back into Java from inside qsort. */
#include <jni.h>
#include <stdlib.h>

struct callback {
    JNIEnv *java;
    jobject task;
    jmethodID run;
};

static int compare_in_java(const void *left, const void *right, void *context)
{
    const struct callback *callback = context;
    (*callback->java)->CallVoidMethod(callback->java, callback->task, callback->run);
    return *(const int *)left - *(const int *)right;
}

JNIEXPORT void JNICALL Java_Stacks_throughC(JNIEnv *java, jclass stacks, jobject task);

JNIEXPORT void JNICALL Java_Stacks_throughC(JNIEnv *java, jclass stacks, jobject task)
{
    (void)stacks;
    jclass runnable = (*java)->FindClass(java, "java/lang/Runnable");
    struct callback callback = {java, task, (*java)->GetMethodID(java, runnable, "run", "()V")};
    int pair[] = {2, 1};
    qsort_r(pair, 2, sizeof *pair, compare_in_java, &callback);
}
