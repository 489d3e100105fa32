"""objects.py count|run MEGABYTES FUNCTION...: each allocates about that much.

With "count", tracemalloc measures one call of each, and the bytes of all calls are printed.
"""

import itertools
import sys
import tracemalloc


def numbers(number=10**30):
    return number + 1


def strings(text="x" * 300):
    return text + "y"


def middling(text="x" * 600):
    return text + "y"


def large(text="x" * 100_000):
    return text + "y"


def arrays():
    return numpy.empty(500_000)


def size_of(function):
    tracemalloc.start()
    result = function()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del result
    return size


def repeat(function, count):
    for _ in itertools.repeat(None, count):
        function()


ROUGH_SIZES = {numbers: 200, strings: 350, middling: 650, large: 100_000, arrays: 4_000_000}

if "arrays" in sys.argv:
    import numpy
for name in sys.argv[3:]:
    function = globals()[name]
    calls = (int(sys.argv[2]) << 20) // ROUGH_SIZES[function]
    if sys.argv[1] == "count":
        print(name, size_of(function) * calls)
    else:
        repeat(function, calls)
