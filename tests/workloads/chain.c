/* Spends the given seconds in a known chain of calls, which passes through the C library. */
#include <stdlib.h>
#include <time.h>

#define FUNCTION __attribute__((noinline))

static volatile unsigned long sink;

FUNCTION static void level4(void)
{
    for (unsigned long i = 0; i < 300000; i++)
        sink = (sink * 31 + i) % 1000003;
}

FUNCTION static void level3(void)
{
    level4();
    sink++;
}

FUNCTION static void level2(void)
{
    level3();
    sink++;
}

FUNCTION static int level1(const void *left, const void *right)
{
    level2();
    return *(const int *)left - *(const int *)right;
}

int main(int count, char **arguments)
{
    double seconds = strtod(arguments[count - 1], NULL);
    for (clock_t start = clock(); (double)(clock() - start) < seconds * CLOCKS_PER_SEC;)
        qsort((int[]){2, 1}, 2, sizeof(int), level1);
    return 0;
}
