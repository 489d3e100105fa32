/* What the kept recordings are of: two threads, each with ten orders of every kind of event. */
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include <unspool/probe.h>
#include <unspool/trace.h>

enum {
    ORDERS = 10,
    PRICING_NS = 4000000,
};

static usp_probe *sold, *pack_start, *pack_done;

static long cpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((always_inline)) static inline void add_tax(void)
{
    for (volatile int i = 0; i < 100000; i++) {
    }
}

__attribute__((noinline)) static void price(void)
{
    USP_SPAN("pricing");
    for (long end = cpu_time() + PRICING_NS; cpu_time() < end;)
        add_tax();
}

static void *take_orders(void *name)
{
    pthread_setname_np(pthread_self(), name);
    for (int order = 0; order < ORDERS; order++) {
        USP_SPAN("checkout", USP_INT("order", order));
        USP_COUNTER("queue", ORDERS - order);
        price();
        usp_probe_fire(sold, "tea", order);
        usp_probe_fire(pack_start);
        usleep(1000);
        usp_probe_fire(pack_done);
    }
    return NULL;
}

int main(void)
{
    usp_provider *shop = usp_provider_new("shop", USP_LAZY);
    sold = usp_probe_new(shop, "sold", "char *item, int count");
    pack_start = usp_probe_new(shop, "pack__start", "");
    pack_done = usp_probe_new(shop, "pack__done", "");
    usp_provider_load(shop);

    pthread_t other;
    pthread_create(&other, NULL, take_orders, "till-2");
    take_orders("till-1");
    return pthread_join(other, NULL);
}
