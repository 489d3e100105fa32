from collections.abc import Iterator
from pathlib import Path

from measuring import TOOLS, output
from runtimes import WORKLOADS, PerfSetup, Runtime

LEVELS = ["level1", "level2", "level3", "level4"]


def runtimes(folder: Path) -> Iterator[Runtime]:
    program = folder / "chain"

    def runtime(name: str, chain: list[str], perf: PerfSetup | None = None) -> Runtime:
        return Runtime(name, [program], chain, warm_up=0.1, perf=perf, perf_chain=LEVELS)

    for go in TOOLS.glob("go/bin/go"):
        version = output(go, "env", "GOVERSION").strip().removeprefix("go")
        for suffix, flags in {"": "", ", stripped": "-s -w"}.items():
            output(go, "build", f"-ldflags={flags}", "-o", program, WORKLOADS / "chain.go")
            chain = [f"main.{level}" for level in LEVELS]
            yield runtime(f"Go {version}{suffix}", chain, PerfSetup(call_graph="fp"))

    output("rustc", "-O", WORKLOADS / "chain.rs", "-o", program)
    version = output("rustc", "--version").split()[1]
    yield runtime(f"Rust {version}", [f"chain::{level}" for level in LEVELS])

    output("g++", "-O2", WORKLOADS / "chain.cpp", "-o", program)
    names = ["level1", "level2", "Last::level3", "level4<300000>"]
    version = output("g++", "-dumpversion").strip()
    yield runtime(f"C++, GCC {version}", [f"chain::{name}" for name in names])
