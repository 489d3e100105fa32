"""Each engine, as each kind of user gets it from Debian's kernel."""

import pytest
from harness import UNSPOOL, run, started
from recordings import has_run, record, record_as_user
from test_stacks import ALTERNATE, JIT, KNOWN, assert_none_wrong

# An emulated CPU takes some twenty times as long over a sample.
RATE = ["-F", 199]
# While the emulator waits for a CPU of ours, a thread's clock runs on and its timer does not fire.
UNTICKED = ["thread ended between samples", "not caught running"]
WITH_AND_WITHOUT_WALL = pytest.mark.parametrize("mode", [[], ["--wall"]], ids=["cpu", "wall"])


def assert_right(recording):
    # Emulated interrupts take up to a tenth of the time, which a user's perf events cannot see.
    walked = recording.samples - sum(map(recording.cut_for, ["time in the kernel", *UNTICKED]))
    assert walked >= max(150, 0.6 * recording.samples), recording.report["incomplete"]
    assert recording.report["whole"] >= 0.995 * walked, recording.report["incomplete"]
    assert_none_wrong(recording, ALTERNATE)


@pytest.mark.ci
@WITH_AND_WITHOUT_WALL
def test_root_gets_the_bpf_engine(mode):
    recording = record(*RATE, *mode, "--", KNOWN, "alternate", 3, 16)
    assert_right(recording)
    assert recording.report["engine"] == "bpf"


@pytest.mark.ci
@pytest.mark.parametrize("paranoid, engine", [(2, "perf"), (3, "pause")])
def test_an_ordinary_user(paranoid, engine, sysctl):
    sysctl("perf_event_paranoid", paranoid)
    recording = record_as_user(*RATE, program=[KNOWN, "alternate", 3])
    assert_right(recording)
    assert recording.report["engine"].split("+")[0] == engine
    assert ("perf_event_paranoid is 3" in recording.result.stderr) == (paranoid == 3)


@pytest.mark.parametrize("paranoid", [2, 3])
def test_an_ordinary_user_with_wall(paranoid, sysctl):
    sysctl("perf_event_paranoid", paranoid)
    assert_right(record_as_user(*RATE, "--wall", program=[KNOWN, "alternate", 3, 16]))


@pytest.mark.parametrize("engine", ["bpf", "perf", "pause"])
def test_attaching(engine):
    with started(KNOWN, "alternate", 600) as program:
        assert_right(record(*RATE, "--engine", engine, "-d", 3, "-p", program.pid))


@pytest.mark.parametrize("engine", ["bpf", "pause"])
def test_a_handler_on_another_stack_above_replaced_code(engine):
    recording = record(*RATE, "--engine", engine, "--", JIT, "linked", 10, 300, "handler")
    recording.assert_whole_after(5, "code changed", share=0.995)
    chain = "main take_turns jit_{0} [signal] handler leaf_{0}"
    assert_none_wrong(recording, {f"leaf_{x}": tuple(chain.format(x).split()) for x in "ab"})


def test_kernel_frames():
    recording = record(*RATE, "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=500")
    reads = [stack for stack in recording.stacks_with_kernel if has_run(stack, "read", "[kernel]")]
    assert any("vfs_read" in stack for stack in reads)


@WITH_AND_WITHOUT_WALL
def test_python_as_root(mode):
    script = "def leaf():\n sum(range(999))\nimport time\nt = time.time()\n"
    script += "while time.time() < t + 4: leaf()"
    recording = record(*RATE, *mode, "--", "/usr/bin/python3", "-S", "-c", script)
    callers = {stack[stack.index("leaf") - 1] for stack in recording.stacks if "leaf" in stack}
    assert recording.total("leaf") > 200 and callers == {"<module>"}


@pytest.mark.ci
def test_doctor_finds_that_everything_works_for_root():
    with started(KNOWN, "alternate", 600) as program:
        shown = run(UNSPOOL, "doctor", "-p", program.pid).stdout
    rows = {words[0]: words[1] for words in map(str.split, shown.splitlines()) if len(words) > 1}
    assert [rows[name] for name in ("auto", "bpf", "perf", "pause", "--probe")] == ["yes"] * 5
