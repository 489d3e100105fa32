from collections.abc import Iterator
from pathlib import Path

from measuring import TOOLS, output
from runtimes import WORKLOADS, PerfSetup, Runtime

LEVELS = [f"level{level}" for level in (1, 2, 3, 4)]
CHAIN = [f"Chain#{level}" for level in LEVELS]
ABOUT = "print RUBY_VERSION, ' ', defined?(RubyVM::YJIT) ? 'yjit' : 'none'"


def runtimes(folder: Path) -> Iterator[Runtime]:
    script = WORKLOADS / "chain.rb"
    for ruby in [Path("/usr/bin/ruby3.1"), *sorted(TOOLS.glob("ruby-*/bin/ruby"))]:
        version, jit = output(ruby, "-e", ABOUT).split()
        name = f"Ruby {version}" + ("" if TOOLS in ruby.parents else ", stripped")
        yield Runtime(name, [ruby, script], CHAIN, warm_up=0.3, perf_chain=LEVELS)
        if jit == "yjit":
            for_perf = PerfSetup([ruby, "--yjit-perf", script], call_graph="fp")
            yield Runtime(
                f"{name}, YJIT",
                [ruby, "--yjit", script],
                CHAIN,
                warm_up=0.5,
                perf=for_perf if version >= "3.3" else None,
                perf_chain=LEVELS,
            )
