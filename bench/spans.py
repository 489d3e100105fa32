"""What a span or a recorded probe costs, and how fast its file is read."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from measuring import BUILD, TOOLS, UNSPOOL, Figure, output

BURST = 500_000
LTTNG = TOOLS / "lttng-tools/usr"
NOBODY = 65534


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


@contextlib.contextmanager
def lttng_session(home: Path) -> Iterator[list[object]]:
    """Runs a private session daemon, and gives a prefix for the commands that it is to trace."""
    helpers = next(LTTNG.glob("lib/*/lttng/libexec"))
    prefix: list[object] = ["env", f"LTTNG_HOME={home}"]
    if os.geteuid() == 0:  # Root's daemon would be the whole machine's.
        os.chown(home, NOBODY, NOBODY)
        prefix += ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    command = [
        *prefix,
        LTTNG / "bin/lttng-sessiond",
        "--no-kernel",
        "--quiet",
        f"--consumerd64-path={helpers}/lttng-consumerd",
    ]
    lttng = [*prefix, LTTNG / "bin/lttng", "--no-sessiond"]
    with subprocess.Popen(list(map(str, command))) as daemon:
        try:
            while subprocess.run([*map(str, lttng), "list"], capture_output=True).returncode:
                if daemon.poll() is not None:
                    raise SystemExit("bench: LTTng's session daemon did not start")
                time.sleep(0.1)
            output(*lttng, "create", "bench", f"--output={home}/trace")
            output(*lttng, "enable-channel", "-u", "--subbuf-size=4M", "--num-subbuf=8", "large")
            output(*lttng, "enable-event", "-u", "--channel=large", "span_cost:work")
            output(*lttng, "start")
            yield prefix
        finally:
            daemon.send_signal(signal.SIGTERM)


def measure_probe(folder: Path) -> Iterator[Figure]:
    rounds, hits, recording = 9, 200_000, folder / "probe.fxt"
    with lttng_session(folder) as prefix:
        record = [UNSPOOL, "record", "-o", recording, "-F", 1, "--probe", "bench:*"]
        printed = output(*prefix, *record, BUILD / "bench/recorded-probe", rounds, hits)
    ours, theirs, counter = map(float, printed.split())
    detail = f"{theirs:.1f} ns, {ours:.1f} ns"
    yield Figure("LTTng-UST event / probe into the recorder", theirs / ours, detail, at_least=10)
    yield ratio("LTTng-UST event / one read of the counter", theirs, counter)
    yield ratio("probe into the recorder / one read", ours, counter, 1.4)
    (recorded,) = json.loads(output(UNSPOOL, "report", "--json", recording))["instants"]
    missing = rounds * hits - recorded["count"]
    yield Figure("hits dropped", missing, f"in {rounds} bursts of {hits:,}", at_most=0)


def measure_workers(folder: Path) -> Iterator[Figure]:
    workers, recording = 200, folder / "workers.fxt"
    program = [UNSPOOL, "record", "-o", recording, "-F", 1, BUILD / "bench/forked-workers", workers]
    printed = output(*program, "span")
    first_span, fork, worker_kb, recorder_kb, recorder_cpu = map(float, printed.split())
    *_, idle_worker_kb, idle_recorder_kb, _ = map(float, output(*program, "none").split())
    detail = f"{first_span / 1e3:.0f} µs, {fork / 1e3:.0f} µs"
    yield Figure("a forked child's first span / its fork", first_span / fork, detail)
    yield Figure("ms for that span", first_span / 1e6, f"median of {workers}", at_most=1)
    yield Figure("KB of buffer in such a child", worker_kb - idle_worker_kb, at_most=64)
    yield Figure("KB more in the recorder for each", recorder_kb - idle_recorder_kb, at_most=64)
    yield Figure("µs of its CPU a second for each, once idle", recorder_cpu / 1e3)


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
        yield from measure_workers(Path(folder))
    with tempfile.TemporaryDirectory() as folder:
        yield from measure_probe(Path(folder))
