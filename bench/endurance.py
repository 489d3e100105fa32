"""The recorder's memory over ten minutes of a busy JIT with 200 threads. It runs only by name."""

import contextlib
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measuring import BUILD, UNSPOOL, Figure

SECONDS = 600
PROGRAM = [str(BUILD / "tests/programs/busy_jit"), "200", str(SECONDS), "12"]
WAYS: dict[str, list[str]] = {
    "--every 30": ["--every", "30", "--keep", "3"],
    "--every 30 --wall -F 19": ["--every", "30", "--keep", "3", "--wall", "-F", "19"],
    "one file": [],
}


def megabytes(pid: int, field: str) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1024 for line in lines if line.startswith(field))


def start(options: list[str], folder: str) -> subprocess.Popen[str]:
    command = [str(UNSPOOL), "record", *options, "--", *PROGRAM]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=folder, stdout=pipe, stderr=pipe, text=True)


def measure() -> Iterator[Figure]:
    if "endurance" not in sys.argv:
        return
    with contextlib.ExitStack() as stack:
        recorders = {
            way: start(options, stack.enter_context(tempfile.TemporaryDirectory()))
            for way, options in WAYS.items()
        }
        for recorder in recorders.values():
            stack.callback(recorder.terminate)
        sizes: dict[str, list[float]] = {way: [] for way in WAYS}
        end = time.monotonic() + SECONDS - 2
        while time.monotonic() < end:
            for way, recorder in recorders.items():
                sizes[way].append(megabytes(recorder.pid, "VmRSS"))
            time.sleep(1)
        peaks = {way: megabytes(recorder.pid, "VmHWM") for way, recorder in recorders.items()}

        for way, recorder in recorders.items():
            functions, said = recorder.communicate()
            if recorder.returncode:
                raise SystemExit(f"bench: the recorder failed:\n{said}")
            counts = re.findall(r"^unspool: (\d.*)", said, re.M)
            detail = "; ".join([f"{functions.strip()} functions", *counts])
            yield Figure(f"{way}: peak, MB", peaks[way], detail, at_most=200)
            step = len(sizes[way]) // 10
            minutes = [statistics.median(sizes[way][i * step :][:step]) for i in range(10)]
            yield Figure(
                f"{way}: growth in the last half, MB",
                minutes[-1] - minutes[4],
                " ".join(f"{size:.1f}" for size in minutes),
                at_most=2 if WAYS[way] else None,
            )
