"""Whole or labelled, never wrong: in these programs a leaf has only one chain of callers."""

import re
import signal
import time

import pytest
from chance import Labels
from harness import PROGRAMS, UNSPOOL, BUILD, perfetto, perfetto_errors, run, started, tool
from recordings import has_run, is_whole, record, record_as_user

KNOWN = PROGRAMS / "known_stacks"
JIT = PROGRAMS / "known_jit"
ALTERNATE = {
    "leaf_a": ("main", "alternate", "outer_a", "middle_a", "leaf_a"),
    "leaf_b": ("main", "alternate", "outer_b", "middle_b", "leaf_b"),
}
WITH_AND_WITHOUT_PERF = pytest.mark.parametrize("denied", [None, "perf_event_open"])
EACH_ENGINE = pytest.mark.parametrize("engine", ["perf", "pause"])

pytestmark = pytest.mark.usefixtures("scratch")


def without_jit_addresses(stack):
    return tuple(re.sub(r"^\[jit\+0x[0-9a-f]+\]$", "[jit]", frame) for frame in stack)


def assert_none_wrong(recording, chains, root="_start"):
    """An incomplete stack must be right as far as it goes. Generated code without its name is not
    wrong, but is a miss, as is a leaf that was not seen."""
    nameless = []
    for leaf, chain in chains.items():
        unnamed = tuple("[jit]" if name.startswith("jit_") else name for name in chain)
        for stack in (without_jit_addresses(s) for s in recording.stacks if s[-1] == leaf):
            known = (stack if is_whole(stack) else stack[1:])[-len(chain) :]
            depth = len(chain if is_whole(stack) else known)
            assert stack[0] == root or not is_whole(stack)
            assert known in (chain[-depth:], unnamed[-depth:])
            nameless += [stack] * (known != chain[-depth:])
    assert len(nameless) < 1, nameless
    for leaf in chains:
        assert recording.count(lambda stack: stack[-1] == leaf) > 0, leaf


@pytest.mark.variants
@WITH_AND_WITHOUT_PERF
@pytest.mark.parametrize("kilobytes", [120, 3072])
def test_large_stacks_that_keep_changing(kilobytes, denied):
    recording = record_as_user(program=[KNOWN, "alternate", 2, kilobytes], denied=denied)
    recording.assert_whole(0.99)
    assert_none_wrong(recording, ALTERNATE)
    assert recording.report["engine"] == ("pause" if denied else "perf+pause")


def test_a_cut_copy_is_labelled_and_not_finished_from_another_moment():
    recording = record("--engine", "perf", "--", KNOWN, "alternate", 0.3, 3072)
    assert recording.cut_for("stack copy too short") > 0.9 * recording.samples
    assert_none_wrong(recording, ALTERNATE)
    assert "--engine pause" in recording.result.stderr


@pytest.mark.variants
@WITH_AND_WITHOUT_PERF
def test_deep_recursion(denied):
    recording = record_as_user(program=[KNOWN, "recurse", 2, 5000], denied=denied)
    recording.assert_whole(0.99)
    assert_none_wrong(recording, {"leaf_a": ("main", "recurse", *["descend"] * 5000, "leaf_a")})


def test_depth_beyond_the_limit_is_labelled():
    recording = record("--engine", "pause", "-F", 99, "--", KNOWN, "recurse", 0.2, 70000)
    assert recording.stacks[("[incomplete: too deep]", *["descend"] * 65535, "leaf_a")] > 0


@pytest.mark.variants
@WITH_AND_WITHOUT_PERF
@pytest.mark.parametrize("turns", [1, 300])
def test_handler_on_another_stack_above_replaced_code(turns, denied):
    recording = record_as_user(program=[JIT, "linked", 1.5, turns, "handler"], denied=denied)
    recording.assert_whole(0.99)
    chain = "main take_turns jit_{0} [signal] handler leaf_{0}"
    assert_none_wrong(recording, {f"leaf_{x}": tuple(chain.format(x).split()) for x in "ab"})


@pytest.mark.variants
@pytest.mark.parametrize(
    "how, name_a, name_b",
    [
        ("relocatable", "jit_a", "jit_b"),
        ("hostile", "jit_a", "jit_b"),
        ("withdrawn", "jit_a", "[jit]"),
        ("libgcc", "[jit]", "[jit]"),
        ("libunwind", "[jit]", "[jit]"),
        ("silent", "[jit]", "[jit]"),
    ],
)
def test_each_way_of_announcing_code(how, name_a, name_b):
    recording = record("--engine", "pause", "--", JIT, how, 0.5, 50, "handler")
    recording.assert_whole(0.99)
    callers = {"leaf_a": name_a, "leaf_b": name_b}
    chains = {
        x: ("main", "take_turns", jit, "[signal]", "handler", x) for x, jit in callers.items()
    }
    assert_none_wrong(recording, chains)
    has_tables = how not in ("withdrawn", "silent")
    assert (recording.report["inferred"] < 0.02 * recording.samples) == has_tables


@pytest.mark.variants
@pytest.mark.parametrize("engine", ["auto", "perf"])
def test_the_first_sightings_of_code_that_takes_turns_prove_nothing(engine):
    """Each process is a fresh chance for a few polls in a row to find the same one of the two."""
    script = f"for i in $(seq 50); do {JIT} linked 0.02 1; done"
    recording = record("--engine", engine, "--", "sh", "-c", script)
    assert_none_wrong(recording, {f"leaf_{x}": (f"jit_{x}", f"leaf_{x}") for x in "ab"})


@pytest.mark.variants
@pytest.mark.parametrize("turns", [1, 30, 3000])
def test_copied_stacks_never_take_the_name_of_later_code(turns):
    recording = record("--engine", "perf", "--", JIT, "linked", 1, turns)
    assert_none_wrong(
        recording, {f"leaf_{x}": ("take_turns", f"jit_{x}", f"leaf_{x}") for x in "ab"}
    )
    assert recording.cut_for("code changed") > 0


def test_code_that_is_gone_by_its_unwinding_is_said_to_have_changed():
    recording = record("--engine", "perf", "--", JIT, "unmapped", 0.3, 30)
    cut = [stack for stack in recording.stacks if stack[1:] in (("leaf_a",), ("leaf_b",))]
    assert not any(map(is_whole, cut)) and len(cut) > 0
    assert Labels(stack[0] for stack in cut) <= {"[incomplete: code changed]"}


def test_the_loader_starts_at_one_named_root():
    recording = record("-F", 10000, "--", "sh", "-c", "for i in $(seq 50); do env true; done")
    loading = [stack for stack in recording.whole_stacks() if "_dl_start" in stack]
    assert {stack[0] for stack in loading} <= {"_start"} and len(loading) > 0


@pytest.mark.variants
@EACH_ENGINE
def test_libraries_that_take_turns_at_one_address(engine):
    libraries = [PROGRAMS / f"libknown_plugin_{x}.so" for x in "ab"]
    recording = record("--engine", engine, "--", KNOWN, "plugins", 0.5, 200, *libraries)
    recording.assert_whole(0.95)
    assert_none_wrong(
        recording, {f"leaf_{x}": ("plugins", f"plugin_{x}", f"leaf_{x}") for x in "ab"}
    )


@pytest.mark.variants
@pytest.mark.parametrize("engine, on_other_stack", [("perf", 0), ("pause", 1)])
def test_nested_signal_frames(engine, on_other_stack):
    recording = record("--engine", engine, "--", KNOWN, "signals", 0.5, on_other_stack)
    recording.assert_whole(0.98)
    assert_none_wrong(recording, {"leaf_b": ("[signal]", "inner_handler", "leaf_b")})
    for stack in recording.whole_stacks():
        if stack[-1] == "leaf_b":
            assert has_run(stack, "main", "signals") and has_run(stack, "[signal]", "outer_handler")


@EACH_ENGINE
def test_a_coroutine_ends_at_its_own_root(engine):
    recording = record("--engine", engine, "--", KNOWN, "coroutine", 0.3)
    recording.assert_whole(0.97)
    assert_none_wrong(recording, {"leaf_a": ("coroutine_body", "leaf_a")}, root="__start_context")


@EACH_ENGINE
def test_vdso(engine):
    recording = record("--engine", engine, "--", KNOWN, "clock", 0.3)
    recording.assert_whole(0.98)
    in_vdso = recording.count(lambda s: s[-3:-1] == ("read_clock", "clock_gettime"))
    assert in_vdso > recording.samples / 2


def test_parent_waiting_in_vfork():
    recording = record("--wall", "--", KNOWN, "vfork", 0.3)
    recording.assert_whole(0.95)
    assert recording.count(lambda stack: stack[-3:] == ("main", "borrow_stack", "vfork")) > 100


@pytest.mark.variants
@pytest.mark.parametrize("variant", ["no_header", "gold", "debug_frame", "no_tables"])
def test_other_kinds_of_table(variant):
    recording = record("--", PROGRAMS / f"known_stacks_{variant}", "alternate", 0.3, 1)
    recording.assert_whole(0.98)
    assert_none_wrong(recording, ALTERNATE)
    assert (recording.report["inferred"] > recording.samples / 2) == (variant == "no_tables")


def test_agrees_with_gdb():
    with started(JIT, "linked", 60, 1 << 40, "handler") as program:
        while True:
            time.sleep(0.1)
            program.send_signal(signal.SIGSTOP)
            gdb = [tool("gdb"), "-nx", "-batch", "-ex", "set backtrace past-main", "-ex", "bt"]
            frames = re.findall(
                r"^#\d+ +(?:0x\w+ in )?(<signal|\S+)", run(*gdb, "-p", program.pid).stdout, re.M
            )
            if "leaf_a" in frames:
                break
            program.send_signal(signal.SIGCONT)
        recording = record("--wall", "-d", 0.1, "-p", program.pid)
    theirs = [
        name.replace("<signal", "[signal]").removesuffix("_impl") for name in reversed(frames)
    ]
    assert list(recording.stacks) == [tuple(theirs)]


@pytest.mark.full
def test_the_example_and_perfetto():
    recording = record("--", BUILD / "examples" / "tinyjit")
    recording.assert_whole(0.99)
    assert recording.count(lambda s: has_run(s, "main", "hash_table", "hash_row", "mix_bits")) > 100
    assert recording.count(lambda s: "hash_row" in s and "collect_garbage" in s) > 50
    assert perfetto_errors("unspool.fxt") == []
    by_leaf = perfetto(
        "unspool.fxt",
        """select f.name, count(*) from perf_sample s
           join stack_profile_callsite c on c.id = s.callsite_id
           join stack_profile_frame f on f.id = c.frame_id group by 1""",
    )
    assert sum(int(count) for _, count in by_leaf) == recording.samples
    leaves = [n for stack, n in recording.stacks_with_kernel.items() if stack[-1] == "mix_bits"]
    assert int(dict(by_leaf)["mix_bits"]) == sum(leaves)
    assert max(map(len, run(UNSPOOL, "report").stdout.splitlines())) <= 80
