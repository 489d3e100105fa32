"""`stacks --tasks`: each suspended task has its true frames, and says what it waits on."""

import contextlib
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from captures import REPLAY, WORKLOADS, capture_tasks, cpython, with_tasks
from harness import PROGRAMS, UNSPOOL, run, started, tool
from recordings import wait_until
from users import User

pytestmark = pytest.mark.usefixtures("scratch")

SOURCES = {"julia": "tasks.jl", "cpython": "tasks.py", "go": "tasks.go", "hotspot": "Tasks.java"}
ROOTS = {"julia": "start_task", "go": "runtime.goexit"}
ROOTS["hotspot"] = "jdk.internal.vm.Continuation.enter"

# For each function of the workload: its tasks' state, and some text of the line that waits.
WAITS = {
    "julia": {
        "on_channel": ("waiting on Channel", "take!(channel)"),
        "on_lock": ("waiting on ReentrantLock", "lock(held)"),
        "on_timer": ("waiting on Timer", "sleep(600)"),
        "on_task": ("waiting on Task", "wait(task)"),
        "on_socket": ("waiting on TCPSocket", "read(socket"),
        "on_condition": ("waiting on Condition", "wait(condition)"),
    },
    "cpython": {
        "on_queue": ("waiting on Queue", "queue.get()"),
        "on_lock": ("waiting on Lock", "async with lock"),
        "on_timer": ("waiting on a timer", "sleep(600)"),
        "on_task": ("waiting on Task", "await task"),
        "on_socket": ("waiting on a socket", "sock_recv"),
        "on_gather": ("waiting on tasks", "gather("),
        "through_generators": ("waiting on Future", "async for"),
        "in_pure_task": ("waiting on Event", "event.wait()"),
    },
    "go": {
        "on_channel": ("waiting: chan receive", "<-channel"),
        "on_lock": ("waiting: (semacquire|sync.Mutex.Lock)", "held.Lock()"),
        "on_timer": ("waiting: sleep", "time.Sleep"),
        "on_pipe": ("waiting: IO wait", "end.Read"),
    },
    "hotspot": {
        "on_queue": ("waiting on Condition", "queue.take()"),
        "on_lock": ("waiting on ReentrantLock", "held.lock()"),
        "on_timer": ("waiting on a timer", "Thread.sleep"),
        "on_socket": ("waiting on a socket", "server.accept()"),
        "on_monitor": ("waiting on a monitor", "synchronized (held)"),
        "on_notify": ("waiting on Object.notify", "object.wait()"),
    },
}
EACH = [
    pytest.param(*row, marks=[] if is_quick else [pytest.mark.full], id="-".join(row))
    for is_quick, *row in [
        (False, "julia", "1.10"),
        (True, "julia", "1.12"),
        (True, "cpython", "3.11"),
        (False, "cpython", "3.12"),
        *((False, "cpython", version) for version in ("3.13", "3.13t", "3.14", "3.14t", "3.15")),
        (True, "go", "1.19"),
        (False, "go", "current"),
        (False, "hotspot", "24"),
        (False, "hotspot", "25"),
    ]
]


@dataclass
class Group:
    count: int
    state: str
    names: list
    frames: list  # innermost first: (function, line or 0)

    @property
    def functions(self):
        return [re.sub(r"^(main|Tasks)\.", "", function) for function, _ in self.frames]

    def line_in(self, function):
        return self.frames[self.functions.index(function)][1]


def parse(text):
    groups = []
    for block in text.split("\n\n"):
        if header := re.match(r"(\d+) [\w ]+, (.*)", block):
            frames = re.findall(
                r"^  #\d+ +(.+?)(?: \(inlined\))?(?: at .*:(\d+)| in .*)?$", block, re.M
            )
            frames = [(function, int(line or 0)) for function, line in frames]
            names = re.findall(r"^  ([^# ].*)", block, re.M)
            groups.append(Group(int(header[1]), header[2], names, frames))
    return groups


def list_tasks(process, unspool=(UNSPOOL,)):
    return parse(run(*unspool, "stacks", "-p", process.pid, "--tasks").stdout)


def group_in(groups, function):
    [group] = [group for group in groups if function in group.functions]
    return group


@contextlib.contextmanager
def ready(*command):
    with started(*command, env={**os.environ, "HOME": os.getcwd()}) as process:
        assert process.stdout.readline() in ("ready\n", "stuck\n")
        yield process


@contextlib.contextmanager
def waiting(runtime, version=None, *options, prefix=()):
    """The JVM calls a thread blocked a moment before it has left its carrier."""
    with ready(*prefix, *with_tasks(runtime, version, *options), "waits") as process:
        if runtime == "hotspot":
            wait_until(lambda: "on a thread" not in [g.state for g in list_tasks(process)])
        yield process


def source_line(runtime, number):
    return (WORKLOADS / SOURCES[runtime]).read_text().splitlines()[number - 1]


def assert_waits(groups, runtime):
    for place, (function, (state, text)) in enumerate(WAITS[runtime].items()):
        group = group_in(groups, function)
        assert re.fullmatch(state, group.state) and group.count == (1 if place else 5)
        assert group.frames[-1][0] == ROOTS.get(runtime, function)
        line = group.line_in(function)
        # As in the JVM's own traces, its interpreter has moved on before it takes a monitor.
        lines = [line, line - 1] if function == "on_monitor" else [line]
        assert any(text in source_line(runtime, number) for number in lines)


def assert_details(groups, runtime):
    if runtime in ("julia", "cpython"):
        [sleeper] = group_in(groups, "on_timer").names
        assert group_in(groups, "on_task").names[0].endswith(": " + sleeper.split(": ")[0])
    if runtime == "cpython":
        assert sleeper == "sleeper\ufffd[2J"
        assert group_in(groups, "on_gather").names[0].endswith(sleeper)
        chain = ["Awaitable.__await__", "produce", "through_generators"]
        assert group_in(groups, "produce").functions == chain
        assert sum(group.count for group in groups) == 13
    if runtime == "julia":
        holder = group_in(groups, "on_lock").names[0].partition("held by ")[2]
        assert [group.names for group in groups if group.state == "on a thread"] == [[holder]]
    if runtime == "hotspot":
        [locker] = group_in(groups, "on_lock").names
        assert re.fullmatch(r"VirtualThread\[#\d+,locker]: .*, held by Thread\[#\d+,main]", locker)


@pytest.mark.parametrize("runtime, version", EACH)
def test_what_each_task_waits_on(runtime, version):
    """The process is an ordinary user's, and so root and its owner can both look."""
    owner = User("no-perf")
    with waiting(runtime, version, prefix=owner.prefix) as process:
        for unspool in owner.unspool, [UNSPOOL]:
            groups = list_tasks(process, unspool)
            assert_waits(groups, runtime)
            assert_details(groups, runtime)
        assert groups[0].count == 5 and groups[0].names[3:] == ["and 2 more"]


@pytest.mark.full
@pytest.mark.parametrize(
    "options",
    [
        "-XX:+UseG1GC -XX:+UseCompactObjectHeaders",
        "-XX:+UseParallelGC -XX:-UseCompressedOops",
        "-Xcomp -XX:TieredStopAtLevel=1",
        "-Xcomp -XX:-TieredCompilation -XX:CompileCommand=quiet -XX:CompileOnly=Tasks::*",
    ],
)
def test_virtual_threads_however_they_are_kept(options):
    with waiting("hotspot", 25, *options.split()) as process:
        assert_waits(list_tasks(process), "hotspot")


@pytest.mark.parametrize(
    "runtime, version", [row for row in EACH if row.values[0] in ("julia", "cpython")]
)
def test_both_tasks_of_a_deadlock(runtime, version):
    program = tool("julia", f"julia-{version}") if runtime == "julia" else cpython(version)[0]
    source, lines = ("stuck.jl", [2, 3]) if runtime == "julia" else ("stuck.py", [6, 10])
    functions = ["await_orders", "await_stock"]
    owner = User("perf")

    def both_waiting():
        """The program allows its tasks a fixed time to get there, which may not be enough."""
        stuck = [g for g in list_tasks(process, owner.unspool) if g.state.startswith("waiting")]
        found = [[g for g in stuck if function in g.functions] for function in functions]
        is_asleep = runtime != "julia" or "waiting on Timer" in [g.state for g in stuck]
        return is_asleep and all(found) and [group for [group] in found]

    with ready(*owner.prefix, program, shutil.copy(WORKLOADS / source, ".")) as process:
        groups = wait_until(both_waiting, 120)
    assert [group.line_in(function) for group, function in zip(groups, functions)] == lines
    assert {group.state for group in groups} in ({"waiting on Channel"}, {"waiting on Queue"})
    assert len({group.names[0].split(": ")[1] for group in groups}) == 2


@pytest.mark.full
@pytest.mark.parametrize("runtime, version", EACH)
def test_a_hundred_thousand(runtime, version):
    """Beyond 30,000, Julia's have no stack of their own, and are in none of its lists."""
    with ready(*with_tasks(runtime, version), "many", 100_000) as process:
        before = os.times()
        groups = list_tasks(process)
        after = os.times()
    function, (state, _) = next(iter(WAITS[runtime].items()))
    group = group_in(groups, function)
    assert (group.count, group.state) == (100_000, state)
    assert sum(after[2:4]) - sum(before[2:4]) < 10


RESTLESS = {
    "julia": ("waiting on Channel", "waiting on Event"),
    "cpython": ("waiting on Queue", "waiting on Event"),
    "go": ("waiting: chan receive", "waiting: chan send"),
    "hotspot": ("waiting on Semaphore", "waiting on Condition"),
}


@pytest.mark.full
@pytest.mark.parametrize("runtime, version", EACH)
def test_tasks_that_keep_running_never_mix_two_stacks(runtime, version):
    options = {"julia": ["--threads=2"], "hotspot": ["-Xmn8m"]}.get(runtime, [])
    seen = []

    def has_seen_enough():
        seen.append([g for g in list_tasks(process) if re.search("inner_", str(g.frames))])
        return sum(map(bool, seen)) >= int(os.environ.get("UNSPOOL_ROUNDS", 10))

    with ready(*with_tasks(runtime, version, *options), "restless") as process:
        wait_until(has_seen_enough, 600)
    for group in sum(seen, []):
        own = [name for name in group.functions if re.match("(inner|outer)_", name)]
        letter = own[0][-1]
        if not group.functions[-1].startswith("[incomplete"):
            assert own == [f"inner_{letter}", f"outer_{letter}"]
        assert own == [f"inner_{letter}", f"outer_{letter}"][: len(own)]
        if group.state == "waiting on ReentrantLock":  # the channel's or the queue's own
            assert re.search(
                r"slowlock|ReentrantLock\$Sync\.lock|relockall|reacquire", str(group.frames)
            )
        elif group.state.startswith("waiting") and not re.search("GC|preempted", group.state):
            assert group.state == RESTLESS[runtime]["ab".index(letter)]


def test_the_threads_are_shown_as_without_it():
    with waiting("cpython") as process:
        wait_until(lambda: ") S " in Path(f"/proc/{process.pid}/stat").read_text())
        threads = run(UNSPOOL, "stacks", "-p", process.pid)
        both = run(UNSPOOL, "stacks", "-p", process.pid, "--tasks")
    assert both.stdout.startswith(threads.stdout + "\n5 asyncio tasks, ")
    assert parse(threads.stdout) == [] and threads.stderr == both.stderr == ""


def assert_one_line(process, pattern):
    result = run(UNSPOOL, "stacks", "-p", process.pid, "--tasks")
    assert result.stdout.startswith("Thread ") and parse(result.stdout) == []
    assert re.fullmatch(f"unspool: {pattern}.*\n", result.stderr)


@pytest.mark.parametrize(
    "command",
    [["sh", "-c", "echo ready; read line"], ["/usr/bin/python3", "-uc", "print('ready'); input()"]],
)
def test_a_program_without_tasks(command):
    with ready(*command) as process:
        assert_one_line(process, "this process has no tasks that unspool can list")


def test_a_version_that_is_not_known():
    [program] = with_tasks("go")
    Path(program).write_bytes(Path(program).read_bytes().replace(b"go1.19", b"go1.99"))
    with ready(program, "waits") as process:
        assert_one_line(process, "the goroutines of Go 1.99 are not listed")


@pytest.mark.full
@pytest.mark.parametrize("version", [21, 22, 23])
def test_virtual_threads_before_monitors_let_go_of_their_carriers(version):
    carriers = "-Djdk.virtualThreadScheduler.parallelism=4"
    with ready(*with_tasks("hotspot", version, carriers), "waits") as process:
        groups = list_tasks(process)
    for function in ("on_queue", "on_lock", "on_timer", "on_socket"):
        group, (state, text) = group_in(groups, function), WAITS["hotspot"][function]
        assert group.state == state and group.frames[-1][0] == ROOTS["hotspot"]
        assert text in source_line("hotspot", group.line_in(function))
    assert sum(group.count for group in groups if group.state == "on a thread") == 2


@pytest.mark.full
def test_a_julia_whose_tasks_are_not_read():
    with ready(*with_tasks("julia", "1.9"), "waits") as process:
        assert_one_line(process, "the tasks of Julia 1.9 are not listed")


@pytest.mark.full
def test_a_collector_that_moves_objects_at_any_time():
    with ready(*with_tasks("hotspot", 25, "-XX:+UseZGC"), "waits") as process:
        assert_one_line(process, "the virtual threads of HotSpot 25 are not listed: ZGC")


@pytest.mark.full
@pytest.mark.parametrize("runtime", SOURCES)
def test_a_capture_gives_the_same_frames(runtime):
    capture = capture_tasks(runtime)
    stack = capture.with_suffix(".stack").read_text()
    assert run(REPLAY, capture).stdout == stack + "\n" and next(iter(WAITS[runtime])) in stack


@pytest.mark.full
@pytest.mark.parametrize("runtime", SOURCES)
def test_garbled_memory(runtime):
    with waiting(runtime) as process:
        for after in 0, 300, 3000, 10000:
            shim = ["env", f"LD_PRELOAD={PROGRAMS / 'libgarbler.so'}", f"GARBLE_AFTER={after}"]
            run(*shim, UNSPOOL, "stacks", "-p", process.pid, "--tasks")
        assert_waits(list_tasks(process), runtime)
