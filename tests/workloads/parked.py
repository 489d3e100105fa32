"""Parks a thread at the end of each kind of call, and prints the interpreter's own stacks."""

import asyncio
import contextlib
import json
import sys
import threading
import time

arrivals = threading.Semaphore(0)
never = threading.Lock()
never.acquire()


def park(*ignored):
    arrivals.release() or never.acquire()


class Shape:
    def __init__(self, parks):
        if parks:
            self.area

    @property
    def area(self):
        return [park() for _ in "x"]


def warm_constructor():
    # By the last time, 3.13 has put a frame of its own under __init__.
    for parks in [False] * 200 + [True]:
        Shape(parks)


def closure():
    shared = 1

    def größe_λ():
        park(
            shared,
        )

    größe_λ()


def generators():
    def inner():
        yield 1
        yield park()

    def outer():
        yield from inner()

    sum(outer())


def thrown():
    def inner():
        try:
            yield
        except KeyError:
            park()

    def outer():
        yield from inner()

    generator = outer()
    next(generator)
    generator.throw(KeyError())


def coroutines():
    async def inner():
        await asyncio.sleep(0)
        park()

    async def outer():
        await inner()

    asyncio.run(outer())


def destructor():
    type("Dying", (), {"__del__": park})()


def callback():
    sorted([1], key=lambda item: park())


@contextlib.contextmanager
def manager():
    yield
    park()


def leaving():
    with manager():
        pass


def deep(depth=400):
    return deep(depth - 1) if depth else park()


def compiled():
    source = "def far():\n" + "\n" * 5000 + "    park()\n" + "far()"
    name = type("Name", (str,), {})("<made 😀>")
    exec(compile(source, name, "exec"), {"park": park})


def stack_of(frame):
    while frame:
        code = frame.f_code
        yield getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno
        frame = frame.f_back


cases = [warm_constructor, closure, generators, coroutines, destructor, callback, leaving, deep]
# In 3.9, the frames beyond a throw() that is passed on are lost to tracebacks too.
cases += [compiled, thrown if sys.version_info >= (3, 10) else park]
threads = [threading.Thread(target=case, daemon=True) for case in cases]
for thread in threads:
    thread.start()
    arrivals.acquire()
while any(sys._current_frames()[thread.ident].f_code is not park.__code__ for thread in threads):
    time.sleep(0.01)
frames = sys._current_frames()
print(json.dumps({t.native_id: list(stack_of(frames[t.ident])) for t in threads}), flush=True)
sys.stdin.read()
