"""Runs the benchmarks: each is a file in this folder whose measure() yields figures."""

import importlib
import sys
from pathlib import Path

from measuring import machine

HELPERS = {"run", "measuring", "jobs", "profilers"}


def main(names: list[str]) -> int:
    known = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - HELPERS)
    if unknown := set(names) - set(known):
        sys.exit(f"bench: no benchmark {min(unknown)}; choose from {', '.join(known)}")
    print(machine())
    missed = 0
    for name in names or known:
        module = importlib.import_module(name)
        print(f"\n{name}: {str(module.__doc__).splitlines()[0]}")
        for figure in module.measure():
            print(figure, flush=True)
            missed += not figure.met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
