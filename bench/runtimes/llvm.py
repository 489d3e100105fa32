from collections.abc import Iterator
from pathlib import Path

from measuring import output
from runtimes import WORKLOADS, PerfSetup, Runtime

KINDS = {
    "MCJIT": ["--jit-kind=mcjit"],
    "ORC": ["--jit-kind=orc"],
    "JITLink, with -g": ["--jit-kind=orc", "--jit-linker=jitlink"],
}


def runtimes(folder: Path) -> Iterator[Runtime]:
    program = folder / "chain.ll"
    for kind, flags in KINDS.items():
        debug = ["-g"] * kind.endswith("-g")
        output("clang", "-O2", *debug, "-S", "-emit-llvm", WORKLOADS / "chain.c", "-o", program)
        yield Runtime(
            f"lli 14, {kind}",
            ["lli-14", *flags, program],
            ["level1", "level2", "level3", "level4"],
            environment={"JITDUMPDIR": str(folder)},
            warm_up=0.3,
            perf=PerfSetup(inject=True),
        )
