"""What --wall says of waits, against programs that time their own."""

import json
import os
import shutil

import captures
import pytest
from browser import chromium
from captures import WORKLOADS
from harness import ROOT, UNSPOOL, run, started, tool
from made_up import NATIVE, Frame, MadeUp, message
from reading_page import rows
from recordings import record

pytestmark = pytest.mark.usefixtures("scratch")


def copied(name):
    return shutil.copy(WORKLOADS / name, ".")


def native(*arguments):
    options = ["-g", "-O1", "-fno-inline", "-w", "-pthread", "-D_GNU_SOURCE"]
    run(tool("gcc"), *options, "-o", "waits", copied("waits.c"))
    return ["./waits", *arguments]


def java(version):
    captures.compile_java(copied("Waits.java"))
    return [captures.jdk_tool("java", version), "Waits"]


def julia(version):
    program = tool("julia", f"julia-{version}")
    return ["env", f"HOME={os.getcwd()}", program, "--startup-file=no", "-t2", copied("waits.jl")]


PROGRAMS = {
    "c": ("waits.c", native),
    "python-3.11": ("waits.py", lambda: [captures.cpython()[0], copied("waits.py")]),
    "python-3.13": ("waits.py", lambda: [captures.cpython("3.13")[0], copied("waits.py")]),
    "julia-1.9": ("waits.jl", lambda: julia("1.9")),
    "julia-1.10": ("waits.jl", lambda: julia("1.10")),
    "julia-1.12": ("waits.jl", lambda: julia("1.12")),
    "java-8": ("Waits.java", lambda: java(8)),
    "java-11": ("Waits.java", lambda: java(11)),
    "java-17": ("Waits.java", lambda: java(17)),
    "java-25": ("Waits.java", lambda: java(25)),
    "node-24": ("waits.js", lambda: [*captures.node(24), copied("waits.js")]),
    "go": ("waits.go", lambda: [captures.built_by_go("current", "waits.go", path="./waits")]),
    "dotnet-8": ("waits.cs", lambda: captures.dotnet(8, "waits.cs")),
    "dotnet-10": ("waits.cs", lambda: captures.dotnet(10, "waits.cs")),
}
WITH_POOLS = {"waits.py": 8, "Waits.java": 8, "waits.js": 4, "waits.go": 1, "waits.cs": 2}


def report(*options):
    return json.loads(run(UNSPOOL, "report", "--json", *options).stdout)


def seconds_at_mark(found, source, kind):
    """That kind of wait, on the line whose comment names it."""
    lines = (WORKLOADS / source).read_text().splitlines()
    listed = [row for row in found["waits"] if (row["file"] or "").endswith(source) and row["line"]]
    marked = [row for row in listed if kind in lines[row["line"] - 1].split()[-2:]]
    return sum(row["samples"] for row in marked if row["kind"] == kind) / found["frequency"]


def check_program(name, recorder):
    source, command = PROGRAMS[name]
    recording = recorder("--wall", "--", *command())
    found = recording.report
    timed = [line.split() for line in recording.result.stdout.splitlines()]
    assert len(timed) >= 2
    for kind, seconds in timed:
        ours = seconds_at_mark(found, source, kind)
        assert ours > min(float(seconds), 0.25) / 2 - 0.02, kind
        assert ours < float(seconds) + 0.2, kind
    assert found["idle"]["threads"] >= WITH_POOLS.get(source, 0)
    waited = sum(row["samples"] for row in found["waits"])
    assert waited == sum(found["wait_kinds"].values())
    assert waited + found["idle"]["samples"] == found["activities"]["wait"]
    assert sum(recording.stacks.values()) == found["samples"]
    return found


def test_each_wait_has_its_kind_and_line(user):
    check_program("c", user.record)


def test_an_idle_pool_does_not_bury_the_waits():
    found = check_program("python-3.11", record)
    assert found["idle"]["samples"] > found["samples"] / 2
    screen = run(UNSPOOL, "report").stdout.splitlines()[:24]
    assert any(line.startswith("Set aside: ") for line in screen)
    listed = {tuple(line.split()[2:]) for line in screen}
    assert ("lock", "waits.py:17", "in", "in_lock") in listed
    assert "lock.acquire(timeout=0.3)  # lock" in [line.strip() for line in screen]


@pytest.mark.full
@pytest.mark.parametrize("name", list(PROGRAMS)[1:])
def test_each_runtime_names_its_waits(name, user):
    check_program(name, user.record)


@pytest.mark.full
@pytest.mark.parametrize("name", ["node-24", "go"])
def test_an_event_loop_is_not_set_aside(name, user):
    found = user.record("--wall", "--", *PROGRAMS[name][1]()).report
    assert found["wait_kinds"]["poll"] > 150


@pytest.mark.full
def test_waiting_for_a_cpu(user):
    """Three threads each need 0.3 s of one CPU, so that each goes without for twice as long."""
    recording = user.record("--wall", "--", *native("cpu"))
    found = report("--thread", min(row["tid"] for row in recording.report["threads"]))
    seconds = float(recording.result.stdout.split()[1])
    assert found["wait_kinds"]["cpu"] / found["frequency"] > 0.7 * seconds
    assert found["wait_kinds"]["cpu"] / found["frequency"] < 1.3 * seconds


@pytest.mark.full
def test_waiting_for_a_disk(user):
    recording = user.record("--wall", "--", *native("file"))
    seconds = (
        float(recording.result.stdout.split()[1]) - recording.report["wait_kinds"]["cpu"] / 997
    )
    if seconds < 0.2:
        pytest.skip("this file system does not wait")
    assert seconds_at_mark(recording.report, "waits.c", "file") > seconds / 2


@pytest.mark.full
def test_a_wait_that_began_earlier(user):
    program = (
        "import socket\na, b = socket.socketpair()\na.settimeout(99)\nprint(flush=True)\na.recv(1)"
    )
    with started(*user.prefix, captures.cpython()[0], "-c", program) as waiter:
        waiter.stdout.readline()
        found = user.record("--wall", "-d", 0.5, "-p", waiter.pid).report
    assert (found["waits"][0]["kind"], found["waits"][0]["line"]) == ("network", 5)


def made_up_waits():
    made = MadeUp()
    made.facts.update(wall=True, marks_waits=True)
    made.name(1, "shop", is_process=True)

    def wait(stack, count, kind, tid=1):
        fields = (2, 1), (3, tid), (4, made.stack_id(stack)), (1000, 1), (1002, kind)
        made.tick((66, message(*fields)), count)

    mine = [Frame("main", NATIVE, "/src/main.c", 7)]
    pool = [Frame("std::worker", NATIVE, "/usr/include/pool", 1)]
    made.sample(mine, 10)
    wait(mine, 40, 1)
    wait(mine, 20, 4)
    wait(mine, 5, 4000)  # from a later release
    wait(pool, 25, 3, tid=2)
    for tid in (2, 3, 4):
        wait(pool, 300, 1, tid=tid)
    made.write()


def test_rows_are_by_kind_and_line():
    made_up_waits()
    found = report()
    listed = [
        (r["kind"], r["function"], r["line"], r["process"], r["samples"]) for r in found["waits"]
    ]
    assert listed == [
        ("lock", "main", 7, None, 40),
        ("file", None, None, "shop", 25),
        ("network", "main", 7, None, 20),
        ("other", "main", 7, None, 5),
    ]
    assert (found["samples"], found["idle"]) == (1000, {"threads": 3, "samples": 900})
    text = run(UNSPOOL, "report").stdout
    assert "Set aside: 3 idle threads (90.0% of samples)." in text
    assert "Time: 10% running, 40% lock, 25% file, 20% network, 5% other\n" in text
    assert "  40.0%     0.04  lock      main.c:7 in main\n" in text


def test_filters_decide_what_is_idle():
    made_up_waits()
    assert report("--own-only")["idle"]["samples"] == 900
    assert report("--own", "/usr/include")["idle"]["samples"] == 0
    alone = report("--thread", 3)
    assert (alone["idle"]["samples"], alone["wait_kinds"]["lock"]) == (0, 300)


@pytest.mark.full
def test_the_page_names_waits_and_sets_idle_threads_aside():
    made_up_waits()
    run(UNSPOOL, "export", "-o", "page.html")
    with chromium() as page:
        page.open("page.html")
        assert page.text("#idle") == "3 idle threads"
        assert "lock 40.0% network 20.0% wait 5.0%" in rows(page, "#own-lines")[0]
        page.click("#idle")
        assert "lock 4.0% network 2.0%" in rows(page, "#own-functions")[0]


def test_a_recording_of_cpu_time_has_no_waits():
    found = report(ROOT / "tests/recordings/0.1.0.fxt")
    assert (found["waits"], found["idle"]["samples"]) == ([], 0)
