import shutil
from collections.abc import Iterator
from pathlib import Path

from measuring import TOOLS, output
from runtimes import WORKLOADS, Runtime

CHAIN = ["level1", "level2", "level3", "level4"]
OTHERS = {"luajit2/usr": "Debian's luajit2", "luajit-conda": "", "luajit-openresty": "OpenResty"}


def runtimes(folder: Path) -> Iterator[Runtime]:
    builds = {shutil.which("luajit"): ""}
    builds |= {shutil.which("luajit", path=TOOLS / at / "bin"): kind for at, kind in OTHERS.items()}
    for luajit, kind in builds.items():
        if luajit:
            name = " ".join(output(luajit, "-v").split()[:2]) + (f", {kind}" if kind else "")
            yield Runtime(name, [luajit, WORKLOADS / "chain.lua"], CHAIN, warm_up=0.2)
