import os
from collections.abc import Iterator
from pathlib import Path

from measuring import TOOLS, output
from runtimes import PerfSetup, Runtime

PROGRAMS = TOOLS / "postgresql/usr/lib/postgresql/15/bin"
# It refuses to run as root.
AS_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (os.geteuid() == 0)
ARITHMETIC = "j" + " * 31 % i % 1009" * 30
QUERY = f"select sum({ARITHMETIC}) from generate_series(1, 50000) i, generate_series(1, 50000) j"
# Runs the server with its last argument as a time limit.
WRAPPER = f'exec "${{@:1:$#-1}}" -c statement_timeout="${{!#}}"s postgres <<<"{QUERY}" 2>/dev/null'


def runtimes(folder: Path) -> Iterator[Runtime]:
    folder.chmod(0o777)
    data = folder / "data"
    output(*AS_USER, PROGRAMS / "initdb", "-NA", "trust", "--no-locale", "-D", data)
    server = [*AS_USER, PROGRAMS / "postgres", "--single", "-D", data]
    quick_to_compile = ["-c", "jit_inline_above_cost=-1", "-c", "jit_optimize_above_cost=-1"]
    command = ["bash", "-c", WRAPPER, "bash", *server, *quick_to_compile]
    yield Runtime(
        "PostgreSQL 15",
        command,
        ["PostgresMain", "PortalRun", "standard_ExecutorRun", "evalexpr"],
        adjacent=False,
        warm_up=0.5,
        named_on_attach=False,
        perf=PerfSetup(
            [*command, "-c", "jit_profiling_support=on"], {"JITDUMPDIR": str(folder)}, inject=True
        ),
    )
