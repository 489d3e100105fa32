from collections.abc import Iterator
from pathlib import Path

from measuring import TOOLS, output
from runtimes import WORKLOADS, PerfSetup, Runtime


def runtimes(folder: Path) -> Iterator[Runtime]:
    for julia in sorted(TOOLS.glob("julia-*/bin/julia")):
        yield Runtime(
            f"Julia {output(julia, '--version').split()[-1]}",
            [julia, "--startup-file=no", WORKLOADS / "chain.jl"],
            ["level3", "level4", "level5", "level6"],
            warm_up=6,
            perf=PerfSetup(environment={"ENABLE_JITPROFILING": "1"}, inject=True),
        )
