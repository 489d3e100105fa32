/* kernel_time SECONDS: splits its time between system calls and arithmetic, and prints the shares.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "spinning.h"

static char block[1 << 20];
static volatile unsigned sum;

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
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
    double reading = 0, seconds = argc == 2 ? strtod(argv[1], NULL) : 0;
    while (has_time_left(seconds)) {
        double before = cpu_seconds();
        read_blocks(file, 20 + random() % 60);
        reading += cpu_seconds() - before;
        checksum(random() % 400000);
    }
    double share = 100 * reading / cpu_seconds();
    printf("read_blocks %.1f checksum %.1f\n", share, 100 - share);
    return 0;
}
