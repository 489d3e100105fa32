"""Spans and counters from bindings/julia and bindings/python."""

import importlib.util
import sys
from collections import Counter

import pytest
from harness import BUILD, ROOT, UNSPOOL, missing, run, tool
from timeline import ask_perfetto, environment, events_in, finished, report, spans_in

pytestmark = pytest.mark.usefixtures("scratch")

JULIA = """
using Unspool
evaluated = 0
@span "untraced" n = (global evaluated += 1) kept = 1
@assert evaluated == 0 && kept == 1

Unspool.start_trace("t.fxt")
leave() = (@span "returns" return 7; 0)
@span "all" int = -3 big = typemax(UInt64) real = 2.5f0 yes = true text = "té" other = 1:2 begin
    @assert leave() == 7
    try @span "throws" error() catch end
    @instant "ping"
    @counter "queue" 12
    @sync for _ in 1:3
        @async @span "yields" sleep(0.01)
    end
end
go = Channel(1)
@span "short" (late = @async @span "outlives" take!(go); yield())
put!(go, 1); wait(late)
@sync for i in 1:50
    Threads.@spawn @span "migrates" foreach(_ -> yield(), 1:20)
end
Unspool.stop_trace()
"""

PYTHON = """
import asyncio, unspool

@unspool.span("returns")
def leave():
    return 7

@unspool.span("yields")
async def wait():
    await asyncio.sleep(0.01)

async def wait_for_all():
    await asyncio.gather(wait(), wait(), wait())

@unspool.span("outlives")
def late():
    yield

class Mute:
    __str__ = None

with unspool.span("untraced"):
    unspool.start_trace("t.fxt")
with unspool.span("all", int=-3, big=2**64 - 1, real=2.5, yes=True, text="té", other=range(2)):
    assert leave() == 7
    try:
        with unspool.span("throws", mute=Mute(), huge=2**64, none=None):
            raise KeyError
    except KeyError:
        pass
    unspool.instant("ping")
    unspool.counter("queue", 12)
    asyncio.run(wait_for_all())
with unspool.span("short"):
    next(generator := late())
list(generator)
unspool.stop_trace()
"""


def julia(version):
    command = [tool("julia", f"julia-{version}"), "--startup-file=no", "--threads=2"]
    return [
        "env",
        f"JULIA_DEPOT_PATH={BUILD}/julia-depot:",
        *command,
        f"--project={ROOT}/bindings/julia",
    ]


def python(*words, **variables):
    variables["PYTHONPATH"] = str(ROOT / "bindings/python")
    return run(*words, env=environment(**variables))


def check_events(other):
    """What both scripts do. Returns the spans of threads by name."""
    events = events_in("t.fxt")
    spans = {span["name"]: span for span in spans_in(events)}
    arguments = {"int": -3, "big": str(2**64 - 1), "real": 2.5, "yes": True, "text": "té"}
    spans["all"]["args"].pop("[task]", None)
    assert spans["all"]["args"] == {**arguments, "other": other}
    assert spans["returns"]["parent"] == spans["throws"]["parent"] == "all"
    assert spans["short"]["parent"] is None and "args" not in spans["short"]["end"]
    assert [(e["name"], e["args"]) for e in events if e["type"] == "counter"] == [
        ("queue", {"value": 12})
    ]
    summary = report("t.fxt")
    rows = {row["name"]: row for row in summary["spans"]}
    assert "untraced" not in rows and rows["outlives"]["count"] == 1
    assert rows["yields"]["count"] == 3 and rows["yields"]["total_ns"] >= 25e6
    assert rows["yields"]["unfinished"] == rows["yields"]["end_lost"] == 0
    assert [row["name"] for row in summary["instants"]] == ["ping"]
    return spans, rows


@pytest.mark.full
@pytest.mark.parametrize("version", ["1.10", "1.12"])
def test_julia(version):
    run(*julia(version), "-e", JULIA)
    spans, rows = check_events("1:2")
    assert spans["outlives"]["end"]["args"] == {"end lost": True}
    assert rows["migrates"]["count"] == 50
    assert not any(row["end_lost"] or row["unfinished"] for row in rows.values())


def test_python():
    python(sys.executable, "-Bc", PYTHON)
    spans, _ = check_events("range(0, 2)")
    arguments = spans["throws"]["args"]
    assert "Mute" in arguments.pop("mute") and arguments == {"huge": str(2**64), "none": None}


SHARING = """
import contextlib, greenlet, threading, unspool

shared = unspool.span("shared")

def hold():
    with shared:
        yield

early = hold()
next(early)
unspool.start_trace("t.fxt")
first, second = hold(), hold()
next(first), next(second), list(early)
unspool.instant("both"), list(first), unspool.instant("second"), list(second)

entered, may_leave = threading.Event(), threading.Event()
def outlast():
    with shared:
        entered.set(), may_leave.wait()
with shared:
    (thread := threading.Thread(target=outlast)).start(), entered.wait()
may_leave.set(), thread.join()
with contextlib.ExitStack() as stack:
    stack.enter_context(shared)

def switch(name):
    with unspool.span(name):
        greenlet.getcurrent().parent.switch()
a, b = greenlet.greenlet(switch), greenlet.greenlet(switch)
a.switch("a"), b.switch("b"), a.switch(), b.switch()
"""


def test_python_tasks_threads_and_greenlets_end_their_own_spans():
    if not importlib.util.find_spec("greenlet"):
        missing("greenlet")
    python(sys.executable, "-Bc", SHARING)
    events = events_in("t.fxt")
    order = [(e["name"], e.get("id")) for e in events if e["type"] not in ("begin", "end")]
    assert order == [
        *[("shared", 1), ("shared", 2), ("both", None)],
        *[("shared", 1), ("second", None), ("shared", 2)],
        *[("a", 3), ("b", 4)] * 2,
    ]
    assert finished("t.fxt") == {"shared": 3}


def test_a_recorder_cannot_make_python_raise_even_with_warnings_as_errors():
    script = "import unspool\nfor value in 1, 'text', 2: unspool.probe('shop', 'sold', value)"
    command = [sys.executable, "-Werror", "-Bc", script]
    assert "skips hits" in python(UNSPOOL, "record", "--probe", "shop", "--", *command).stderr
    assert [event["args"] for event in events_in("unspool.fxt")] == [{"arg0": 1}, {"arg0": 2}]


def test_python_under_record_and_without_the_library():
    script = "import unspool\nwith unspool.span('sale'): unspool.probe('shop', 'sold', count=2)"
    python(UNSPOOL, "record", "--probe", "shop:*", "--", sys.executable, "-Bc", script)
    events = [(event["type"], event.get("args")) for event in events_in("unspool.fxt")]
    assert events == [("begin", None), ("instant", {"count": 2}), ("end", None)]
    python(sys.executable, "-Bc", PYTHON, UNSPOOL_LIBRARY="/absent")


@pytest.mark.full
def test_one_timeline_of_a_julia_program():
    """Spans, a probe with arguments, scheduling and whole stacks, all on the same threads."""
    run(*julia("1.12"), "-e", "using Unspool")
    run(UNSPOOL, "record", "--probe", "shop:*", "--", *julia("1.12"), ROOT / "examples/orders.jl")
    slices = "slice join thread_track on track_id = thread_track.id"
    during = "where slice.ts <= {0}.ts and {0}.ts < slice.ts + slice.dur"
    answers = ask_perfetto(
        "unspool.fxt",
        spans=f"select utid from {slices} where slice.name = 'checkout' and dur > 0",
        probes=f"select utid from {slices} where slice.name = 'shop:sold' and depth = 2"
        " and extract_arg(arg_set_id, 'item') = 'tea' and extract_arg(arg_set_id, 'order') > 0",
        counted="select count(*) from counter join counter_track t on track_id = t.id"
        " where name like 'waiting%'",
        asleep=f"select distinct utid from {slices} join thread_state s using (utid)"
        f" {during.format('s')} and slice.name = 'payment' and state = 'S'",
        sampled=f"select distinct utid from {slices} join perf_sample p using (utid)"
        f" {during.format('p')} and slice.name = 'pricing'",
    )
    threads = set(answers["spans"])
    assert list(Counter(answers["spans"]).values()) == [50, 50] and answers["counted"] == ["100"]
    assert Counter(answers["probes"]) == Counter(answers["spans"])
    assert set(answers["asleep"]) == set(answers["sampled"]) == threads

    folded = run(UNSPOOL, "export", "--format", "folded", "--span", "pricing").stdout.splitlines()
    stacks = {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in folded)}
    whole = [
        n for stack, n in stacks.items() if "checkout;" in stack and "[incomplete" not in stack
    ]
    assert sum(whole) >= 0.95 * sum(stacks.values()) > 20
