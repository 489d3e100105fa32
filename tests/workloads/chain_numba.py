"""Spends the given seconds in a chain of calls that goes from Python into Numba's code."""

import sys
import time

import numba


# LLVM inlines the others into each other unless they are recursive.
@numba.njit("int64(int64)")
def level4(n):
    x = 1
    for i in range(n):
        x = (x * 31 + i) % 1000003
    return x if n >= 0 else level4(-n) ^ level4(-n - 1)


@numba.njit("int64(int64)")
def level3(n):
    return level4(n) + 1 if n >= 0 else level3(-n) ^ level3(-n - 1)


def level2():
    return level3(1000000) + 1


def level1():
    return level2() + 1


end = time.process_time() + float(sys.argv[-1])
while time.process_time() < end:
    level1()
