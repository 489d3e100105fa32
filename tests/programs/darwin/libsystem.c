int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *library);
void _tlv_atexit(void (*function)(void *), void *argument);

void _tlv_atexit(void (*function)(void *), void *argument)
{
    extern void *__dso_handle;
    __cxa_thread_atexit_impl(function, argument, &__dso_handle);
}
