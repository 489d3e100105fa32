"""How much longer a Python job takes while it is recorded, for each kind of user, beside perf."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measuring import BUILD, PERF_RECORD, ROOT, UNSPOOL, USER_PERF_RECORD, Figure, in_turns, output

PYTHON = "/usr/bin/python3"
ROUNDS = 15
AS_NOBODY: list[object] = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def works(*command: object) -> bool:
    return subprocess.run([str(word) for word in command], capture_output=True).returncode == 0


def slowdown(job: list[object], observers: list[list[object]]) -> list[float]:
    """For each observer, the median over the rounds of its time over the same round's plain one."""
    alone, *observed = in_turns(
        lambda prefix: float(output(*prefix, *job)), [[], *observers], ROUNDS
    )
    return [statistics.median(one / plain for one, plain in zip(each, alone)) for each in observed]


def compare(folder: Path, who: str, become: list[object], at_most: float) -> Figure:
    """The job times itself, so neither profiler's start nor its end counts."""
    results = Path(tempfile.mkdtemp(dir=folder))
    results.chmod(0o777)
    recording = results / "job.fxt"
    ours = [*become, folder / "unspool", "record", "-o", recording, "--"]
    perf_record = USER_PERF_RECORD if become or os.geteuid() else PERF_RECORD
    theirs = [*become, *perf_record, "--call-graph", "dwarf", "-o", results / "job.data", "--"]
    observers = [ours, theirs] if works(*theirs, "true") else [ours]
    ratio, *perf = slowdown([PYTHON, folder / "reprint.py", 40], observers)
    report = json.loads(output(UNSPOOL, "report", recording, "--json"))
    detail = f"perf: {perf[0]:.3f}" if perf else "perf cannot run"
    detail += f"; {report['engine']}, {report['whole'] / report['samples']:.1%} whole"
    return Figure(f"its time over its own, {who}", ratio, detail, at_most=at_most)


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        for file in (UNSPOOL, BUILD / "tests/programs/deny", ROOT / "tests/workloads/reprint.py"):
            shutil.copy(file, folder)
        user: list[object] = []
        if os.geteuid() == 0:
            yield compare(folder, "as root", [], at_most=1.08)
            user = AS_NOBODY
        if works(*user, folder / "unspool", "record", "-o", os.devnull, "--engine", "perf", "true"):
            yield compare(folder, "as a user with perf events", user, at_most=1.15)
        refused = [*user, folder / "deny", "perf_event_open"]
        yield compare(folder, "as a user without them", refused, at_most=1.15)
