"""Whether cost follows work: idle and busy threads, many processes, and a long recording.

Each is recorded by root, by an ordinary user, and by one who is refused perf events. The recorder's
CPU time is that of all its processes and threads. UNSPOOL_SCALE names the parts to run, with
commas. UNSPOOL_MINUTES is the length of the long recording: 1 unless it is set, as to 60.
"""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from measuring import BUILD, UNSPOOL, Figure, output

PROGRAMS = BUILD / "tests" / "programs"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (os.geteuid() == 0)
USERS: dict[str, list[str]] = {
    "root": [],
    "user": NOBODY,
    "no perf": ["./deny", "perf_event_open", *NOBODY],
}
if os.geteuid() != 0:
    del USERS["root"]
MODES: dict[str, list[str]] = {"": [], " --wall": ["--wall"]}
RATE = 997
SECONDS = 4


@dataclass
class Result:
    cpu: float
    megabytes: float
    descriptors: int
    size: int
    program_cpu: float
    report: dict[str, Any]


def watch(recorder: int) -> tuple[float, float, int]:
    """Waits for it. Gives its CPU time with its children's, its peak memory and descriptors."""
    peak, descriptors, began = 0.0, 0, time.monotonic()
    while not (ended := os.wait4(recorder, os.WNOHANG))[0]:
        with contextlib.suppress(OSError, IndexError):
            status = Path(f"/proc/{recorder}/status").read_text()
            peak = int(status.split("VmHWM:")[1].split()[0]) / 1024
            descriptors = max(descriptors, len(os.listdir(f"/proc/{recorder}/fd")))
        time.sleep(min(0.02 + (time.monotonic() - began) / 20, 2))
    if ended[1]:
        raise SystemExit("bench: the recorder failed")
    return ended[2].ru_utime + ended[2].ru_stime, peak, descriptors


@contextlib.contextmanager
def workplace() -> Iterator[Path]:
    """A folder in which an ordinary user can run the programs."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for path in (UNSPOOL, PROGRAMS / "multitude", PROGRAMS / "deny"):
            shutil.copy(path, folder)
        yield Path(folder)


@contextlib.contextmanager
def started(folder: Path, words: list[object]) -> Iterator[subprocess.Popen[bytes]]:
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    texts = [str(word) for word in words]
    with subprocess.Popen(texts, cwd=folder, stdout=pipe, stderr=nowhere) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def idle_threads(count: int) -> Iterator[list[object]]:
    """Gives the options with which to attach."""
    with workplace() as folder:
        with started(folder, [*NOBODY, "./multitude", "beside", count, 600]) as program:
            assert program.stdout and program.stdout.readline()
            yield ["-d", SECONDS, "-p", program.pid]


def command(kind: str, count: int, seconds: float) -> list[object]:
    return ["--", "./multitude", kind, count, seconds]


def record(user: str, mode: str, target: list[object]) -> Result:
    words: list[object] = [*USERS[user], "./unspool", "record", *MODES[mode], *target]
    with workplace() as folder, started(folder, words) as recorder:
        cpu, peak, descriptors = watch(recorder.pid)
        assert recorder.stdout
        printed = recorder.stdout.read().split()
        program_cpu = float(printed[-1]) if printed else 0
        file = folder / "unspool.fxt"
        report = json.loads(output(UNSPOOL, "report", file, "--json"))
        size = file.stat().st_size
        return Result(cpu - program_cpu, peak, descriptors, size, program_cpu, report)


def total(report: dict[str, Any], function: str) -> int:
    return sum(row["total"] for row in report["functions"] if row["name"] == function)


def idle() -> Iterator[Figure]:
    with idle_threads(1000) as target:
        for user, mode in product(USERS, MODES):
            what = f"{user}{mode}, 1,000 idle threads"
            result = record(user, mode, target)
            yield Figure(f"{what}: CPU s", result.cpu, result.report["engine"], at_most=0.5)
            if mode:
                yield Figure(f"{what}: MB written", result.size / 1e6, at_most=1)
                kept = total(result.report, "rest") / (1000 * SECONDS * RATE)
                lost = str(result.report["lost"] or "")
                yield Figure(f"{what}: their time", kept, lost, at_least=0.97, at_most=1.03)


def busy() -> Iterator[Figure]:
    for user, mode in product(USERS, MODES):
        what = f"{user}{mode}, 250 busy threads"
        result = record(user, mode, command("busy", 250, SECONDS))
        lost = result.report["lost"]
        yield Figure(f"{what}: lost", sum(lost.values()), str(lost or ""), at_most=0)
        due = RATE * (250 * SECONDS if mode else result.program_cpu)
        seen = total(result.report, "never_rest") / due
        yield Figure(f"{what}: time with a stack", seen, result.report["engine"])


def growth(what: str, few: Result, many: Result) -> Iterator[Figure]:
    """Ten times the work may cost ten times as much, give or take the noise of a small figure."""
    for name, unit, small, large in (
        ("CPU", "s", few.cpu, many.cpu),
        ("memory", "MB", few.megabytes, many.megabytes),
        ("bytes", "kB", few.size / 1000, many.size / 1000),
    ):
        detail = f"{large:.4g} {unit} against {small:.4g}"
        yield Figure(f"{what}: {name}", large / small, detail, at_most=12)


def threads() -> Iterator[Figure]:
    with idle_threads(1000) as smaller, idle_threads(10_000) as larger:
        for user, mode in product(USERS, MODES):
            what = f"{user}{mode}, 10,000 threads"
            few, many = record(user, mode, smaller), record(user, mode, larger)
            yield from growth(what, few, many)
            each = many.descriptors / 10_000
            yield Figure(f"{what}: descriptors each", each, many.report["engine"])


def processes(name: str, kind: str, seconds: float) -> Iterator[Figure]:
    for user, mode in product(USERS, MODES):
        few, many = (record(user, mode, command(kind, n, seconds)) for n in (100, 1000))
        yield from growth(f"{user}{mode}, 1,000 {name}", few, many)


def long_recording() -> Iterator[Figure]:
    """The program is 1% busy, so all of the recordings can be made at once."""
    seconds = 60 * float(os.environ.get("UNSPOOL_MINUTES", 1))
    with ThreadPoolExecutor(2 * len(USERS)) as pool:
        runs = {
            user: [pool.submit(record, user, "", command("light", 1, seconds / n)) for n in (10, 1)]
            for user in USERS
        }
    for user, (short, long) in runs.items():
        yield from growth(f"{user}, {seconds / 60:g} minutes", short.result(), long.result())


def measure() -> Iterator[Figure]:
    parts = {
        "idle": idle(),
        "busy": busy(),
        "threads": threads(),
        "forks": processes("forks", "forks", SECONDS),
        "programs": processes("programs", "brief", 0.002),
        "long": long_recording(),
    }
    for name in os.environ.get("UNSPOOL_SCALE", ",".join(parts)).split(","):
        if name not in parts:
            raise SystemExit(f"bench: scale has no part {name}; choose from {', '.join(parts)}")
        yield from parts[name]
