"""The bpf engine. With ptrace forbidden, no thread can have been stopped."""

import re
import time
from pathlib import Path

import pytest
from bpf_tools import WITH_CAPABILITIES, bpf  # noqa: F401
from harness import AS_USER, PROGRAMS, UNSPOOL, perfetto, run, started, tool
from probe_tools import until
from recordings import Recording, as_user, await_work, has_run, record, record_as_user
from test_julia import assert_named, julia, wait_until_ready
from test_record import state_of
from test_stacks import ALTERNATE, JIT, KNOWN, assert_none_wrong
from timeline import attached

CASES = PROGRAMS / "bpf_cases"
WITHOUT_PAUSES = [PROGRAMS / "deny", "ptrace"]

pytestmark = pytest.mark.usefixtures("scratch", "bpf")


def record_unpaused(*arguments):
    recording = record(*arguments, prefix=WITHOUT_PAUSES)
    assert recording.report["engine"] == "bpf"
    return recording


def threads_in(path):
    folded = run(UNSPOOL, "export", path, "--format", "folded", "--by-thread").stdout
    return {int(tid) for tid in re.findall(r"^[^;]*-(\d+);", folded, re.M)}


def test_a_large_stack_that_keeps_changing():
    recording = record_unpaused("--", KNOWN, "alternate", 0.7, 120)
    recording.assert_whole(0.995)
    assert_none_wrong(recording, ALTERNATE)


def test_pages_that_were_absent_are_copied_once_they_hold_frames():
    recording = record_unpaused("--", CASES, "holes", 0.5)
    recording.assert_whole(0.995)
    depths = {s.count("descend") for s in recording.whole_stacks() if s[-1] == "brief_leaf"}
    assert depths == {1, 120}


def test_auto_pauses_for_a_stack_that_costs_more_to_copy():
    recording = record("--", KNOWN, "alternate", 0.6, 3072)
    recording.assert_whole_after(0.3, "stack copy too short")
    assert_none_wrong(recording, ALTERNATE)
    assert recording.report["engine"] == "bpf+pause"


def test_a_stack_whose_top_is_unknown_is_copied_further_once_that_proves_needed():
    recording = record("--", CASES, "coroutine", 0.6)
    recording.assert_whole_after(0.3, "stack copy too short")
    assert_none_wrong(recording, {"leaf": ("large_frame", "leaf")}, root="__start_context")
    recording.assert_bpf_sufficed()


@pytest.mark.variants
@pytest.mark.parametrize("turns, handler", [(1, True), (300, True), (1, False)])
def test_code_replaced_at_one_address_is_told_apart(turns, handler):
    recording = record_unpaused("--", JIT, "linked", 1.5, turns, *["handler"] * handler)
    # The samples from before the recorder has met the code are cut, more so on a busy machine.
    recording.assert_whole(0.97)
    chain = "main take_turns jit_{0} " + "[signal] handler " * handler + "leaf_{0}"
    assert_none_wrong(recording, {f"leaf_{x}": tuple(chain.format(x).split()) for x in "ab"})


def test_auto_does_not_pause_for_code_whose_fingerprints_it_can_copy():
    with started(JIT, "linked", 60, 3000, "handler") as program:
        until(lambda: "rwxp" in Path(f"/proc/{program.pid}/maps").read_text())
        began = time.monotonic()
        with attached(program.pid, trace="unspool.fxt"):
            await_work(program.pid, 60)  # in which each of its two functions has a turn
            learning = time.monotonic() - began
            await_work(program.pid, 50)
    recording = Recording()
    recording.assert_whole_after(learning, "code changed")
    recording.assert_bpf_sufficed()


def test_auto_pauses_for_code_that_is_always_new():
    assert record("--", PROGRAMS / "busy_jit", 20, 1, 50).report["engine"] == "bpf+pause"


def test_the_same_instructions_do_not_inherit_a_withdrawn_name():
    recording = record_unpaused("--", JIT, "withdrawn", 0.5, 5)
    assert_none_wrong(recording, {"leaf_b": ("[jit]", "leaf_b")})
    # A recorder that comes late finds the same instructions and no name.
    callers = {stack[-2] for stack in recording.whole_stacks() if stack[-1] == "leaf_a"}
    assert all(caller == "jit_a" or caller.startswith("[jit+") for caller in callers)
    assert recording.count(lambda stack: stack[-2:] == ("jit_a", "leaf_a")) > 100


def test_nested_handlers_on_another_stack():
    recording = record_unpaused("--", KNOWN, "signals", 0.4, 1)
    recording.assert_whole(0.99)
    for stack in recording.whole_stacks():
        if stack[-1] == "leaf_b":
            assert has_run(stack, "main", "signals") and stack.count("[signal]") == 2


@pytest.mark.full
@pytest.mark.parametrize("version, workload", [("1.10", "chain"), ("1.12", "gc_threads")])
def test_julia(version, workload):
    with started(*julia(version, workload, 100)) as program:
        wait_until_ready(program)
        for mode in ([], ["--wall"]):
            recording = record_unpaused("-p", program.pid, "-d", 1.5, *mode)
            assert_named(recording, workload)


@pytest.mark.full
def test_a_julia_task_at_a_safepoint_is_under_its_handler():
    with started(*julia("1.12", "safepoints", 100)) as program:
        wait_until_ready(program)
        recording = record_unpaused("-p", program.pid, "-d", 1, "--wall")
    assert recording.count(lambda stack: stack[0] == "start_task" and "[signal]" in stack) > 100


def test_kernel_frames_follow_the_call_and_have_the_kernels_names():
    copy = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=4000"]
    recording = record_unpaused("-F", 4999, "--", *copy)
    reads = [stack for stack in recording.stacks_with_kernel if has_run(stack, "read", "[kernel]")]
    assert any("vfs_read" in stack for stack in reads)
    with open("/proc/kallsyms") as symbols:
        known = {line.split()[2].split(".")[0] for line in symbols}
    names = {name for stack in reads for name in stack[stack.index("[kernel]") + 1 :]}
    assert {name for name in names if not name.startswith("[kernel+")} <= known
    assert perfetto("unspool.fxt", "select count(*) from perf_sample") == [[str(recording.samples)]]


def test_wall_has_the_stack_of_a_thread_that_was_asleep_before():
    with started(PROGRAMS / "waiter_frame_pointers", 1, 60000) as program:
        until(lambda: state_of(program.pid) == "S")
        recording = record_unpaused("--wall", "-d", 0.3, "-p", program.pid)
    recording.assert_whole(1)
    assert recording.report["lost"] == {}
    assert recording.count(lambda stack: has_run(stack, "main", "wait_for_signal")) > 250
    assert all("[kernel]" in stack for stack in recording.stacks_with_kernel)


def test_wall_accounts_for_threads_that_switch_all_the_time():
    recording = record_unpaused("--wall", "--", CASES, "rally", 0.2)
    unseen = recording.cut_for("too many switches")
    assert recording.report["whole"] >= 0.99 * (recording.samples - unseen)
    assert 280 < recording.total("rest") < recording.total("rally")
    difference = abs(recording.total("rally") - recording.total("answer"))
    assert difference <= unseen + recording.samples / 10


def test_observes_only_its_targets_and_their_descendants():
    with started(KNOWN, "recurse", 60, 3) as stranger:
        script = f"{KNOWN} alternate 0.2 & echo $$ $!; wait"
        recording = record_unpaused("--wall", "--", "sh", "-c", script)
        assert stranger.poll() is None
    assert threads_in("unspool.fxt") == set(map(int, recording.result.stdout.split()))


def test_ids_are_those_of_the_recorders_pid_namespace():
    nested = ["unshare", "--pid", "--fork", "--mount-proc"]
    command = [*nested, KNOWN, "alternate", 0.2]
    recording = record("--engine", "bpf", "--", *command, prefix=nested)
    recording.assert_whole(0.95)
    assert_none_wrong(recording, ALTERNATE)
    assert all(1 < tid < 20 for tid in threads_in("unspool.fxt"))


def test_two_capabilities_are_enough():
    unspool, known = as_user(UNSPOOL, KNOWN)
    recording = record("--wall", known, "alternate", 0.2, prefix=WITH_CAPABILITIES, unspool=unspool)
    recording.assert_whole(0.99)
    assert recording.report["engine"] == "bpf"


def test_says_what_is_missing():
    said = record_as_user(program=["/bin/true"]).result.stderr
    assert said.count("CAP_BPF and CAP_PERFMON") == 1
    said = run(*AS_USER, "./unspool", "record", "--engine", "bpf", "true", status=125).stderr
    assert said == "unspool: the bpf engine needs root, or CAP_BPF and CAP_PERFMON\n"
    recording = record("--", "true", prefix=[PROGRAMS / "deny", "bpf"])
    assert "needs bpf()" in recording.result.stderr and recording.report["engine"] == "perf"


def test_no_sampling_program_is_loaded_on_a_kernel_that_it_could_lock_up():
    watched = [tool("strace"), "-o", "calls", "-e", "trace=bpf"]
    record("--", "true", prefix=watched)
    assert "BPF_PROG_TYPE_PERF_EVENT" in Path("calls").read_text()

    watched += ["-E", f"LD_PRELOAD={PROGRAMS / 'libother_kernel.so'}"]
    recording = record("--", KNOWN, "alternate", 0.3, prefix=watched)
    assert "BPF_PROG_LOAD" not in Path("calls").read_text()
    assert recording.report["engine"].startswith("perf") and recording.samples > 0
    assert re.search("needs Linux 6.1.36 .* lock up", recording.result.stderr)
    said = run(*watched, UNSPOOL, "record", "--engine", "bpf", "true", status=125).stderr
    assert "lock up" in said and "BPF_PROG_LOAD" not in Path("calls").read_text()


def test_a_recording_does_not_show_where_the_kernel_is_loaded():
    recording = record_unpaused("--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=500")
    assert sum("vfs_read" in stack for stack in recording.stacks_with_kernel) > 0
    kernel = "from stack_profile_frame f join stack_profile_mapping m on f.mapping = m.id"
    query = f"select min(rel_pc), max(rel_pc), count(*) {kernel} where m.name like '%[kernel]'"
    [[lowest, highest, count]] = perfetto("unspool.fxt", query)
    assert 0 < int(lowest) <= int(highest) <= int(count)
