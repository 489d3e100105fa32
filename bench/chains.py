"""How often a known chain of calls is whole and named, on each runtime in runtimes/.

A figure is a percentage of the samples in the chain's innermost function. A stack that was cut
before its first frame may have been one of those, so it counts against unspool. perf does not say
whether a stack is whole, so its stacks need only have the chain's names in order. Without the
runtime's flags, it gets the better of its two ways of unwinding.

At the end it prints the table of docs/runtimes.md. RUNTIMES="node julia" measures only those files.
"""

import importlib
import os
import pkgutil
import re
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import runtimes
from measuring import UNSPOOL, Figure, output
from runtimes import PerfSetup, Runtime

SECONDS = 2
ATTACHED_LIFETIME = 120
TARGET = 99
INCOMPLETE = "[incomplete: "

Stack = tuple[str, ...]


class Share(NamedTuple):
    chain: float
    whole: float  # of all samples
    detail: str

    def __str__(self) -> str:
        return f"{round_down(self.chain)} ({round_down(self.whole)})"


class Result(NamedTuple):
    version: str
    launched: Share
    attached: Share
    plain: float
    flagged: float


def round_down(percent: float) -> str:
    return f"{percent * 10 // 1 / 10:g}"


def percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0


def in_order(stack: Stack, chain: Sequence[str]) -> bool:
    frames = iter(stack)
    return all(name in frames for name in chain)


def shows_chain(stack: Stack, runtime: Runtime) -> bool:
    chain = tuple(runtime.chain)
    if not runtime.adjacent:
        return in_order(stack, chain)
    return any(stack[i : i + len(chain)] == chain for i in range(len(stack)))


def judge(recording: Path, runtime: Runtime) -> Share:
    counts: Counter[str] = Counter()
    for line in output(UNSPOOL, "export", recording, "--format", "folded").splitlines():
        frames, count = line.rsplit(" ", 1)
        stack = tuple(frames.split(";"))
        is_whole = not stack[0].startswith(INCOMPLETE)
        is_inner = runtime.chain[-1] in stack or (not is_whole and len(stack) == 1)
        is_good = is_whole and shows_chain(stack, runtime)
        for key, holds in dict(all=True, whole=is_whole, inner=is_inner, good=is_good).items():
            counts[key] += int(count) * holds
    return Share(
        percent(counts["good"], counts["inner"]),
        percent(counts["whole"], counts["all"]),
        f"{counts['good']} of {counts['inner']}; {counts['whole']} of all {counts['all']} whole",
    )


def words(*command: object) -> list[str]:
    return [str(word) for word in command]


def run_in(folder: str | Path, environment: Mapping[str, str], *command: object) -> None:
    output("env", "-C", folder, *(f"{key}={value}" for key, value in environment.items()), *command)


def launched(runtime: Runtime, recording: Path) -> tuple[Share, list[str]]:
    """Also gives the files that were left in the working directory."""
    with tempfile.TemporaryDirectory() as folder:
        record = [UNSPOOL, "record", "-o", recording, "--", *runtime.command, SECONDS]
        run_in(folder, runtime.environment, *record)
        return judge(recording, runtime), os.listdir(folder)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def attached(runtime: Runtime, recording: Path) -> Share:
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
        words(*runtime.command, ATTACHED_LIFETIME),
        cwd=folder,
        env={**os.environ, **runtime.environment},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            while process.poll() is None and cpu_seconds(process.pid) < runtime.warm_up:
                time.sleep(0.05)
            output(UNSPOOL, "record", "-o", recording, "-d", SECONDS, "-p", process.pid)
        finally:
            process.terminate()
    return judge(recording, runtime)


def perf_stacks(runtime: Runtime, setup: PerfSetup, folder: Path) -> list[Stack]:
    perf = ["perf", "--buildid-dir", folder / "cache"]
    data = folder / "perf.data"
    record = [*perf, "record", "-qN", "-k1", "-ecpu-clock", "-F499", "-o", data]
    call_graph = "dwarf,65528" if setup.call_graph == "dwarf" else setup.call_graph
    command = [f"--call-graph={call_graph}", "--", *(setup.command or runtime.command), SECONDS]
    environment = {**runtime.environment, "JITDUMPDIR": str(folder), **setup.environment}
    run_in(folder, environment, *record, *command)
    if setup.inject:
        run_in(folder, {}, *perf, "inject", "--jit", "-i", data, "-o", folder / "injected")
        data = folder / "injected"
    script = output(*perf, "script", "-i", data, "-F", "pid,ip,sym", "--no-inline")
    samples = [sample.split("\n") for sample in script.split("\n\n") if sample.strip()]
    for pid in {sample[0].strip() for sample in samples}:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    return [tuple(reversed(sample[1:])) for sample in samples]


def with_perf(runtime: Runtime, setup: PerfSetup) -> float:
    chain = runtime.perf_chain or runtime.chain
    pattern = re.compile("|".join(map(re.escape, chain)))
    with tempfile.TemporaryDirectory() as folder:
        stacks = perf_stacks(runtime, setup, Path(folder))
    named = (tuple(pattern.findall("\n".join(stack))) for stack in stacks)
    inner = [stack for stack in named if chain[-1] in stack]
    return percent(sum(in_order(stack, chain) for stack in inner), len(inner))


def measure_runtime(
    runtime: Runtime, recording: Path, table: dict[str, list[Result]]
) -> Iterator[Figure]:
    name = runtime.name
    launch, left = launched(runtime, recording)
    yield Figure(f"{name}, launched", launch.chain, launch.detail, at_least=TARGET)
    yield Figure(f"{name}, files left behind", len(left), " ".join(left), at_most=0)
    attach = attached(runtime, recording)
    target = TARGET if runtime.named_on_attach else None
    yield Figure(f"{name}, attached", attach.chain, attach.detail, at_least=target)
    plain = max(with_perf(runtime, PerfSetup(call_graph=way)) for way in ("fp", "dwarf"))
    yield Figure(f"{name}, perf", plain)
    flagged = with_perf(runtime, runtime.perf) if runtime.perf else plain
    yield Figure(f"{name}, perf with flags", flagged)
    family, version = re.findall(r"^(\D+) (\d+(?:\.\d+)?)", name)[0]
    table.setdefault(family, []).append(Result(version, launch, attach, plain, flagged))


def worst(shares: Sequence[Share]) -> Share:
    return Share(min(each.chain for each in shares), min(each.whole for each in shares), "")


def extent(percents: Sequence[float]) -> str:
    return "–".join(dict.fromkeys(map(round_down, (min(percents), max(percents)))))


def spell_versions(versions: Sequence[str]) -> str:
    """The major number alone, where that tells releases apart."""
    numbers = sorted({tuple(map(int, version.split("."))) for version in versions})
    parts = 1 if numbers[0][0] >= 8 and len({each[0] for each in numbers}) == len(numbers) else 2
    return ", ".join(".".join(map(str, each[:parts])) for each in numbers)


def print_table(table: Mapping[str, list[Result]]) -> None:
    print("\n| Runtime | Versions | Launched | Attached | perf | perf with flags |")
    print("|---|---|--:|--:|--:|--:|")
    for family, results in table.items():
        versions, launches, attaches, plain, flagged = zip(*results)
        cells = [spell_versions(versions), worst(launches), worst(attaches)]
        print(f"| {family}", *cells, extent(plain), extent(flagged), sep=" | ", end=" |\n")


def measure() -> Iterator[Figure]:
    files = [module.name for module in pkgutil.iter_modules(runtimes.__path__)]
    table: dict[str, list[Result]] = {}
    for file in os.environ.get("RUNTIMES", "").split() or files:
        with tempfile.TemporaryDirectory() as folder:
            for runtime in importlib.import_module(f"runtimes.{file}").runtimes(Path(folder)):
                yield from measure_runtime(runtime, Path(folder) / "unspool.fxt", table)
    print_table(table)
