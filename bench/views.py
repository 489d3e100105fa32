"""Reading recordings: `report` beside perf's, growth with size, and the cost of each export."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measuring import BUILD, UNSPOOL, Figure, output

MILLION = 1_000_000
FREQUENCY = 50_000
ROUNDS = 3
FORMATS = ["html", "svg", "pprof", "firefox", "speedscope", "folded"]


@dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def cost(*command: object) -> Cost:
    """CPU time and peak memory."""
    words = [str(word) for word in command]
    child = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = status
    if status:
        raise SystemExit(f"bench: {' '.join(words)} failed")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def best(costs: list[Cost]) -> Cost:
    return min(costs, key=lambda each: each.seconds)


def against_perf(folder: Path) -> Iterator[Figure]:
    """Both record one program for about a million samples, and are compared per sample."""
    subject: list[object] = [BUILD / "bench/report-subject", MILLION / FREQUENCY * 1.03]
    ours, theirs = folder / "subject.fxt", folder / "perf.data"
    output(UNSPOOL, "record", "-F", FREQUENCY, "-o", ours, "--", *subject)
    output("perf", "record", "-gN", "-e", "cpu-clock:u", "-F", FREQUENCY, "-o", theirs, *subject)
    our_samples = json.loads(output(UNSPOOL, "report", "--json", ours))["samples"]
    statistics = output("perf", "report", "-i", theirs, "--stats")
    their_samples = int(re.findall(r"SAMPLE events: +(\d+)", statistics)[0])

    report = best([cost(UNSPOOL, "report", ours) for _ in range(ROUNDS)])
    for option, target in [("", 10), (" --no-children", None)]:
        perf = cost("perf", "report", "-i", theirs, "--stdio", *option.split())
        yield Figure(
            f"report, times faster than perf report{option}",
            (perf.seconds / their_samples) / (report.seconds / our_samples),
            f"{report} for {our_samples}; {perf} for {their_samples}",
            at_least=target,
        )


def made_up(folder: Path, samples: int) -> Path:
    path = folder / f"{samples}.fxt"
    with path.open("wb") as file:
        subprocess.run([BUILD / "bench/big-recording", str(samples)], stdout=file, check=True)
    return path


def growth(small: Path, large: Path) -> Iterator[Figure]:
    rounds = [[cost(UNSPOOL, "report", path) for path in (small, large)] for _ in range(ROUNDS)]
    before, after = (best(list(costs)) for costs in zip(*rounds))
    sizes = " and ".join(f"{path.stat().st_size / 1e6:.0f} MB" for path in (small, large))
    what = "report on ten times the samples: growth of"
    yield Figure(f"{what} time", after.seconds / before.seconds, f"{before}; {after}", at_most=10)
    yield Figure(
        f"{what} memory", after.megabytes / before.megabytes, f"files of {sizes}", at_most=10
    )


def exports(path: Path) -> Iterator[Figure]:
    commands: dict[str, list[object]] = {
        name: ["export", path, "--format", name] for name in FORMATS
    }
    commands["diff"] = ["diff", path, path]
    report = cost(UNSPOOL, "report", path)
    for name, command in commands.items():
        taken = cost(UNSPOOL, *command)
        yield Figure(
            f"{name} of a million samples, over report", taken.seconds / report.seconds, str(taken)
        )


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small = made_up(folder, MILLION)
        yield from growth(small, made_up(folder, 10 * MILLION))
        yield from exports(small)
        yield from against_perf(folder)
