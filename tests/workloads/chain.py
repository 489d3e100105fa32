"""Spends the given seconds in a known chain of calls, which the C library calls back."""

import ctypes
import sys
import time


def level4():
    x = 1
    for i in range(20000):
        x = (x * 31 + i) % 1000003
    return x


def level3():
    return level4() + 1


def level2():
    return level3() + 1


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def level1(left, right):
    return level2() % 2


def main(seconds):
    qsort = ctypes.CDLL(None).qsort
    end = time.process_time() + seconds
    while time.process_time() < end:
        qsort((ctypes.c_int * 2)(), 2, 4, level1)


main(float(sys.argv[-1]))
