"""CPython's frames, against known chains and against the interpreter's own tracebacks."""

import json
import os
import shutil
import struct
from pathlib import Path

import pytest
from harness import AS_USER, ROOT, UNSPOOL, perfetto, run, started, tool
from recordings import as_user, assert_survives_garbling, has_run, is_whole, record

WORKLOADS = ROOT / "tests" / "workloads"
DEBIAN = "/usr/bin/python3"
CHAIN = ("level1", "level2", "level3", "level4")
NOT_COPIED = "[incomplete: interpreter frames not copied]"

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture(params=["debian", "python-3.12", "python-3.13"])
def python(request):
    return DEBIAN if request.param == "debian" else tool("python", request.param)


def in_order(stack, *functions):
    frames = iter(stack)
    return all(function in frames for function in functions)


def assert_chain(recording):
    def is_right(stack):
        around = ("_start", "<module>", "main", "qsort_r", "level1")
        return has_run(stack, *CHAIN) and in_order(stack, *around)

    recording.assert_callers("level4", is_right)


def test_a_callback_through_the_c_library(python):
    unspool, script = as_user(UNSPOOL, WORKLOADS / "chain.py")
    recording = record("--", python, script, 0.4, prefix=AS_USER, unspool=unspool)
    assert_chain(recording)
    assert sorted(os.listdir()) == ["chain.py", "unspool", "unspool.fxt"]


def test_a_shared_library_build_in_a_namespace_of_its_own():
    main = (
        "int Py_BytesMain(int, char **); int main(int n, char **v) { return Py_BytesMain(n, v); }"
    )
    run("cc", "-xc", "-", "-l:libpython3.11.so.1.0", "-o", "embedded", input=main)
    command = [tool("unshare"), "-rpf", "./embedded", WORKLOADS / "chain.py", 0.4]
    assert_chain(record("--", *command, env={**os.environ, "PYTHONHOME": "/usr"}))


def recorded_python_stacks():
    """For each thread, the set of its stacks: their Python frames, innermost first."""
    rows = perfetto(
        "unspool.fxt",
        """select 'frame', c.id, ifnull(c.parent_id, -1), f.name, ifnull(s.source_file, ''),
                  ifnull(s.line_number, 0) from stack_profile_callsite c
           join stack_profile_frame f on f.id = c.frame_id
           left join stack_profile_symbol s on s.symbol_set_id = f.symbol_set_id
                                           and (source_file glob '*.py' or source_file glob '<*')
           union select 'sample', callsite_id, tid, '', '', 0
           from perf_sample join thread using (utid)
        """.replace(
            "\n", " "
        ),
    )
    frames = {row[1]: row[2:] for row in rows if row[0] == "frame"}
    stacks = {}
    for _, at, thread, *_ in (row for row in rows if row[0] == "sample"):
        stack = []
        while at in frames:
            at, name, file, line = frames[at]
            stack += [(name, file, int(line))] if file else []
        stacks.setdefault(thread, set()).add(tuple(stack))
    return stacks


def test_every_kind_of_call_matches_the_traceback(python):
    with started(python, WORKLOADS / "parked.py") as process:
        expected = json.loads(process.stdout.readline())
        recording = record("--wall", "-d", 0.3, "-p", process.pid)
    assert recording.report["whole"] == recording.samples
    recorded = recorded_python_stacks()
    assert len(expected) == 10
    for thread, stack in expected.items():
        assert tuple(map(tuple, stack)) in recorded[thread]


def test_no_frame_is_from_another_moment(python):
    recording = record("-F", 4000, "--", python, WORKLOADS / "restless.py", 0.4)
    recording.assert_whole(0.85)
    for own, other in [("red", "tan"), ("tan", "red")]:
        calls = ("work", own, f"{own}_made", f"{own}_items", f"{own}_leaf")
        allowed = {calls[:depth] for depth in range(2, 6)} | {calls[:3] + calls[4:]}
        assert recording.total(f"{own}_leaf") > 0
        for stack in filter(is_whole, recording.stacks):
            if own in stack or any(frame.startswith(f"{own}_") for frame in stack):
                names = (f for f in stack if f == "work" or f.split("_")[0] in (own, other))
                assert tuple(names) in allowed


def test_a_thread_in_two_interpreters():
    inner = "def within():\n  for i in range(10**7): pass\nwithin()"
    outer = f"import _xxsubinterpreters as s\ndef without(): s.run_string(s.create(), {inner!r})"
    recording = record("--", DEBIAN, "-c", f"{outer}\nwithout()")
    both = recording.count(lambda stack: in_order(stack, "_start", "without", "within"))
    assert both == recording.total("within") > 20


def test_a_copied_stack_is_labelled_and_has_no_python_frames():
    recording = record("--engine", "perf", "--", DEBIAN, WORKLOADS / "chain.py", 0.3)
    in_callback = [stack for stack in recording.stacks if "qsort_r" in stack]
    assert in_callback and all(stack[0] == NOT_COPIED for stack in in_callback)
    assert recording.total("level4") == 0


@pytest.mark.parametrize(
    "minor, notice",
    [(15, "CPython 3.15 is shown as native code"), (12, "are not laid out as CPython's are")],
)
def test_a_version_that_is_unknown_or_untrue_gives_no_names(minor, notice):
    program = Path(shutil.copy(DEBIAN, "python3"))
    address = run("nm", "-D", program).stdout.split(" R Py_Version")[0].split()[-1]
    first_segment = run("readelf", "-lW", program).stdout.split("LOAD")[1].split()[1]
    image = bytearray(program.read_bytes())
    offset = int(address, 16) - int(first_segment, 16)
    assert struct.unpack_from("BB", image, offset + 2) == (11, 3)
    image[offset + 2] = minor
    program.write_bytes(image)

    environment = {**os.environ, "PYTHONHOME": "/usr"}
    recording = record("--", "./python3", WORKLOADS / "chain.py", 0.3, env=environment)
    assert recording.result.stderr.count(notice) == 1
    assert recording.count(lambda stack: stack[0] == "_start" and "qsort_r" in stack) > 100
    assert not any(recording.total(name) for name in (*CHAIN, "<module>"))


def test_numba_under_python():
    recording = record("--", tool("python", "python-3.13"), WORKLOADS / "chain_numba.py", 0.4)

    def is_right(stack):
        in_python = stack[0] == "_start" and has_run(stack, "<module>", "level1", "level2")
        return in_python and stack[-2:] == ("__main__::level3", "__main__::level4")

    recording.assert_callers("__main__::level4", is_right)


def test_damaged_tables_do_no_harm(python):
    assert_survives_garbling(python, WORKLOADS / "chain.py", 0.3)
