/* kernel_time SECONDS: splits its time between system calls and arithmetic, and prints the shares.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "spinning.h"

static char block[1 << 20];
static volatile unsigned sum;

/* The scheduler likes to switch as a clock has been read, and that cost is neither function's. */
static double start_time(void)
{
    thread_seconds();
    return thread_seconds();
}

FRAME static void read_blocks(int file, long count)
{
    while (count--)
        sum += read(file, block, sizeof block);
}

FRAME static void checksum(long count)
{
    for (long i = 0; i < count; i++)
        sum = sum * 31 + block[i % sizeof block];
}

int main(int argc, char **argv)
{
    int file = open("/dev/zero", O_RDONLY);
    double reading = 0, summing = 0, seconds = argc == 2 ? strtod(argv[1], NULL) : 0;
    while (has_time_left(seconds)) {
        double before = start_time();
        read_blocks(file, 20 + random() % 60);
        reading += thread_seconds() - before;
        before = start_time();
        checksum(random() % 400000);
        summing += thread_seconds() - before;
    }
    double share = 100 * reading / (reading + summing);
    printf("read_blocks %.1f checksum %.1f\n", share, 100 - share);
    return 0;
}
