"""What differs between CPython's versions and builds, and greenlets."""

import os
import platform
import re
import shutil
from collections import Counter

import pytest
from captures import CPYTHONS, WORKLOADS, cpython
from harness import TOOLS, UNSPOOL, missing, need_root, run, started, tool
from recordings import as_user, await_work, is_whole, record
from test_cpython import assert_chain, engine  # noqa: F401

pytestmark = pytest.mark.usefixtures("scratch")

DETERMINED = WORKLOADS / "determined.py"
GREENLET_ROOT = "greenlet::UserGreenlet::inner_bootstrap"
OLD_LAST = sorted(CPYTHONS, key=lambda version: version == "3.10")


def steps_in(stack):
    return [found.groups() for f in stack if (found := re.search(r"(red|tan|sky)_(\d)$", f))]


def assert_determined(recording):
    for stack in recording.stacks:
        if steps := steps_in(stack):
            path, last = steps[-1]
            right = [(path, str(step)) for step in range(int(last) + 1)]
            assert steps == (right if is_whole(stack) else right[-len(steps) :]), stack
    assert recording.count(lambda stack: is_whole(stack) and len(steps_in(stack)) > 4) > 0


@pytest.mark.full
@pytest.mark.parametrize("version", CPYTHONS)
def test_every_user_on_attach(version, user, mode):
    python, script = cpython(version)
    with started(*user.prefix, python, *as_user(script), 100) as program:
        await_work(program.pid, 15)
        recording = user.record(*mode, "-F", 2000, "-d", 0.8, "-p", program.pid)
        shown = run(*user.unspool, "stacks", "-p", program.pid).stdout
    assert_chain(recording, python)
    assert re.search(r"<module> at .*chain\.py:\d+", shown) or "[incomplete" in shown


@pytest.mark.variants
@pytest.mark.parametrize("version", OLD_LAST)
def test_a_leaf_determines_its_callers(version, engine):  # noqa: F811
    recording = record(*engine, "-F", 5000, "--", cpython(version)[0], DETERMINED, "threads", 0.4)
    assert_determined(recording)
    recording.assert_whole(0.95, unless="thread ended between samples")


@pytest.mark.variants
@pytest.mark.parametrize("version", ["3.13", "3.15", "3.14"])
def test_the_jit(version, engine):  # noqa: F811
    command = [cpython(version)[0], DETERMINED, "threads", 0.4]
    recording = record(*engine, "-F", 5000, "--", *command, env={**os.environ, "PYTHON_JIT": "1"})
    assert_determined(recording)
    recording.assert_whole(0.97, unless="thread ended between samples")
    assert recording.cut_for("no unwind rule") < 0.002 * recording.samples
    assert [row for row in recording.report["own"] if "jit" in row["name"]] == []


# push [rsp]; again: lea rax, [again]; jmp rax
ENDLESS_SWITCH = "ff3424 488d05f9ffffff ffe0"


@pytest.mark.full
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it has machine code")
def test_a_switch_in_another_jits_code_is_no_tail_call():
    """The code keeps its own return address a second time, where a tail call would have it."""
    script = f"""import ctypes, mmap
page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, prot=7)
page.write(bytes.fromhex("{ENDLESS_SWITCH}"))
print(flush=True)
ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()"""
    with started(cpython("3.13")[0], "-c", script) as program:
        program.stdout.readline()
        await_work(program.pid, 2)
        recording = record("--engine", "pause", "-d", 0.2, "-p", program.pid)
    assert {stack[:-1] for stack in recording.stacks} == {("[incomplete: no unwind rule]",)}


@pytest.mark.variants
@pytest.mark.parametrize("version", ["3.10", "3.11", "3.14"])
def test_a_greenlet_has_its_own_root(version, engine):  # noqa: F811
    command = [cpython(version)[0], DETERMINED, "greenlets", 0.4]
    recording = record(*engine, "-F", 5000, "--", *command)
    assert_determined(recording)
    within = [stack for stack in recording.whole_stacks() if steps_in(stack)]
    assert {stack[0] for stack in within} == {GREENLET_ROOT}
    assert [stack for stack in within if "<module>" in stack] == []
    assert recording.count(lambda stack: stack in within) > 0.97 * recording.count(steps_in)


@pytest.mark.variants
@pytest.mark.parametrize("version", ["3.9", "3.10"])
def test_a_stripped_interpreter_of_another_name_without_a_version(version):
    python, script = cpython(version)
    run("strip", "-o", "python", python)
    environment = {**os.environ, "PYTHONHOME": str(TOOLS / f"python-{version}")}
    assert_chain(record("--", "./python", script, 0.3, env=environment), python)


@pytest.mark.full
@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_an_embedded_interpreter(version, engine):  # noqa: F811
    python, script = cpython(version)
    home = TOOLS / f"python-{version}"
    main = "int Py_BytesMain(); int main(int n, char **v) { return Py_BytesMain(n, v); }"
    library = [f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", f"-lpython{version}"]
    run("cc", "-xc", "-", *library, "-o", "host", input=main)
    environment = {**os.environ, "PYTHONHOME": str(home)}
    assert_chain(record(*engine, "--", "./host", script, 0.4, env=environment), python)


@pytest.mark.full
def test_a_cut_stack_of_frame_objects_has_its_innermost():
    script = """import sys
def bottom():
    for i in range(10**7): pass
def down(n): return down(n - 1) if n else bottom()
sys.setrecursionlimit(10**6)
down(40000)"""
    larger_stack = ["prlimit", f"--stack={200 << 20}"]
    command = [*larger_stack, cpython("3.10")[0], "-c", script]
    recording = record("--engine", "pause", "-F", 50, "--", *command)
    deepest = [stack for stack in recording.stacks if "bottom" in stack]
    assert {stack[0] for stack in deepest} == {"[incomplete: too deep]"}
    assert [s for s in deepest if "down" in s[s.index("bottom") :] or "down" not in s] == []


@pytest.mark.full
def test_a_throw_that_hides_its_callers_is_labelled():
    script = """import sys
def inner():
    try: yield
    except KeyError: print(flush=True); sys.stdin.read()
def outer(): yield from inner()
def thrower(): generator = outer(); next(generator); generator.throw(KeyError)
thrower()"""
    with started(cpython("3.9")[0], "-c", script) as program:
        program.stdout.readline()
        shown = run(UNSPOOL, "stacks", "-p", program.pid, "--tasks")
    assert re.findall(r"#\d+ +(\w+) at <string>", shown.stdout) == ["inner"]
    assert "[incomplete: runtime between frames]" in shown.stdout
    assert "tasks are not listed: that needs CPython 3.11" in shown.stderr


@pytest.mark.full
@pytest.mark.parametrize("version", ["3.13t", "3.14t"])
def test_alloc_says_that_it_misses_the_objects_of_a_free_threaded_build(version):
    recording = record("--alloc", "--", *cpython(version), 0.3)
    assert recording.result.stderr.count("a free-threaded build keeps its objects") == 1


@pytest.mark.full
@pytest.mark.parametrize("version", CPYTHONS)
def test_some_of_the_standard_librarys_tests(version, engine):  # noqa: F811
    """They are 3.11's, so a few fail in other versions."""
    names = "argparse collections contextlib coroutines generators heapq textwrap"
    folder = TOOLS / "python-tests/usr/lib/python3.11/test"
    folder.exists() or missing("CPython's tests")
    for name in names.split():
        shutil.copy(folder / f"test_{name}.py", ".")
    command = [cpython(version)[0], "-Bm", "unittest", "discover"]
    recording = record(*engine, "--", *command, status=None)
    assert int(re.search(r"Ran (\d+) tests", recording.result.stderr)[1]) > 100
    recording.assert_whole(0.99, 300)


SHARES = """
def spin(n):
    for i in range(n): pass
def half(): spin(50_000)
def third(): sorted([0], key=lambda _: spin(30_000))
def fifth(): sum(spin(10_000) or 0 for _ in "ab")
print(flush=True)
while True: half(); third(); fifth()"""


@pytest.mark.full
@pytest.mark.parametrize("version", ["3.9", "3.10", "3.11", "3.13", "3.14"])
def test_shares_agree_with_py_spy(version):
    """Both watch at once, so we must not trace. At 10,000 samples, 2 points are 3 deviations."""
    need_root()
    spy = [tool("py-spy", "py-spy"), "record", "-f", "raw", "-r", 400, "-d", 25, "-o", "spied"]
    with started(cpython(version)[0], "-c", SHARES) as program:
        program.stdout.readline()
        with started(*spy, "-p", program.pid) as peer:
            ours = record("--engine", "bpf", "-d", 25, "-p", program.pid)
            peer.wait()
    theirs = Counter()
    for line in open("spied"):
        stack, count = line.rsplit(" ", 1)
        theirs.update(dict.fromkeys(re.findall(r"([^;]+) \(", stack), int(count)))
    for function in "half", "third", "fifth":
        shares = ours.total(function) / ours.samples, theirs[function] / theirs["<module>"]
        print(version, function, shares, ours.samples, theirs["<module>"])
        assert abs(shares[0] - shares[1]) < 0.02
