"""What --wall says of waits, against programs that time their own."""

import json
import shutil
from pathlib import Path

import captures
import pytest
from captures import WORKLOADS
from harness import UNSPOOL, run, tool
from users import User

pytestmark = pytest.mark.usefixtures("scratch")


def copied(name):
    return shutil.copy(WORKLOADS / name, ".")


def native(*arguments):
    run(tool("gcc"), "-g", "-O1", "-fno-inline", "-w", "-pthread", "-o", "waits", copied("waits.c"))
    return ["./waits", *arguments]


def java(version):
    run(captures.jdk_tool("javac", 17), "-J-XX:TieredStopAtLevel=1", "-d", ".", copied("Waits.java"))
    return [captures.jdk_tool("java", version), "Waits"]


def julia(version):
    return [tool("julia", f"julia-{version}"), "--startup-file=no", "-t2", copied("waits.jl")]


PROGRAMS = {
    "c": ("waits.c", native),
    "python-3.11": ("waits.py", lambda: [captures.cpython()[0], copied("waits.py")]),
    "python-3.13": ("waits.py", lambda: [captures.cpython("3.13")[0], copied("waits.py")]),
    "julia-1.10": ("waits.jl", lambda: julia("1.10")),
    "julia-1.12": ("waits.jl", lambda: julia("1.12")),
    "java-17": ("Waits.java", lambda: java(17)),
    "java-25": ("Waits.java", lambda: java(25)),
    "node-24": ("waits.js", lambda: [*captures.node(24), copied("waits.js")]),
    "go": ("waits.go", lambda: [captures.built_by_go("current", "waits.go", path="./waits")]),
    "dotnet-8": ("waits.cs", lambda: captures.dotnet(8, "waits.cs")),
    "dotnet-10": ("waits.cs", lambda: captures.dotnet(10, "waits.cs")),
}
