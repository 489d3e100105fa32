/*
 * rare_kernel_time SECONDS: mostly computes, with a short system call now and then, and more seldom
 * a burst of page faults. Prints the shares, and then how often it was stopped for each
 * millisecond.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "spinning.h"

enum {
    PAGE = 4096,
    PAGES = 2000,
};

static char block[1 << 20];
static volatile unsigned sum;

FRAME static void read_blocks(int file)
{
    for (int i = 0; i < 3; i++)
        sum += read(file, block, sizeof block);
}

FRAME static void touch_pages(volatile char *pages)
{
    for (size_t i = 0; i < PAGES; i++)
        pages[i * PAGE] = 1;
    sum += madvise((void *)pages, (size_t)PAGES * PAGE, MADV_DONTNEED);
}

FRAME static void checksum(long count)
{
    for (long i = 0; i < count; i++)
        sum = sum * 31 + block[i % sizeof block];
}

int main(int argc, char **argv)
{
    int file = open("/dev/zero", O_RDONLY);
    char *pages = mmap(NULL, (size_t)PAGES * PAGE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, (size_t)PAGES * PAGE, MADV_NOHUGEPAGE);
    double reading = 0, touching = 0, seconds = argc == 2 ? strtod(argv[1], NULL) : 0;
    while (has_time_left(seconds)) {
        checksum(random() % 3000000);
        double before = thread_seconds();
        bool touches = touching < before / 20;
        if (touches)
            touch_pages(pages);
        else if (reading < before / 25)
            read_blocks(file);
        *(touches ? &touching : &reading) += thread_seconds() - before;
    }
    double all = thread_seconds();
    printf("read_blocks %.1f touch_pages %.1f checksum %.1f\n", 100 * reading / all,
           100 * touching / all, 100 * (1 - (reading + touching) / all));
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    fprintf(stderr, "stops %.2f\n", (double)usage.ru_nvcsw / all / 1000);
    return 0;
}
