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
    "-XX:+IgnoreUnrecognizedVMOptions",  # 8 and 11 cannot write a perf map
    "-XX:+PreserveFramePointer",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:+DumpPerfMapAtExit",
    "-XX:-Inline",
]


def banner(java: Path) -> str:
    """Java 8 has no --version, and -version goes to standard error."""
    return output("sh", "-c", '"$0" -version 2>&1', java)


def runtimes(folder: Path) -> Iterator[Runtime]:
    output(DEBIAN / "bin/javac", "--release", 8, "-d", folder, WORKLOADS / "Chain.java")
    for java in [DEBIAN / "bin/java", *sorted(TOOLS.glob("openjdk-*/bin/java"))]:
        version = re.findall(r"\d[\d.]*", banner(java))[0].removeprefix("1.")
        for mode, flags in MODES.items():
            program: list[object] = [*flags, "-cp", folder, "Chain"]
            yield Runtime(
                f"HotSpot {version}{mode}",
                [java, *program],
                [f"Chain.level{level}" for level in (1, 2, 3, 4)],
                perf=PerfSetup([java, *FOR_PERF, *program], call_graph="fp"),
            )
