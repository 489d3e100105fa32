"""CPython's frames, against known chains and against the interpreter's own tracebacks."""

import json
import os
import re
import shutil
import struct
from pathlib import Path

import pytest
from captures import CPYTHONS, cpython
from harness import AS_USER, NAMED, ROOT, UNSPOOL, need_root, perfetto, run, started, tool
from recordings import as_user, assert_survives_garbling, has_run, is_whole, record

WORKLOADS = ROOT / "tests" / "workloads"
DEBIAN = "/usr/bin/python3"
CHAIN = ("level1", "level2", "level3", "level4")
NOT_COPIED = "[incomplete: interpreter frames not copied]"

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture(params=sorted(CPYTHONS, key=lambda version: version == "3.14"))
def python(request):
    return cpython(request.param)[0]


def minor_of(python):
    return 11 if python == DEBIAN else int(re.findall(r"python-3\.(\d+)", str(python))[-1])


def has_calls(stack, python, *functions):
    """Before 3.11, each call goes through native frames."""
    if minor_of(python) >= 11:
        return has_run(stack, *functions)
    return tuple(frame for frame in stack if frame in functions) == functions


@pytest.fixture(params=["bpf", "pause"])
def engine(request):
    """Frames are read in two ways: from what was copied at the tick, or from a stopped thread."""
    if request.param == "bpf":
        need_root()
    return ["--engine", request.param]


def in_order(stack, *functions):
    frames = iter(stack)
    return all(function in frames for function in functions)


def assert_chain(recording, python=DEBIAN):
    def is_right(stack):
        around = ("_start", "<module>", "main", "qsort_r", "level1")
        return has_calls(stack, python, *CHAIN) and in_order(stack, *around)

    recording.assert_callers("level4", is_right)


@pytest.mark.variants
def test_a_callback_through_the_c_library(python):
    unspool, script = as_user(UNSPOOL, WORKLOADS / "chain.py")
    recording = record("--", python, script, 0.4, prefix=AS_USER, unspool=unspool)
    assert_chain(recording, python)
    assert sorted(os.listdir()) == ["chain.py", "unspool", "unspool.fxt"]


@pytest.mark.variants
@pytest.mark.parametrize("options", [[], ["--wall"]])
def test_root_stops_no_thread(python, options):
    need_root()
    recording = record(*options, "--", python, WORKLOADS / "reprint.py", 12)
    recording.assert_bpf_sufficed()
    assert recording.count(lambda s: any(re.fullmatch(r"(\w+\.)?visit", f) for f in s)) > 10
    recording.assert_whole(0.95)


@pytest.mark.variants
def test_a_script_that_ends_before_the_recorder_hears_of_it(python):
    need_root()
    if minor_of(python) >= 15 or "t/bin/" in str(python):
        pytest.skip("its frames are copied only once the recorder knows the process")
    script = "def brief():\n  for i in range(10**5): pass\nbrief()"
    loop = 'kill -STOP $RECORDER; for i in $(seq 6); do "$0" -ISc "$1"; done; kill -CONT $RECORDER'
    recording = record(
        "-F", 4000, "--engine", "bpf", "sh", "-c", loop, python, script, prefix=NAMED
    )
    assert recording.count(lambda stack: is_whole(stack) and "brief" in stack) > 10
    assert recording.total(NOT_COPIED) <= 0.02 * recording.samples


def test_a_program_that_has_used_up_the_first_thread_keys():
    need_root()
    main = """#include <pthread.h>
        int Py_BytesMain(int, char **);
        int main(int n, char **v) {
            for (int i = 0; i < 40; i++) pthread_key_create(&(pthread_key_t){0}, 0);
            return Py_BytesMain(n, v);
        }"""
    run("cc", "-xc", "-", "-l:libpython3.11.so.1.0", "-o", "embedded", input=main)
    command = ["./embedded", WORKLOADS / "chain.py", 0.4]
    recording = record("--", *command, env={**os.environ, "PYTHONHOME": "/usr"})
    recording.assert_bpf_sufficed()
    assert recording.count(lambda stack: is_whole(stack) and has_run(stack, *CHAIN)) > 200


@pytest.mark.variants
@pytest.mark.parametrize("depth", [900, 20000])
def test_deep_recursion(python, depth):
    if minor_of(python) < 11:
        depth = min(depth, 5000)  # each call takes some of the native stack
    script = f"""import sys, time
def bottom():
    end = time.process_time() + 0.3
    while time.process_time() < end: sum(range(10000))
def down(n): return down(n - 1) if n > 1 else bottom()
sys.setrecursionlimit(10**6)
down({depth})"""
    recording = record("-F", 300, "--", python, "-c", script)
    assert {s.count("down") for s in recording.whole_stacks() if "bottom" in s} <= {depth}
    assert recording.count(lambda stack: is_whole(stack) and "bottom" in stack) > 40


@pytest.mark.variants
def test_names_of_every_width(python, engine):
    names = ("größe", "размер", "𠀀")
    script = """def {2}():
    for i in range(5 * 10**6): pass
def {1}(): {2}()
def {0}(): {1}()
{0}()"""
    recording = record(*engine, "--", python, "-Xutf8", "-c", script.format(*names))
    assert recording.count(lambda stack: has_calls(stack, python, *names)) > 20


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


@pytest.mark.variants
def test_every_kind_of_call_matches_the_traceback(python, engine):
    with started(python, WORKLOADS / "parked.py") as process:
        expected = json.loads(process.stdout.readline())
        recording = record(*engine, "--wall", "-d", 0.3, "-p", process.pid)
    recording.assert_whole(1)
    recorded = recorded_python_stacks()
    assert len(expected) == 10
    for thread, stack in expected.items():
        assert tuple(map(tuple, stack)) in recorded[thread]


@pytest.mark.variants
def test_no_frame_is_from_another_moment(python, engine):
    recording = record(*engine, "-F", 4000, "--", python, WORKLOADS / "restless.py", 0.4)
    for own, other in [("red", "tan"), ("tan", "red")]:
        calls = ("work", own, f"{own}_made", f"{own}_items", f"{own}_leaf")
        allowed = {calls[:depth] for depth in range(2, 6)} | {calls[:3] + calls[4:]}
        for stack in recording.stacks:
            if own in stack or any(frame.startswith(f"{own}_") for frame in stack):
                names = (f for f in stack if f == "work" or f.split("_")[0] in (own, other))
                known = tuple(names)
                ends = allowed if is_whole(stack) else {each[-len(known) :] for each in allowed}
                assert known in ends
    assert recording.total("red_leaf") > 0 and recording.total("tan_leaf") > 0
    recording.assert_cut_only_for("runtime between frames", "interpreter frames not copied")


@pytest.mark.variants
def test_a_thread_in_two_interpreters(python, engine):
    inner = "def within():\n  for i in range(10**7): pass\nwithin()"
    module = "_interpreters" if minor_of(python) >= 13 else "_xxsubinterpreters"
    outer = f"import {module} as s\ndef without(): s.run_string(s.create(), {inner!r})"
    recording = record(*engine, "--", python, "-c", f"{outer}\nwithout()")
    recording.assert_callers("within", lambda s: in_order(s, "_start", "without", "within"), 20)


def test_a_copied_stack_is_labelled_and_has_no_python_frames():
    recording = record("--engine", "perf", "--", DEBIAN, WORKLOADS / "chain.py", 0.3)
    in_callback = [
        s for s in recording.stacks if in_order(s, "_PyEval_EvalFrameDefault", "qsort_r")
    ]
    assert in_callback and [stack for stack in in_callback if is_whole(stack)] == []
    labelled = recording.count(lambda stack: stack in in_callback and stack[0] == NOT_COPIED)
    assert labelled >= 0.95 * recording.total("qsort_r")
    assert recording.total("level4") == 0


@pytest.mark.parametrize(
    "minor, notice",
    [
        (99, "CPython 3.99 is shown as native code"),
        (14, "table of offsets is damaged"),
        (12, "are not laid out as CPython's are"),
    ],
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


@pytest.mark.full
def test_numba_under_python():
    recording = record("--", tool("python", "python-3.13"), WORKLOADS / "chain_numba.py", 2.5)

    def is_right(stack):
        in_python = stack[0] == "_start" and has_run(stack, "<module>", "level1", "level2")
        return in_python and stack[-2:] == ("__main__::level3", "__main__::level4")

    recording.assert_callers("__main__::level4", is_right)


@pytest.mark.variants
def test_damaged_tables_do_no_harm(python):
    assert_survives_garbling(python, WORKLOADS / "chain.py")
