"""Captures threads of a live runtime, for the replay tests and the fuzzers."""

import os
import shutil
from pathlib import Path

from harness import BUILD, ROOT, TOOLS, missing, run, started, tool
from recordings import wait_until

REPLAY = BUILD / "tests/replay/replay"
WORKLOADS = ROOT / "tests/workloads"
DEBIAN_JDK = "/usr/lib/jvm/java-17-openjdk-amd64/bin"
GO = {"1.19": "/usr/lib/go-1.19/bin/go", "current": TOOLS / "go/bin/go"}


def jdk_tool(name, version):
    if version != 17:
        return tool(name, f"openjdk-{version}")
    return shutil.which(name, path=DEBIAN_JDK) or missing("OpenJDK 17")


def built_by_go(version, source, *options, path="built/program"):
    go = GO[version] if os.path.exists(GO[version]) else missing(f"Go {version}")
    settings = {"GOCACHE": str(BUILD / "go-cache"), "CGO_ENABLED": "1", "CC": "gcc"}
    command = [go, "build", "-o", path, *options, WORKLOADS / source]
    run(*command, env={**os.environ, **settings}, timeout=300)
    return path


def cpython(version="3.11"):
    python = "/usr/bin/python3" if version == "3.11" else tool("python", f"python-{version}")
    return [python, WORKLOADS / "chain.py"]


def hotspot(version=17, mode="-Xmixed"):
    run(jdk_tool("javac", 17), "-J-XX:TieredStopAtLevel=1", "-d", ".", WORKLOADS / "Chain.java")
    return [jdk_tool("java", version), "-XX:+UseG1GC", mode, "Chain"]


def dotnet():
    host = TOOLS / "dotnet/lib/dotnet/dotnet"
    run(tool("mcs"), "-optimize", "-out:chain.dll", WORKLOADS / "chain.cs")
    shutil.copy(WORKLOADS / "chain.runtimeconfig.json", ".")
    return [host if host.exists() else missing("dotnet"), "chain.dll"]


def go(version="1.19"):
    return [built_by_go(version, "chain.go", "-ldflags=-s -w", path="./program")]


def cpu_ticks(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11])


def capture(command, count):
    """Leaves the captures in the working directory, and the process dead."""
    with started(*command, 60) as process:
        wait_until(lambda: cpu_ticks(process.pid) > 50)
        run(REPLAY, "capture", process.pid, count)
        process.terminate()
        process.wait()
    return [Path(f"{number}.capture") for number in range(count)]
