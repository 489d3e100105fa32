"""Run-time probes against static ones, and against loading an empty library."""

import os
import subprocess
from collections.abc import Iterator

from measuring import BUILD, Figure, output

PROGRAM = BUILD / "bench" / "probe_cost"


def parsed(text: str) -> dict[str, float]:
    return {name: float(value) for name, value in map(str.split, text.splitlines())}


def under_bpftrace() -> dict[str, float]:
    script = "usdt:*:fixed:hit { @fixed = sum(arg0); } usdt:*:ours:hit { @ours = sum(arg0); }"
    with subprocess.Popen([PROGRAM, "traced"], stdout=subprocess.PIPE, text=True) as program:
        assert program.stdout and program.stdout.readline() == "ready\n"
        sums = output("bpftrace", "-q", "-p", program.pid, "-e", script).split()
        if len(sums) != 4 or sums[1] != sums[3]:
            raise SystemExit(f"bench: bpftrace did not see the same hits on both probes: {sums}")
        return parsed(program.stdout.read())


def against_static(what: str, times: dict[str, float], place: str, at_most: float | None) -> Figure:
    ours, static = times[f"ours-{place}"], times[f"static-{place}"]
    detail = f"{ours:.4g} ns against {static:.4g} ns"
    return Figure(f"{what}, in a {place}", ours / static, detail, at_most=at_most)


def measure() -> Iterator[Figure]:
    times = parsed(output(PROGRAM, "idle"))
    for place in ("function", "loop"):
        yield against_static("disabled check / static one", times, place, 1.5)
    if os.geteuid() == 0:
        times = under_bpftrace()
        yield against_static("hit under bpftrace / static one", times, "function", 1)
        yield against_static("hit under bpftrace / static one", times, "loop", None)
    else:
        print("  the enabled hit is skipped, because bpftrace needs root")

    times = parsed(output(PROGRAM, "loading", BUILD / "bench" / "libempty_library.so"))
    for what, ours, peer, at_most in (
        ("define and load 10,000 / dlopen an empty library", "many", "dlopen", 50),
        ("define 500 lazily / publish one", "lazy", "one", 1),
    ):
        detail = f"{times[ours] / 1e3:.0f} µs against {times[peer] / 1e3:.0f} µs"
        yield Figure(what, times[ours] / times[peer], detail, at_most=at_most)
    yield Figure(
        "MB for 10,000 probes", parsed(output(PROGRAM, "memory"))["bytes"] / 1e6, at_most=2
    )
    yield Figure("µs to add a probe to a published provider", times["late"] / 1e3)
