"""Unwinding and recording, against libdw and perf."""

import json
import os
import statistics
import subprocess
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


def disturbance(folder: Path, engines: list[str]) -> Iterator[Figure]:
    ours: list[object] = [UNSPOOL, "record", "-o", folder / "spin.fxt", "--engine"]
    theirs: list[object] = [*PERF_RECORD, "--call-graph", "dwarf,32768", "-o", folder / "spin.data"]
    alone, with_perf, *with_engines = medians(
        lambda prefix: float(output(*prefix, BUILD / "bench" / "time_taken", 1)),
        [[], theirs, *([*ours, engine] for engine in engines)],
    )
    for engine, taken in zip(engines, with_engines):
        detail = f"{taken - alone:.1%} and {with_perf - alone:.1%}"
        ratio = (taken - alone) / (with_perf - alone)
        yield Figure(f"time taken by the {engine} engine, over perf's", ratio, detail)


def full_rate(folder: Path) -> Figure:
    """A process with 120 KB of stack on every core, at 10 kHz."""
    program = f"{BUILD / 'tests' / 'programs' / 'known_stacks'} alternate 2 120 &"
    script = program * len(os.sched_getaffinity(0)) + "wait"
    recording = folder / "fast.fxt"
    output(UNSPOOL, "record", "-o", recording, "--engine", "bpf", "-F", 10000, "sh", "-c", script)
    report = json.loads(output(UNSPOOL, "report", recording, "--json"))
    detail = f"{report['whole']} whole of {report['samples']}"
    lost = sum(report["lost"].values())
    return Figure("samples lost by the bpf engine at 10 kHz", lost, detail, at_most=0)


def start_up(folder: Path, engines: list[str]) -> Iterator[Figure]:
    def elapsed(prefix: list[object]) -> float:
        start = time.monotonic()
        output(*prefix, "true")
        return time.monotonic() - start

    record: list[object] = [UNSPOOL, "record", "-o", folder / "true.fxt", "--engine"]
    theirs, *ours = medians(
        elapsed,
        [[*PERF_RECORD, "-o", folder / "true.data"], *([*record, engine] for engine in engines)],
    )
    for engine, taken in zip(engines, ours):
        detail = f"{taken * 1000:.0f} ms and {theirs * 1000:.0f} ms"
        yield Figure(f"time to record `true` with {engine}, over perf's", taken / theirs, detail)


def is_permitted(engine: str) -> bool:
    attempt = [str(UNSPOOL), "record", "-o", os.devnull, "--engine", engine, "true"]
    return subprocess.run(attempt, capture_output=True).returncode == 0


def measure() -> Iterator[Figure]:
    engines = [engine for engine in ("bpf", "perf", "pause") if is_permitted(engine)]
    yield unwinding()
    with tempfile.TemporaryDirectory() as name:
        yield from recording(Path(name))
        yield from disturbance(Path(name), engines)
        yield from start_up(Path(name), engines)
        if "bpf" in engines:
            yield full_rate(Path(name))
