"""Recording a process with very many JIT functions, 1,000 of which are replaced each second.

The program calls all of its functions in turn, so nearly every sample meets a new one. They are
announced through <unspool/jit.h>, or through a GDB list of the program's own, as LLVM's are.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from measuring import BUILD, UNSPOOL, Figure, output

PROGRAM = BUILD / "tests" / "programs" / "crowded_jit"
FEW, MANY = 20_000, 200_000
SECONDS = 5
WAYS = {"library": "jit.h", "gdb": "GDB list"}


class Result(NamedTuple):
    cpu_seconds: float  # the recorder's own
    elapsed: float
    lost: int
    named: float  # percent of the samples in the leaves that are whole, with the right caller


def record(*arguments: object) -> Result:
    with tempfile.NamedTemporaryFile(suffix=".fxt") as file:
        Path(file.name).unlink()
        command = [str(word) for word in (UNSPOOL, "record", "-o", file.name, *arguments)]
        start = time.monotonic()
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as tool:
            os.waitid(os.P_PID, tool.pid, os.WEXITED | os.WNOWAIT)
            elapsed = time.monotonic() - start
            fields = Path(f"/proc/{tool.pid}/stat").read_text().rsplit(")", 1)[1].split()
        lost = json.loads(output(UNSPOOL, "report", file.name, "--json"))["lost"]
        folded = output(UNSPOOL, "export", file.name, "--format", "folded")

    stacks = [line.rsplit(" ", 1) for line in folded.splitlines() if ";leaf_" in line]
    endings = (";main;jit_a;leaf_a", ";main;jit_b;leaf_b")
    # An interrupt puts the kernel's frames on top of a leaf.
    own = [(stack.split(";[kernel]")[0], n) for stack, n in stacks]
    right = sum(int(n) for stack, n in own if stack[0] != "[" and stack.endswith(endings))
    return Result(
        (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"),
        elapsed,
        sum(lost.values()),
        100 * right / sum(int(n) for _, n in stacks),
    )


def attached(way: str) -> Result:
    with subprocess.Popen([PROGRAM, way, str(MANY), "600"], stdout=subprocess.PIPE) as program:
        try:
            assert program.stdout and program.stdout.readline()
            return record("-d", SECONDS, "-p", program.pid)
        finally:
            program.kill()


def measure() -> Iterator[Figure]:
    for way, name in WAYS.items():
        few, many = (record("--", PROGRAM, way, count, SECONDS) for count in (FEW, MANY))
        for how, result in {"launched": many, "attached": attached(way)}.items():
            yield Figure(f"{name}, {MANY:,} {how}: lost samples", result.lost, at_most=0)
            yield Figure(f"{name}, {MANY:,} {how}: % whole and named", result.named, at_least=99)
        yield Figure(
            f"{name}: recorder's CPU, {MANY // FEW} times the functions",
            many.cpu_seconds / few.cpu_seconds,
            f"{many.cpu_seconds:.2f} s against {few.cpu_seconds:.2f} s",
            at_most=MANY / FEW,
        )
        start = time.monotonic()
        output(PROGRAM, way, MANY, SECONDS)
        alone = time.monotonic() - start
        detail = f"{many.elapsed:.1f} s against {alone:.1f} s"
        yield Figure(f"{name}: run time, recorded over alone", many.elapsed / alone, detail)
