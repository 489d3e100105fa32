from collections.abc import Iterator
from pathlib import Path

from measuring import output
from runtimes import WORKLOADS, PerfSetup, Runtime

PERF = PerfSetup(
    environment={"NODE_OPTIONS": "--perf-basic-prof --interpreted-frames-native-stack"},
    call_graph="fp",
)


def runtimes(folder: Path) -> Iterator[Runtime]:
    version = output("node", "--version").strip("v\n")
    for label, mode, name in [("", "plain", "level"), (", WebAssembly", "wasm", "wasm")]:
        yield Runtime(
            f"Node {version}{label}",
            ["node", WORKLOADS / "chain.js", mode],
            [f"{name}{level}" for level in (1, 2, 3, 4)],
            perf=PERF,
        )
