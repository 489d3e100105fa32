"""Run by `./dev test --arm64`. The machine is emulated, so no test here judges a time."""

import re
from pathlib import Path

import pytest
from harness import ROOT, UNSPOOL, run
from recordings import Recording, has_run, is_whole

job = pytest.mark.job
ci = pytest.mark.ci
ENGINES = {"root": "bpf", "perf": "perf", "no-perf": "pause"}
USERS = [pytest.param("root", marks=ci), "perf", pytest.param("no-perf", marks=ci)]
everyone = pytest.mark.parametrize("who", USERS)
CHAIN = ("level1", "level2", "level3", "level4")


def assert_chain(recording, *chain, at_least=20):
    recording.assert_callers(chain[-1], lambda stack: has_run(stack, *chain), at_least)


@ci
@everyone
@job("as {who} unspool record -- chain 1")
def test_c_with_signed_returns_and_no_frame_pointers(who):
    recording = Recording()
    assert recording.report["engine"].startswith(ENGINES[who])
    assert_chain(recording, *CHAIN)
    assert all("main" in stack for stack in recording.whole_stacks() if "level1" in stack)
    assert {stack[0] for stack in recording.whole_stacks() if "level4" in stack} == {"_start"}
    # The emulator's timer is often late, which is no fault of the one thread's end.
    assert who == "no-perf" or recording.cut_for("thread ended between samples") <= 6


@job("unspool record -- chain-bare 1")
def test_c_without_tables():
    assert_chain(Recording(), *CHAIN)


@pytest.mark.parametrize("program", [pytest.param("stepped", marks=ci), "stepped-bare"])
@job("unspool record -F 499 -- {program}")
def test_each_instruction_has_the_right_caller(program):
    recording = Recording()
    assert int(Path("out").read_text()) > 80
    callers = {
        "outer": {"run_subject", "main"},
        "variable": {"outer"},
        "large": {"variable"},
        "leaf": {"large", "handler"},
        "signaller": {"outer"},
        "handler": {"[signal]"},
        "[signal]": {"kill"},
        "getpid@plt": {"signaller"},
        "getpid": {"signaller"},
    }
    for function, expected in callers.items():
        assert recording.callers(function) <= expected, function
    assert all(recording.total(function) for function in ("large", "leaf", "handler"))
    # But for a sample in the kernel, as that takes the signal's frame down.
    assert [s for s in recording.stacks if not is_whole(s) and set(s[2:]) & set(callers)] == []
    assert {s[1] for s in recording.stacks if not is_whole(s) and s[1:]} & set(callers) <= {
        "[signal]"
    }


@job("unspool record -- leaving")
def test_jumps_coroutines_and_the_vdso():
    recording = Recording()
    assert recording.callers("catcher") | recording.callers("timer") == {"main"}
    assert recording.callers("jumper") <= {"catcher"}
    assert recording.callers("leaper") <= {"lander"}
    assert recording.callers("swapcontext") <= {"main", "coroutine"}
    assert "main" not in recording.callers("coroutine")
    assert_chain(recording, "clock_gettime", "__kernel_clock_gettime", at_least=5)


@pytest.mark.parametrize("mode", ["", pytest.param("--wall", marks=ci)])
@job("as no-perf unspool record {mode} -- undisturbed")
def test_stops_change_no_result(mode):
    assert Path("out").read_text() == "0\n"
    recording = Recording()
    assert recording.total("getrandom") + recording.total("write") > 0
    assert not mode or recording.callers("epoll_pwait") == {"wait_for_end"}


@ci
@job("as no-perf repair_test")
def test_stops_that_coincide_with_signals():
    assert "[  PASSED  ]" in Path("err").read_text()


@ci
@job("as no-perf unspool record -- transfers 8")
def test_no_read_or_write_is_cut_short():
    rows = [line.split() for line in Path("out").read_text().splitlines()]
    assert len(rows) == 13 and [row for row in rows if row[1:] != ["0", "0"]] == []


@ci
@job("cp /usr/bin/id . && chmod 4755 id && as no-perf repair_exec ./id -u")
def test_a_setuid_program_keeps_its_privilege():
    assert Path("out").read_text() == "0\n"


@pytest.mark.parametrize("who", ["root", "no-perf"])
@job("as {who} unspool record -F 199 -- timeout 2 throws; [ $? = 124 ]")
def test_throws(who):
    recording = Recording()
    assert recording.callers("catcher") == {"main"} and recording.callers("middle") == {"catcher"}
    assert recording.callers("thrower") == {"middle"}
    assert_chain(recording, "main", "catcher", "middle", "thrower", "__cxa_throw")


@job("unspool record -F 199 -- tinyjit")
def test_the_example_jit():
    recording = Recording()
    assert_chain(recording, "main", "hash_table", "hash_row", "mix_bits")
    recording.assert_callers("collect_garbage", lambda s: {"main", "[signal]"} <= set(s), 5)


@everyone
@job("as {who} unspool record -F 199 -- python3 /tmp/files/chain.py 1")
def test_cpython(who):
    assert_chain(Recording(), *CHAIN)


@job("unspool record --probe 'till:*' --probe-stacks -- probed")
def test_static_probes():
    hits = [
        line for line in run(UNSPOOL, "cat", "unspool.fxt").stdout.splitlines() if "tea" in line
    ]
    assert len(hits) == 100 and all("=42" in line and "=-7" in line for line in hits)


@job("as no-perf unspool record --probe 'shop:*' -- shop")
def test_spans_and_probes_that_are_defined_at_run_time():
    text = run(UNSPOOL, "cat", "unspool.fxt").stdout
    assert text.count('"checkout"') == text.count('item="tea"') > 0


@pytest.mark.parametrize("who", ["root", "no-perf"])
@job("as {who} unspool record --alloc -- probed")
def test_allocations(who):
    words = ["--measure", "allocated", "--format", "folded"]
    lines = run(UNSPOOL, "export", "unspool.fxt", *words).stdout.splitlines()
    ours = [line for line in lines if line.startswith("_start;") and ";main;sell" in line]
    assert sum(int(line.split()[-1]) for line in ours) > 50 << 20, lines


@ci
@job("unspool export /tmp/files/0.1.0.fxt --format folded")
def test_a_recording_from_x86_64_opens():
    here = run(UNSPOOL, "export", ROOT / "tests/recordings/0.1.0.fxt", "--format", "folded")
    assert Path("out").read_text() == here.stdout != ""


@everyone
@job("as {who} unspool record -F 99 -- java -XX:+UseSerialGC -cp /tmp/files Chain 3")
def test_java(who):
    assert_chain(Recording(), "Chain.main", *(f"Chain.{name}" for name in CHAIN))


@everyone
@job("as {who} unspool record -F 99 -- node /tmp/files/chain.js 3")
def test_node(who):
    assert_chain(Recording(), *CHAIN, at_least=50)


@job("unspool record -F 99 -- node /tmp/files/chain.js callback 3")
def test_node_through_native_code():
    def is_right(stack):
        return has_run(stack, *CHAIN[:3]) and has_run(stack, "toJSON", "level4")

    Recording().assert_callers("level4", is_right, at_least=50)


@pytest.mark.parametrize("who", ["root", "no-perf"])
@job("as {who} unspool record -F 499 -- chain-go 2")
def test_stripped_go(who):
    assert_chain(Recording(), "runtime.goexit", "main.main.func1", *(f"main.{f}" for f in CHAIN))


@job("unspool record -- generating")
def test_code_that_is_announced_as_to_gdb():
    assert_chain(Recording(), "main", "generated", "called_back")


@job("unspool record -- generating silently")
def test_code_that_is_not_announced():
    Recording().assert_callers("called_back", lambda s: s[s.index("called_back") - 2] == "main", 20)


@job("unspool record -- luajit silently")
def test_a_runtime_that_is_not_ported_says_so():
    assert "LuaJIT is not read on arm64" in Path("err").read_text()
    recording = Recording()
    assert recording.total("called_back") > 0
    assert [stack for stack in recording.whole_stacks() if "called_back" in stack] == []


@job(
    r"printf '#!/bin/sh\necho LuaJIT 2.1.0\n' >luajit && chmod +x luajit"
    " && PATH=$PWD $(command -v unspool) doctor"
)
def test_doctor_says_so_too():
    assert re.search(r"LuaJIT +no +is not read on arm64", Path("out").read_text())


@job("chain 60 & sleep 1; unspool stacks -p $! && unspool record -d 1 -p $! && kill $!")
def test_attaching():
    assert "level1" in Path("out").read_text()
    assert_chain(Recording(), *CHAIN)


def assert_calls(prefix=""):
    """No stack has a wrong caller, though one that is sampled between two frames may be cut."""
    recording = Recording()
    for chain in (("turn", "a1", "a2", "a3"), ("turn", "b1", "b2", "b3")):
        for caller, callee in zip(chain, chain[1:]):
            assert recording.callers(prefix + callee) == {prefix + caller}
    ours = [stack for stack in recording.stacks if prefix + "turn" in stack]
    assert all(stack.count(prefix + "turn") == 1 and is_whole(stack) for stack in ours)


@pytest.mark.parametrize("options", ["-Xint", "-XX:-Inline"])
@job("unspool record -F 499 -- java {options} -XX:+UseSerialGC -cp /tmp/files Calls 3")
def test_java_that_is_all_calls(options):
    assert_calls("Calls.")


@pytest.mark.parametrize("options", ["--no-opt", "--no-turbo-inlining"])
@job("unspool record -F 499 -- node {options} /tmp/files/calls.js 3")
def test_node_that_is_all_calls(options):
    assert_calls()
