"""How much --alloc slows programs that allocate all the time, beside the usual profiler of each."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from interpreter import AS_NOBODY, PYTHON
from measuring import BUILD, ROOT, TOOLS, UNSPOOL, Figure, output

ROUNDS = int(os.environ.get("UNSPOOL_ROUNDS", 15))
# Prints the seconds of the job alone: on the clock, in user space and in the kernel.
TIMED: list[object] = ["bash", "-c", 'TIMEFORMAT="%R %U %S"; { time "$@" &>/dev/null; } 2>&1', "-"]
FILES = [
    UNSPOOL,
    BUILD / "tests/programs/mallocs",
    ROOT / "tests/workloads/reprint.py",
]

ARRAYS = """
import numpy
x = numpy.linspace(0, 1, 10_000)
for _ in range(100_000):
    y = (x * 2 + 1) * (x - 3)
"""
RECORDS = """
for (1 .. 150) {
    my %records = map { ("key$_" => {name => "x" x ($_ % 200), parts => [split //, $_]}) } 1 .. 4000
}
"""
UNSTABLE = """
function job()
    rows = Any[isodd(i) ? i / 3 : i for i in 1:1000]
    for _ in 1:20_000
        sum(value -> value * 2, rows)
        join(string.(1:100), ",")
        sort(rand(500))
    end
end
"""
TEMPLATES = """
#include <regex>
bool has_word(const std::string &text) { return std::regex_search(text, std::regex("\\\\w+")); }
"""
TREES = """
const tree = (depth) => (depth ? { left: tree(depth - 1), right: tree(depth - 1) } : {});
for (let i = 0; i < 3000; i++) JSON.parse(JSON.stringify(tree(10)));
"""


@dataclass
class Job:
    name: str
    command: list[object]
    peers: dict[str, list[object]] = field(default_factory=dict)  # the same job under each
    at_most: float | None = 1.05


def native(name: str, *command: object, at_most: float | None = 1.05) -> Job:
    return Job(name, [*command], {"heaptrack": ["heaptrack", *command]}, at_most)


def python(name: str, *words: object) -> Job:
    job = native(name, PYTHON, *words)
    # With one frame of each stack, which is its cheapest.
    job.peers["tracemalloc"] = [PYTHON, "-X", "tracemalloc", *words]
    return job


def julia(name: str, source: str) -> Job:
    program: list[object] = [TOOLS / "julia-1.12/bin/julia", "--startup-file=no", "-e"]
    # About one sample for each 512 kB, as ours.
    profiled = "using Profile; Profile.Allocs.@profile sample_rate=1e-4 job()"
    return Job(
        name, [*program, source + "job()"], {"Profile.Allocs": [*program, source + profiled]}
    )


def jobs(folder: Path) -> list[Job]:
    return [
        julia("Julia, boxes, strings and arrays", UNSTABLE),
        Job("Node, trees and JSON", [TOOLS / "node-24/bin/node", "-e", TREES]),
        python("Python, syntax trees", folder / "reprint.py", 80),
        python("NumPy, temporary arrays", "-c", ARRAYS),
        native("Perl, nested hashes", "perl", "-e", RECORDS),
        native("clang, compiling C++", "clang++", "-O0", "-S", "-o-", folder / "regex.cpp"),
        native("a loop of malloc and free alone", folder / "mallocs", "twins", 60000, at_most=None),
    ]


def seconds(prefix: list[object], job: Job) -> tuple[float, float]:
    """On the clock, and on a CPU."""
    clock, user, kernel = map(float, output(*prefix, *TIMED, *job.command).split())
    return clock, user + kernel


def peer_seconds(command: list[object], folder: Path) -> float:
    start = time.monotonic()
    subprocess.run([str(word) for word in command], cwd=folder, capture_output=True, check=True)
    return time.monotonic() - start


def compare(job: Job, user: list[object], folder: Path) -> Figure:
    """Medians of ratios within a round, since the machine's speed drifts."""
    record = [*user, folder / "unspool", "record", "-o", folder / "job.fxt"]
    prefixes = [user, [*record, "--"], [*record, "--alloc", "--"]]
    rounds = [[seconds(prefix, job) for prefix in prefixes] for _ in range(ROUNDS)]

    def over(other: int, kind: int) -> float:
        return statistics.median(each[2][kind] / each[other][kind] for each in rounds)

    alone = statistics.median(each[0][0] for each in rounds)
    detail = f"CPU time: {over(1, 1):.3f}; over the plain run: {over(0, 0):.3f}"
    for name, command in job.peers.items():
        detail += f"; {name}: {peer_seconds([*user, *command], folder) / alone:.1f}"
    return Figure(f"{job.name}, over `record`", over(1, 0), detail, at_most=job.at_most)


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        for file in FILES:
            shutil.copy(file, folder)
        (folder / "regex.cpp").write_text(TEMPLATES)
        user = AS_NOBODY if os.geteuid() == 0 else []
        for job in jobs(folder):
            yield compare(job, [*user, "env", f"HOME={folder}"], folder)
