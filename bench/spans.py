"""What a span costs, on and off, and how fast its file is read."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from measuring import BUILD, Figure, output

BURST = 500_000


class Reading(NamedTuple):
    size: float
    seconds: float
    peak_kb: float
    spans: float


def costs(*arguments: object) -> dict[str, float]:
    lines = output(BUILD / "bench/span-cost", *arguments).splitlines()
    return {name: float(value) for name, value in map(str.split, lines)}


def read(*files: Path) -> Reading:
    return Reading(*map(float, output(BUILD / "bench/fxt-read", *files).split()))


def ratio(what: str, ours: float, theirs: float, at_most: float | None = None) -> Figure:
    return Figure(what, ours / theirs, f"{ours:.2f} ns, {theirs:.2f} ns", at_most=at_most)


def measure_enabled(folder: Path) -> Iterator[Figure]:
    on = costs(folder)
    yield ratio("span / two reads of the counter", on["span"], on["counter"], 1.3)
    bursts = list(folder.glob("span-*.fxt"))
    missing = BURST * len(bursts) - read(*bursts).spans
    yield Figure("spans dropped", missing, f"in {len(bursts)} bursts of {BURST:,}", at_most=0)
    yield ratio("span on each of two threads / on one", on["two-threads"], on["span"], 1.15)
    yield ratio("the counter alone, likewise", on["counter-on-two"], on["counter"])
    yield ratio("span named at run time / two reads", on["named"], on["counter"])
    yield ratio("span in a flight recorder / two reads", on["flight"], on["counter"])
    yield ratio("instant with two integers / two reads", on["instant"], on["counter"])


def measure_reader(folder: Path) -> Iterator[Figure]:
    small, large = folder / "span-0.fxt", folder / "large.fxt"
    with large.open("wb") as joined:
        for _ in range(25):
            joined.write(small.read_bytes())
    best = min((read(large) for _ in range(3)), key=lambda reading: reading.seconds)
    megabytes = best.size / 1e6
    detail = f"{megabytes:.0f} MB of bare spans"
    yield Figure("reader, MB per second of CPU", megabytes / best.seconds, detail, at_least=500)
    peak = read(small).peak_kb
    detail = f"{best.peak_kb:.0f} KB, {peak:.0f} KB"
    yield Figure("reader's memory, file 25 times longer", best.peak_kb / peak, detail, at_most=1.2)


def measure() -> Iterator[Figure]:
    off = costs()
    yield ratio("disabled span / disabled LTTng-UST tracepoint", off["disabled"], off["lttng"], 1.5)
    with tempfile.TemporaryDirectory() as folder:
        yield from measure_enabled(Path(folder))
        yield from measure_reader(Path(folder))
