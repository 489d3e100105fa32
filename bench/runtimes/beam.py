from collections.abc import Iterator
from pathlib import Path

from measuring import TOOLS, output
from runtimes import WORKLOADS, PerfSetup, Runtime

CHAIN = ["chain:level1/1", "chain:level2/1", "chain:level3/1", "chain:level4/2"]
ELIXIR_CHAIN = [f"Shop.Chain.level{name}" for name in ("1/1", "2/1", "3/1", "4?/2")]


def erl(root: Path) -> list[object]:
    """Debian's script would look for its files where they are installed."""
    (programs,) = root.glob("erts-*/bin")
    settings = [f"ROOTDIR={root}", f"BINDIR={programs}", "EMU=beam", "PROGNAME=erl"]
    return ["env", *settings, programs / "erlexec", "-noinput"]


def runtimes(folder: Path) -> Iterator[Runtime]:
    debian = TOOLS / "erlang-base/usr/lib/erlang"
    source = f'"{WORKLOADS}/chain.erl", [{{outdir, "{folder}"}}]'
    output(*erl(debian), "-eval", f"{{ok, _}} = compile:file({source}), halt()")
    program = ["-pa", folder, "-run", "chain", "main", "plain"]
    for root in [debian, *sorted(TOOLS.glob("erlang-[0-9]*/lib/erlang"))]:
        (release,) = root.glob("releases/[0-9]*")
        yield Runtime(
            f"Erlang/OTP {release.name}",
            [*erl(root), *program],
            CHAIN,
            warm_up=0.5,
            perf=PerfSetup([*erl(root), "+JPperf", "map", *program], call_graph="fp"),
        )

    libraries = sorted(TOOLS.glob("elixir/usr/lib/elixir/lib/*/ebin"))
    version = (TOOLS / "elixir/usr/lib/elixir/lib/elixir/ebin/elixir.app").read_text()
    program = ["-pa", *libraries, "-s", "elixir", "start_cli", "-extra", WORKLOADS / "chain.exs"]
    yield Runtime(
        "Elixir " + version.split("vsn")[1].split('"')[1],
        [*erl(debian), *program],
        ELIXIR_CHAIN,
        adjacent=False,
        warm_up=1.5,
        perf=PerfSetup([*erl(debian), "+JPperf", "map", *program], call_graph="fp"),
        perf_chain=[f"level{level}" for level in (1, 2, 3, 4)],
    )
