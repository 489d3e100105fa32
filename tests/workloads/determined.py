"""Calls as fast as it can, in two threads, along paths on which each function has one caller.

determined.py threads|greenlets SECONDS

PATH_N is called by PATH_N-1 alone, each time in another way.
"""

import sys
import threading
import time

TEMPLATE = """
def PATH_6(x): return x + 1
def PATH_5(x):
    if x == 7: raise KeyError
    return PATH_6(x)
def PATH_4(x):
    for i in range(x):
        try: yield PATH_5(i)
        except KeyError: pause()
def PATH_3(x): yield from PATH_4(x)
def PATH_2(x): return sum(PATH_3(x))
class Made:
    def PATH_1(self, x):
        for _ in range(3): sum(map(PATH_2, (2, x)))
    __init__ = PATH_1
def PATH_0():
    for x in range(12): Made(x)
"""
in_greenlets = sys.argv[1] == "greenlets"
paths = []


def pause():
    if in_greenlets:
        sum(range(2000))
        greenlet.getcurrent().parent.switch()


for path in "red", "tan", "sky":
    names = {"pause": pause}
    exec(TEMPLATE.replace("PATH", path), names)
    paths.append(names[path + "_0"])
end = time.process_time() + float(sys.argv[-1])


def work(paths):
    while time.process_time() < end:
        for path in paths:
            path()


if in_greenlets:
    import greenlet

    while time.process_time() < end:
        running = [greenlet.greenlet(path) for path in paths]
        while running:
            running = [each for each in running if each.switch() or not each.dead]
else:
    other = threading.Thread(target=work, args=[paths[1:]])
    other.start()
    work(paths[:2])
    other.join()
