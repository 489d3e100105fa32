"""What the benchmarks share: paths, timing and the form of a result."""

import os
import platform
import resource
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
UNSPOOL = BUILD / "unspool"
TOOLS = Path(os.environ.get("UNSPOOL_TOOLS", f"/var/tmp/unspool-tools-{os.getuid()}"))
PERF_RECORD = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", "997"]
# Debian's perf does not leave out the kernel by itself.
USER_PERF_RECORD = [*PERF_RECORD, "--all-user", "--user-callchains"]


@dataclass
class Figure:
    """One result. `detail` gives the measurements behind a ratio."""

    what: str
    value: float
    detail: str = ""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        too_high = self.at_most is not None and self.value > self.at_most
        return not (too_low or too_high)

    def __str__(self) -> str:
        bounds = ((">=", self.at_least), ("<=", self.at_most))
        target = "".join(f"{sign} {bound:.3g}" for sign, bound in bounds if bound is not None)
        verdict = target and ("met" if self.met else "MISSED")
        return f"  {self.what:<52}{self.value:>9.4g}  {target:<9}{verdict:<7}{self.detail}".rstrip()


def output(*command: object) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(f"bench: {' '.join(words)} failed:\n{result.stderr}")
    return result.stdout


def in_turns(
    measure_one: Callable[[list[object]], float], commands: list[list[object]], rounds: int
) -> list[list[float]]:
    """Each command's results, from rounds in which all of them run."""
    results = [[measure_one(command) for command in commands] for _ in range(rounds)]
    return [list(column) for column in zip(*results)]


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.split(": ")[1] for line in lines if line.startswith("model name"))
    processor = next(models, platform.machine())
    return f"{processor}, {os.cpu_count()} cores, Linux {platform.release()}"
