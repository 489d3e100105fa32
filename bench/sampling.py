"""Unwinding and recording, against libdw and perf."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from measuring import BUILD, UNSPOOL, Figure, children_cpu_seconds, output

DEEP_STACK = BUILD / "bench" / "unwind_cost"
SECONDS = 5
PERF_RECORD = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", "997"]


def cpu_of(*commands: list[object]) -> float:
    before = children_cpu_seconds()
    for command in commands:
        output(*command)
    return children_cpu_seconds() - before


def unwinding() -> Figure:
    ours, theirs = map(float, output(DEEP_STACK).split())
    detail = f"{theirs:.0f} ns and {ours:.1f} ns"
    return Figure("libdw's time for a warm frame over ours", theirs / ours, detail, at_least=20)


def recording(folder: Path) -> Iterator[Figure]:
    """The program stops after SECONDS of CPU, so all that is used beyond that is the profiler's."""
    ours, theirs = folder / "deep.fxt", folder / "deep.data"
    program: list[object] = ["--", DEEP_STACK, SECONDS]
    our_cpu = -SECONDS + cpu_of(
        [UNSPOOL, "record", "-o", ours, *program], [UNSPOOL, "export", ours, "--format", "folded"]
    )
    their_cpu = -SECONDS + cpu_of(
        [*PERF_RECORD, "--call-graph", "dwarf", "-o", theirs, *program],
        ["perf", "script", "-i", theirs],
    )
    detail = f"{our_cpu:.2f} s and {their_cpu:.2f} s"
    yield Figure("CPU to record and fold, over perf's", our_cpu / their_cpu, detail, at_most=1 / 3)

    samples = json.loads(output(UNSPOOL, "report", ours, "--json"))["samples"]
    detail = f"perf: {theirs.stat().st_size / samples:.0f}"
    yield Figure("bytes a sample", ours.stat().st_size / samples, detail, at_most=64)


def medians(
    measure_one: Callable[[list[object]], float], commands: list[list[object]]
) -> list[float]:
    rounds = [[measure_one(command) for command in commands] for _ in range(5)]
    return [statistics.median(results) for results in zip(*rounds)]


def disturbance(folder: Path) -> Iterator[Figure]:
    ours: list[object] = [UNSPOOL, "record", "-o", folder / "spin.fxt", "--engine"]
    theirs: list[object] = [*PERF_RECORD, "--call-graph", "dwarf,32768", "-o", folder / "spin.data"]
    alone, with_perf, *with_engines = medians(
        lambda prefix: float(output(*prefix, BUILD / "bench" / "time_taken", 1)),
        [[], theirs, [*ours, "perf"], [*ours, "pause"]],
    )
    for engine, taken in zip(("perf", "pause"), with_engines):
        detail = f"{taken - alone:.1%} and {with_perf - alone:.1%}"
        ratio = (taken - alone) / (with_perf - alone)
        yield Figure(f"time taken by the {engine} engine, over perf's", ratio, detail)


def start_up(folder: Path) -> Figure:
    def elapsed(prefix: list[object]) -> float:
        start = time.monotonic()
        output(*prefix, "true")
        return time.monotonic() - start

    ours, theirs = medians(
        elapsed,
        [
            [UNSPOOL, "record", "-o", folder / "true.fxt"],
            [*PERF_RECORD, "-o", folder / "true.data"],
        ],
    )
    detail = f"{ours * 1000:.0f} ms and {theirs * 1000:.0f} ms"
    return Figure("time to record `true`, over perf's", ours / theirs, detail)


def measure() -> Iterator[Figure]:
    yield unwinding()
    with tempfile.TemporaryDirectory() as name:
        yield from recording(Path(name))
        yield from disturbance(Path(name))
        yield start_up(Path(name))
