"""Real programs for `real`, each with a fixed amount of work. They run in a folder of their own."""

import os
import re
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import profilers
from interpreter import AS_NOBODY, PYTHON
from measuring import TOOLS, output
from profilers import Profiler

JDK = TOOLS / "openjdk-25/lib/jvm"
JULIA = TOOLS / "julia-1.12"
POSTGRES = TOOLS / "postgresql/usr/lib/postgresql/15/bin"
JAVA_UTIL = r"java\.base/java/util/\w+\.java"
PYTHON_TESTS = """argparse collections coroutines enum fractions functools generators
heapq set textwrap"""

PGBENCH = f"""
set -e
exec 3< <(exec {POSTGRES}/postgres -D data -h '' -k "$PWD" -c fsync=off 2>&1)
trap 'kill -INT $!; wait $!' EXIT
grep -q 'ready to accept' <&3
{POSTGRES}/pgbench -h "$PWD" -U owner "$@" postgres
"""


@dataclass
class Job:
    name: str
    program: list[object]
    arguments: list[object]
    for_perf: list[object] = field(default_factory=list)  # options of the program
    usual_profiler: Profiler | None = None
    most_megabytes: float | None = None


def javac(folder: Path) -> Job:
    with zipfile.ZipFile(JDK / "lib/src.zip") as sources:
        names = [name for name in sources.namelist() if re.fullmatch(JAVA_UTIL, name)]
        sources.extractall(folder, names)
    (folder / "files").write_text("\n".join(names))
    compiler = ["-m", "jdk.compiler/com.sun.tools.javac.Main", "-nowarn", "-proc:none"]
    return Job(
        "javac",
        [JDK / "bin/java"],
        [*compiler, "--patch-module", "java.base=java.base", "-d", "out/classes", "@files"],
        ["-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"],
        profilers.flight_recorder(JDK),
        most_megabytes=100,
    )


def tsc(folder: Path) -> Job:
    modules = TOOLS / "npm-test/node_modules"
    sources = sorted(modules.glob("playwright-core/lib/server/*.js"))
    options = ["--allowJs", "--target", "es2017", "--outDir", "out/compiled"]
    return Job(
        "tsc",
        [TOOLS / "node-24/bin/node"],
        [modules / "typescript/lib/tsc.js", *options, *sources],
        ["--perf-basic-prof", "--interpreted-frames-native-stack", "--logfile=out/v8.log"],
        profilers.CPU_PROF,
    )


def julia(folder: Path) -> Job:
    tests = JULIA / "share/julia/stdlib/v1.12/Markdown/test/runtests.jl"
    return Job(
        "julia",
        [JULIA / "bin/julia", "--startup-file=no"],
        [tests],
        usual_profiler=profilers.JULIA_PROFILE,
    )


def python(folder: Path) -> Job:
    tests = TOOLS / "python-tests/usr/lib/python3.11/test"
    for name in PYTHON_TESTS.split():
        shutil.copy(tests / f"test_{name}.py", folder)
    return Job("python", [PYTHON, "-B"], ["-m", "unittest"], usual_profiler=profilers.PY_SPY)


def postgresql(folder: Path) -> Job:
    """The server refuses to be root, whoever records it."""
    user = AS_NOBODY if os.geteuid() == 0 else []
    shell = [*user, "env", "-C", folder, "bash", "-c", PGBENCH, "-"]
    output(*user, POSTGRES / "initdb", "-NAtrust", "-Uowner", "--no-locale", "-D", folder / "data")
    output(*shell, "--initialize", "--scale=4")
    become = 'if [ "$(id -u)" = 0 ]; then exec ' + " ".join(map(str, AS_NOBODY)) + ' "$@"; fi'
    program = ["sh", "-c", f'{become}; exec "$@"', "-", "bash", "-c", PGBENCH, "-"]
    return Job("postgresql", [*program], ["--client=4", "--transactions=3000"])


JOBS: list[Callable[[Path], Job]] = [javac, tsc, julia, python, postgresql]
