from collections.abc import Iterator
from pathlib import Path

from measuring import TOOLS, output
from runtimes import WORKLOADS, PerfSetup, Runtime

CHAIN = ["level1", "level2", "level3", "level4"]


def runtimes(folder: Path) -> Iterator[Runtime]:
    for python in [Path("/usr/bin/python3"), *sorted(TOOLS.glob("python-3.*/bin/python"))]:
        version = output(python, "--version").split()[-1]
        minor = int(version.split(".")[1])
        is_free_threaded = python.parents[1].name.endswith("t")
        name = f"CPython {version}" + (", free-threaded" if is_free_threaded else "")
        setups = {
            12: PerfSetup(environment={"PYTHONPERFSUPPORT": "1"}),
            13: PerfSetup(environment={"PYTHON_PERF_JIT_SUPPORT": "1"}, inject=True),
        }
        command = [python, WORKLOADS / "chain.py"]
        perf = setups.get(min(minor, 13))
        # Before 3.11, each call goes through native frames.
        yield Runtime(name, command, CHAIN, adjacent=minor >= 11, warm_up=0.2, perf=perf)
        if minor >= 14 and not is_free_threaded:
            yield Runtime(f"{name}, JIT", command, CHAIN, environment={"PYTHON_JIT": "1"})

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
