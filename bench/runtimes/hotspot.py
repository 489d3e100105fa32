import re
from collections.abc import Iterator
from pathlib import Path

from measuring import TOOLS, output
from runtimes import WORKLOADS, PerfSetup, Runtime

DEBIAN = Path("/usr/lib/jvm/java-17-openjdk-amd64")
MODES: dict[str, list[str]] = {
    "": [],
    ", C1 alone": ["-XX:TieredStopAtLevel=1"],
    ", -Xint": ["-Xint"],
}
FOR_PERF = [
    "-XX:+PreserveFramePointer",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:+DumpPerfMapAtExit",
    "-XX:-Inline",
]


def runtimes(folder: Path) -> Iterator[Runtime]:
    output(DEBIAN / "bin/javac", "-d", folder, WORKLOADS / "Chain.java")
    for java in [DEBIAN / "bin/java", *sorted(TOOLS.glob("openjdk-*/bin/java"))]:
        version = re.findall(r"\d[\d.]*", output(java, "--version"))[0]
        for mode, flags in MODES.items():
            program: list[object] = [*flags, "-cp", folder, "Chain"]
            yield Runtime(
                f"HotSpot {version}{mode}",
                [java, *program],
                [f"Chain.level{level}" for level in (1, 2, 3, 4)],
                perf=PerfSetup([java, *FOR_PERF, *program], call_graph="fp"),
            )
