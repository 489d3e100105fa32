"""One line makes the garbage. Prints the CPU seconds of collection, and of the whole run."""

import gc
import sys
import time

collecting = 0.0


def count_collection(phase, _):
    global collecting
    collecting += time.thread_time() * (1 if phase == "stop" else -1)


def link(count):
    chain = None
    for _ in range(count):
        chain = [chain, [], []]  # the hot line
    return chain


gc.callbacks.append(count_collection)
while time.thread_time() < float(sys.argv[1]):
    link(100_000)
print(collecting, time.thread_time())
