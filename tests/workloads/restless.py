"""Makes and drops frames and code objects as fast as it can, in two threads and a forked child.

Whatever runs under `red` has "red" in its name, and likewise for `tan`.
"""

import os
import sys
import threading
import time

TEMPLATE = """
def COLOUR_leaf(x): return x + 1
def COLOUR_items():
    for i in range(20): yield COLOUR_leaf(i)
def COLOUR_made():
    for _ in range(20): sum(map(COLOUR_leaf, COLOUR_items()))
"""
addresses = {"red": set(), "tan": set()}


def make(colour):
    names = {}
    exec(TEMPLATE.replace("COLOUR", colour), names)
    addresses[colour].add(id(names[colour + "_leaf"].__code__))
    return names


def red(names):
    names["red_made"]()
    names.clear()


def tan(names):
    names["tan_made"]()
    names.clear()


def work():
    end = time.process_time() + float(sys.argv[-1])
    while time.process_time() < end:
        red(make("red"))
        tan(make("tan"))


child = os.fork()
other = threading.Thread(target=work)
other.start()
work()
other.join()
never_frees_code = sys.version_info[:2] == (3, 13) and "t" in sys.abiflags
assert addresses["red"] & addresses["tan"] or never_frees_code, "no address was reused"
assert not child or os.wait()[1] == 0
