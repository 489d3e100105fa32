import shutil
from collections.abc import Iterator
from pathlib import Path

from measuring import TOOLS, output
from runtimes import WORKLOADS, PerfSetup, Runtime

DOTNET = TOOLS / "dotnet-10/lib/dotnet/dotnet"
FOR_PERF = {"DOTNET_PerfMapEnabled": "3", "DOTNET_EnableWriteXorExecute": "0"}


def runtimes(folder: Path) -> Iterator[Runtime]:
    output("mcs", "-optimize", f"-out:{folder}/chain.dll", WORKLOADS / "chain.cs")
    shutil.copy(WORKLOADS / "chain.runtimeconfig.json", folder)
    yield Runtime(
        f".NET {output(DOTNET, '--list-runtimes').split()[1]}",
        [DOTNET, folder / "chain.dll"],
        [f"Chain.Level{level}" for level in (1, 2, 3, 4)],
        perf=PerfSetup(environment=FOR_PERF, call_graph="fp"),
        perf_chain=[f"Chain::Level{level}" for level in (1, 2, 3, 4)],
    )
