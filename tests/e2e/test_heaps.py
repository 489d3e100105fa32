"""`record --alloc` on the heaps of runtimes, against each one's own count of bytes."""

import json
import os
import shutil
import subprocess
from collections import Counter

import captures
import pytest
from captures import WORKLOADS
from harness import AS_USER, UNSPOOL, run, started, tool
from recordings import has_run, is_whole, wait_until
from test_malloc import stacks
from users import User

FUNCTIONS = ("few", "many", "medium", "large")
QUIET = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "DOTNET_EnableDiagnostics": "0", "HOME": "."}

pytestmark = pytest.mark.usefixtures("scratch")


def julia(version):
    return [tool("julia", f"julia-{version}"), shutil.copy(WORKLOADS / "allocate.jl", ".")]


def java(version, *flags):
    captures.compile_java(WORKLOADS / "Allocate.java")
    return [captures.jdk_tool("java", version), *flags, "Allocate"]


def node(version):
    return [*captures.node(version), shutil.copy(WORKLOADS / "allocate.js", ".")]


def dotnet(version, server=0):
    return ["env", f"DOTNET_gcServer={server}", *captures.dotnet(version, "allocate.cs")]


def case(make, *arguments, quick=False):
    name = "-".join(map(str, (make.__name__, *arguments)))
    return pytest.param((make, *arguments), id=name, marks=() if quick else pytest.mark.full)


RUNTIMES = [
    case(julia, "1.10"),
    case(julia, "1.12", quick=True),
    case(java, 8, "-XX:+UseG1GC"),
    case(java, 11, "-XX:+UseParallelGC"),
    *(case(java, version, "-XX:+UseG1GC") for version in (21, 23)),
    case(java, 17, "-XX:+UseG1GC"),
    case(java, 25, "-XX:+UseSerialGC", quick=True),
    *(case(node, version, quick=version == 24) for version in (18, 20, 22, 24, 25, 26, "path")),
    *(case(dotnet, version, quick=version == 10) for version in (8, 9, 10)),
    case(dotnet, 10, 1),
]


def attach(user, command, *options, while_recording=None):
    """The program waits for a line before its work. Returns what it and unspool printed."""
    with started(*(AS_USER if user.prefix else []), *command, env={**os.environ, **QUIET}) as job:
        assert job.stdout.readline() == "ready\n"
        record = [*user.unspool, "record", "--alloc", *options, "-p", job.pid]
        with started(*record, stderr=subprocess.PIPE) as recorder:
            wait_until(lambda: os.path.exists("unspool.fxt"))
            print(file=job.stdin, flush=True)
            if while_recording:
                while_recording(recorder)
            printed = job.communicate(timeout=120)[0]
            assert job.returncode == 0
            said = recorder.communicate(timeout=60)[1]
    if "needs hardware breakpoints" in said:
        pytest.skip("this machine has no hardware breakpoints")
    return printed, said


def plain(name):
    return name.rpartition(".")[2].lower()


def errors(printed):
    """For each function, how far the recording is from the program's count."""
    found = Counter()
    for stack, count in stacks().items():
        for function in {plain(frame) for frame in stack}:
            found[function] += count
    counts = {name: int(count) for name, count in map(str.split, printed.splitlines())}
    assert tuple(counts) == FUNCTIONS
    return {name: abs(found[name] / count - 1) for name, count in counts.items()}


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_attached(runtime):
    make, *arguments = runtime
    printed, said = attach(User("perf"), [*make(*arguments), 30, 4096])
    assert "leaves out" not in said and "launch the program" in said
    found = stacks()
    for stack in filter(is_whole, found):
        assert len({plain(frame) for frame in stack} & set(FUNCTIONS)) in (0, 1), stack
    # Bursts are few in so short a run, and fewer on a busy machine.
    assert errors(printed)["many"] < 0.6
    counted = sum(int(line.split()[1]) for line in printed.splitlines())
    assert abs(sum(found.values()) / counted - 1) < 0.3
    assert json.loads(run(UNSPOOL, "report", "--json").stdout)["samples"] > 50


@pytest.mark.full
@pytest.mark.parametrize("kilobytes", [2048, 32768])
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_each_function_is_within_the_manuals_error(runtime, kilobytes):
    """For an idle machine."""
    make, *arguments = runtime
    command = [*make(*arguments), 1_000_000 // kilobytes, kilobytes]
    recording = User("perf").record("--alloc", "--", *command, input="\n", env=os.environ | QUIET)
    found = errors(recording.result.stdout.removeprefix("ready\n"))
    has_short_turns = make in (julia, dotnet) and kilobytes < 10_000
    assert max(found.values()) < (0.3 if has_short_turns else 0.1), found


def types(function):
    report = run(UNSPOOL, "report", "--json", "--measure=allocated", "--focus", function).stdout
    return [row["name"] for row in json.loads(report)["types"]]


@pytest.mark.full
@pytest.mark.parametrize(
    "runtime, notice",
    [
        ((java, 8, "-XX:+UseParallelGC"), "sees the heap of HotSpot 8 only with -XX:+UseG1GC"),
        ((julia, "1.9"), "--alloc leaves out Julia's heap"),
    ],
)
def test_an_allocator_that_cannot_be_watched_is_named(runtime, notice):
    make, *arguments = runtime
    assert notice in attach(User("perf"), [*make(*arguments), 2, 1024])[1]


@pytest.mark.full
def test_java_types_and_callers(user):
    command = [*java(17), 20, 4096]
    _, said = attach(user, command, "--wall")
    if user.name == "no-perf":
        assert "--alloc leaves out Java's heap: that needs perf events" in said
        assert json.loads(run(UNSPOOL, "report", "--json").stdout)["samples"] > 50
        return
    expected = ["Allocate$Point"], ["long[]"], ["java.lang.String[]"], ["byte[]"]
    for function, expected_types in zip(FUNCTIONS, expected):
        found = types(f"Allocate.{function}")
        assert len(found) > 0
        assert found[:1] == expected_types
        for stack in filter(is_whole, stacks()):
            method = f"Allocate.{function}"
            assert method not in stack or has_run(stack, "Allocate.main", method)


@pytest.mark.full
def test_julia_types():
    attach(User("perf"), [*julia("1.12"), 30, 4096])
    assert set(types("few")) <= {"Point"} and len(types("many")) > 0
    assert types("many") == ["Tuple{Int64, Int64, Int64, Int64, Int64, Int64, Int64}"]


@pytest.mark.full
def test_a_path_that_is_taken_for_each_object_is_given_up():
    _, said = attach(User("perf"), [*java(17, "-XX:-UseTLAB"), 10, 4096])
    assert "--alloc leaves out most of Java's heap" in said


def test_the_program_outlives_a_killed_recorder():
    def kill(recorder):
        report = [UNSPOOL, "report", "--measure=allocated"]
        wait_until(lambda: run(*report, status=None).returncode == 0)
        recorder.kill()

    printed, _ = attach(User("perf"), [*julia("1.12"), 60, 4096], while_recording=kill)
    assert printed.split()[::2] == list(FUNCTIONS)


def seldom(microseconds):
    run("gcc", "-O1", "-fno-builtin", "-o", "seldom", WORKLOADS / "seldom.c")
    return ["./seldom", microseconds]


def test_malloc_on_attach_while_calls_are_few():
    printed, said = attach(User("perf"), seldom(1000))
    assert "leaves out" not in said and "nothing is `live`" in said
    assert max(errors(printed).values()) < 0.1


def test_malloc_on_attach_when_they_are_many():
    _, said = attach(User("perf"), seldom(0))
    assert "leaves out most of malloc's memory" in said and "launch the program" in said


def test_a_runtime_that_needs_a_launch_says_so():
    script = "print('ready', flush=True); input(); sum(range(20_000_000))"
    _, said = attach(User("perf"), ["/usr/bin/python3", "-c", script])
    assert "--alloc leaves out Python's objects and arrays" in said
    assert json.loads(run(UNSPOOL, "report", "--json").stdout)["samples"] > 20
