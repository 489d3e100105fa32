"""The profilers that `real` compares, all at 997 Hz. Each writes into the folder `out`."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path

from measuring import PERF_RECORD, TOOLS, USER_PERF_RECORD

# Where a thread or a task begins. A native profiler's stack is whole if it gets there.
FIRST_FRAME = re.compile(r"_*(start|clone3?|libc_start_\w+|start_thread|start_task|dl_start\w*)\b")

Stacks = Iterable[tuple[bool, int]]  # whether each is whole, and its samples


@dataclass
class Profiler:
    name: str
    file: str
    read: Callable[[Path], Stacks]  # given `out`, where the report's output is in `report`
    before: list[object] = field(default_factory=list)  # a recorder's words, before the program
    options: list[object] = field(default_factory=list)  # the program's own
    report: list[object] = field(default_factory=list)  # none if the file is one


def read_unspool(out: Path) -> Stacks:
    report = json.loads((out / "report").read_text())
    return [(True, report["whole"]), (False, report["samples"] - report["whole"])]


def unspool(program: Path) -> Profiler:
    file = "out/unspool.fxt"
    record = [program, "record", "-o", file, "--"]
    return Profiler("unspool", file, read_unspool, record, [], [program, "report", "--json", file])


def read_perf(out: Path) -> Stacks:
    for sample in (out / "report").read_text(errors="replace").split("\n\n"):
        if words := sample.rpartition("\n")[2].split():  # an address, a name and its file
            yield bool(FIRST_FRAME.match(words[1])), 1


def perf(unwinding: str, options: list[object], is_root: bool) -> Profiler:
    record = PERF_RECORD if is_root else USER_PERF_RECORD
    file = "out/perf.data"
    return Profiler(
        f"perf, {unwinding}",
        file,
        read_perf,
        [*record, "--call-graph", unwinding, "-o", file, "--"],
        options,
        ["perf", "script", "-i", file, "--max-stack", 1024, "--no-inline"],
    )


def read_samply(out: Path) -> Stacks:
    profile = json.loads((out / "samply.json").read_text())
    symbols = json.loads((out / "samply.syms.json").read_text())
    tables = {each["debug_name"]: each["symbol_table"] for each in symbols["data"]}

    def is_first(thread: dict[str, dict[str, list[int]]], frame: int) -> bool:
        resource = thread["funcTable"]["resource"][thread["frameTable"]["func"][frame]]
        if resource < 0:
            return False
        library = profile["libs"][thread["resourceTable"]["lib"][resource]]
        table = tables.get(library["debugName"], [])
        at = bisect_right(table, thread["frameTable"]["address"][frame], key=itemgetter("rva"))
        return bool(at and FIRST_FRAME.match(symbols["string_table"][table[at - 1]["symbol"]]))

    for thread in profile["threads"]:
        whole: list[bool] = []
        for prefix, frame in zip(thread["stackTable"]["prefix"], thread["stackTable"]["frame"]):
            whole.append(is_first(thread, frame) if prefix is None else whole[prefix])
        samples = thread["samples"]
        for stack, cpu in zip(samples["stack"], samples["threadCPUDelta"]):
            if cpu:
                yield stack is not None and whole[stack], 1


def samply(options: list[object]) -> Profiler:
    """It is told to name the frames, which it otherwise leaves to the browser."""
    file = "out/samply.json"
    record = [TOOLS / "samply/bin/samply", "record", "-r", 997, "--unstable-presymbolicate"]
    return Profiler("samply", file, read_samply, [*record, "-s", "-o", file, "--"], options)


def read_folded(first_frame: str, file: str) -> Callable[[Path], Stacks]:
    def read(out: Path) -> Iterator[tuple[bool, int]]:
        text = (out / file).read_text(errors="replace")
        for stack, count in re.findall(r"(?s)(.*?) (\d+)\n", text):  # a name may have line feeds
            yield bool(re.match(first_frame, stack)), int(count)

    return read


def read_flight_recording(out: Path) -> Stacks:
    samples = (out / "report").read_text().split("jdk.ExecutionSample {")[1:]
    return [(not re.search(r"^\s*\.\.\.$", sample, re.M), 1) for sample in samples]


def flight_recorder(jdk: Path) -> Profiler:
    file = "out/java.jfr"
    only_samples = "settings=none,+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=1ms"
    return Profiler(
        "JFR",
        file,
        read_flight_recording,
        options=[
            f"-XX:StartFlightRecording:filename={file},{only_samples}",
            "-XX:FlightRecorderOptions:stackdepth=2048",
        ],
        report=[jdk / "bin/jfr", "print", "--stack-depth", 4096, file],
    )


def read_cpu_prof(out: Path) -> Stacks:
    """The collector's and the VM's own time have no stack, and deep stacks lose their roots."""
    profile = json.loads((out / "node.cpuprofile").read_text())
    nodes = {node["id"]: node for node in profile["nodes"]}
    whole = set()
    left = [n for n in nodes[1]["children"] if nodes[n]["callFrame"]["url"].startswith("node:")]
    while left:
        whole.add(node := left.pop())
        left += nodes[node].get("children", [])
    return [(node in whole, 1) for node in profile["samples"]]


CPU_PROF = Profiler(
    "--cpu-prof",
    "out/node.cpuprofile",
    read_cpu_prof,
    options=["--cpu-prof", "--cpu-prof-interval=1003", "--cpu-prof-name=out/node.cpuprofile"],
)

PY_SPY = Profiler(
    "py-spy",
    "out/folded",
    read_folded(r"(process [^;]*;)*(_run_module_as_main|<module>|_bootstrap) ", "folded"),
    [
        TOOLS / "py-spy/bin/py-spy",
        "record",
        "--nonblocking",
        "-sr997",
        "-fraw",
        "-oout/folded",
        "--",
    ],
)

# The script is the first argument. Naming the frames counts as the program's time.
PROFILE = """
using Profile
Profile.init(n = 10^8, delay = 1 / 997)
@profile include(ARGS[1])
const data, frames = Profile.retrieve(include_meta = false)
open("out/folded", "w") do file
    for (last, next) in zip(data, data[2:end])
        last != 0 && next == 0 && println(file, frames[last][end].func, " 1")
    end
end
write("out/samples", data)
"""
JULIA_PROFILE = Profiler(
    "Profile", "out/samples", read_folded(FIRST_FRAME.pattern, "folded"), options=["-e", PROFILE]
)
