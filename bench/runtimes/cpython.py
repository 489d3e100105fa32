from collections.abc import Iterator
from pathlib import Path

from measuring import TOOLS, output
from runtimes import WORKLOADS, PerfSetup, Runtime

CHAIN = ["level1", "level2", "level3", "level4"]


def runtimes(folder: Path) -> Iterator[Runtime]:
    for python in [Path("/usr/bin/python3"), *sorted(TOOLS.glob("python-3.*/bin/python"))]:
        version = output(python, "--version").split()[-1]
        minor = int(version.split(".")[1])
        setups = {
            12: PerfSetup(environment={"PYTHONPERFSUPPORT": "1"}),
            13: PerfSetup(environment={"PYTHON_PERF_JIT_SUPPORT": "1"}, inject=True),
        }
        command = [python, WORKLOADS / "chain.py"]
        yield Runtime(f"CPython {version}", command, CHAIN, warm_up=0.2, perf=setups.get(minor))

    for python in TOOLS.glob("python-3.13/bin/python"):
        version = output(python, "-c", "import numba; print(numba.__version__)").strip()
        yield Runtime(
            f"Numba {version}",
            [python, WORKLOADS / "chain_numba.py"],
            ["level1", "level2", "__main__::level3", "__main__::level4"],
            adjacent=False,
            warm_up=3,
            perf=PerfSetup(
                environment={"NUMBA_ENABLE_PROFILING": "1", "PYTHON_PERF_JIT_SUPPORT": "1"},
                inject=True,
            ),
            perf_chain=CHAIN,
        )
