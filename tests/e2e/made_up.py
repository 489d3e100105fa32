"""Writes recordings whose every count is known, with none of unspool's own code."""

import json
import struct
from collections import namedtuple
from pathlib import Path

MARKER, NATIVE, KERNEL, INTERPRETED, JIT = range(5)
START = 10**9
MS = 10**6

# `inlined` are (name, file, line), outermost first.
Frame = namedtuple("Frame", "name kind file line inlined tier", defaults=(NATIVE, None, 0, (), 0))


def raw(text):
    return text if isinstance(text, bytes) else text.encode()


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """A protobuf message, from pairs of a field's number and its value."""
    return b"".join(
        varint(field << 3) + varint(value)
        if isinstance(value, int)
        else varint(field << 3 | 2) + varint(len(raw(value))) + raw(value)
        for field, value in fields
    )


def padded(data):
    return raw(data) + b"\0" * (-len(raw(data)) % 8)


def inline(text):
    return 0x8000 | len(raw(text)) if text else 0


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


class MadeUp:
    """Each sample takes the next millisecond."""

    def __init__(self, command="shop --busy", frequency=1000):
        self.facts = {"version": 1, "engine": "perf", "command": command, "frequency": frequency}
        self.records = [words(0x0016547846040010)]
        self.packets, self.frames, self.stacks = [], {}, {}
        self.start = self.now = START
        strings = [(17, message((1, 1), (2, "opt/shop"))), (16, message((1, 1), (2, b"\xab\xcd")))]
        self.packet((12, message(*strings, (19, message((1, 1), (2, 1), (7, 1))))))

    def record(self, header, body):
        self.records.append(words(header | (1 + len(body) // 8) << 4) + body)

    def blob(self, name, kind, data):
        for start in range(0, len(data), 30000):
            part = data[start : start + 30000]
            header = 5 | inline(name) << 16 | len(part) << 32 | kind << 48
            self.record(header, padded(name) + padded(part))

    def packet(self, *fields):
        self.packets.append(message((1, message(*fields))))

    def name(self, id, name, is_process=False):
        self.record(7 | (2 - is_process) << 16 | inline(name) << 24, words(id) + padded(name))

    def event(self, kind, name, time, *more, pid=1, tid=1):
        """`kind` is FXT's number for it."""
        header = 4 | kind << 16 | inline(name) << 48
        self.record(header, words(time, pid, tid) + padded(name) + words(*more))

    def span(self, name, start, end, **thread):
        self.event(4, name, start, end, **thread)

    def frame_id(self, frame):
        frame = frame if isinstance(frame, Frame) else Frame(frame)
        if frame not in self.frames:
            id = self.frames[frame] = len(self.frames) + 1
            place = message((1, id), (2, id), (3, 1), (4, id), (7, frame.kind), (1000, frame.tier))
            self.packet((12, message((5, message((1, id), (2, frame.name))), (6, place))))
            if frame.file:
                lines = [*reversed(frame.inlined), (frame.name, frame.file, frame.line)]
                at = message((1, id), *((2, message(*enumerate(line, 1))) for line in lines))
                self.packet((61, message((3, at), (1000, 1))))
        return self.frames[frame]

    def stack_id(self, stack):
        """`stack` is outermost first: frames or names, or one string of names."""
        ids = tuple(map(self.frame_id, stack.split() if isinstance(stack, str) else stack))
        if ids not in self.stacks:
            self.stacks[ids] = len(self.stacks) + 1
            self.packet((12, message((7, message((1, self.stacks[ids]), *((2, i) for i in ids))))))
        return self.stacks[ids]

    def tick(self, field, count=1):
        for _ in range(count):
            self.packet((8, self.now), field)
            self.now += MS
        return self

    def sample(self, stack, count=1, pid=1, tid=1):
        return self.tick((66, message((2, pid), (3, tid), (4, self.stack_id(stack)))), count)

    def wait(self, stack, periods, tid=1, is_merged=True):
        fields = (2, 1), (3, tid), (4, self.stack_id(stack)), (1000, 1), (1002, 2)
        if not is_merged:
            return self.tick((66, message(*fields)), periods)
        self.now += (periods - 1) * MS
        return self.tick((66, message(*fields, (1003, periods), (1004, MS))))

    def allocate(self, stack, weight, count=1, size=0, type="", block=0, pid=1, tid=1):
        self.facts.setdefault("alloc_interval", 512 << 10)
        fields = pid, tid, self.stack_id(stack), weight, size, type, block
        return self.tick((1000, message(*enumerate(fields, 1))), count)

    def release(self, block):
        return self.tick((1001, block))

    def write(self, path="unspool.fxt"):
        self.blob("unspool.samples", 3, b"".join(self.packets))
        facts = {**self.facts, "start": self.start, "end": self.now, "finished": True}
        self.blob("unspool.facts", 1, json.dumps(facts).encode() + b"\n")
        Path(path).write_bytes(b"".join(self.records))
        return path


def shop():
    """
    One second. In the first half, thread 1 parses (500 samples), of which the first 200 are in the
    span `request`. Then thread 2 recurses (300), and process 9 works (150, and 50 incomplete).
    """
    made = MadeUp()
    for id, name in [(1, "main"), (2, "worker-1"), (9, "helper")]:
        made.name(id, name)
    made.name(1, "shop", is_process=True)
    made.name(9, "helper", is_process=True)
    main = Frame("main", NATIVE, "/src/main.c", 7)
    made.sample([main, Frame("parse", JIT, "parse.jl", 3, (("peek", "peek.jl", 20),), tier=4)], 400)
    made.sample([main, Frame("parse", INTERPRETED, "parse.jl", 12)], 100)
    walk = Frame("walk", JIT, "walk.jl", 2)
    made.sample(["start", walk, walk, Frame("read", KERNEL)], 300, tid=2)
    made.sample([main, walk], 150, pid=9, tid=9)
    made.sample([Frame("[incomplete: no rule]", MARKER), walk], 50, pid=9, tid=9)
    made.span("request", START, START + 199 * MS)
    made.span("gc", START + 450 * MS, START + 599 * MS, tid=2)
    made.event(0, "ping", START + 5 * MS)
    return made


def leaky():
    """
    One second, of which the first 400 ms are time samples. In the next 200, thread 1 allocates
    300 MB that a collector frees. Then thread 2 takes 100 blocks of 2 MB, releases them from 700
    to 800 ms, and takes 200 of 50 kB, which stay.
    """
    made = MadeUp()
    made.name(1, "main")
    made.name(2, "worker-1")
    made.name(1, "shop", is_process=True)
    main, serve = Frame("main", NATIVE, "/src/main.c", 7), Frame("serve", NATIVE, "/src/main.c", 9)
    made.sample([main, Frame("compute", JIT, "/src/sums.jl", 5)], 400)
    for line, weight, size, type in (3, 10**6, 100, "String"), (
        4,
        2 * 10**6,
        10**6,
        "Vector{Int}",
    ):
        made.allocate([main, Frame("parse", JIT, "/src/parse.jl", line)], weight, 100, size, type)
    churn, leak = Frame("churn", NATIVE, "/src/cache.c", 20), Frame(
        "leak", NATIVE, "/src/cache.c", 31
    )
    for block in range(1, 101):
        made.allocate([serve, churn], 2 * 10**6, size=2 * 10**6, block=block, tid=2)
    for block in range(1, 101):
        made.release(block)
    for block in range(101, 301):
        made.allocate([serve, leak], 50_000, size=50, block=block, tid=2)
    made.span("request", START + 400 * MS, START + 499 * MS)
    return made


def odd_blocks():
    """Of what no recorder writes, only the 700 bytes of `kept` are live, among 1000 allocated."""
    made = MadeUp().sample("main", 3).release(1).release(77)
    made.allocate("main early", 100, block=1, size=2**64 - 1, type="T")
    made.allocate("main twice", 100, count=2, block=2).release(2).release(2)
    made.allocate("main kept", 700, block=2**64 - 1, size=1).release(0)
    return made.allocate("main empty", 0, block=3).allocate("main huge", 2**64 - 1, 2, block=4)


def sleepy(is_merged=True):
    """Thread 1 works for 1 s and naps for 6 s. Then thread 2 rests for 3 s."""
    made = MadeUp()
    made.facts.update(version=2, wall=True, marks_waits=True)
    main = Frame("main", NATIVE, "/src/main.c", 7)
    made.sample([main, Frame("work", NATIVE, "/src/main.c", 3)], 1000)
    made.wait([main, Frame("nap", NATIVE, "/src/main.c", 5)], 6000, is_merged=is_merged)
    return made.wait("start rest", 3000, tid=2, is_merged=is_merged)


# Each tries to escape from one of the formats.
HOSTILE = [
    b"</script><script>document.title='owned'</script><!--",
    b'<img src=x onerror="document.title=1">&amp;]]>',
    b"a;b 7\nc\r\x1b[31m\x1b]0;x\x07\xc2\x9b",
    b'"\\\xff\xfe\xe2\x80\xa8\xef\xbf\xbf\xe2\x80\xae',
]


def hostile():
    made = MadeUp(command=HOSTILE[0].decode())
    for tid, name in enumerate(HOSTILE, 1):
        made.name(tid, name)
        made.span(name, made.now, made.now + 9 * MS, tid=tid)
        made.sample(["main", Frame(name, JIT, name, 1)], 10 + tid, tid=tid)
    return made
